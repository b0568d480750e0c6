"""The limits of floating point that several parts of the runtime allow for."""

EPSILON = 2.0**-52
TINY = 1e-300  # keeps a divisor, or a logarithm's argument, from 0
HUGE = 1e308  # stands for infinity where a difference of two must not be NaN
LEAST_WEIGHT = 1 - 1e-12  # of a whole sample: one row, less the rounding of weights such as ten of 0.1
TIED_WEIGHTS = 1e-14  # as a fraction of the weight sought, so that 0.1 and 0.2 tie with 0.3
