"""Numbers from a solution: its generated module, run on one data set, a batch or a stream."""

from derive.estimator.accumulator import Accumulator
from derive.estimator.batch import BatchFit
from derive.estimator.estimator import Estimator
from derive.estimator.fit import Fit

__all__ = ["Accumulator", "BatchFit", "Estimator", "Fit"]
