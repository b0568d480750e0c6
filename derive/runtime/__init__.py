"""The drivers that generated estimators call. An exported estimator holds a copy of each one that it uses.

So these modules import only NumPy, SciPy, the standard library, `derive.errors` and each other, by `from … import`.
"""
