"""Parameters that several families share."""

from derive.domains import COUNTS, POSITIVE, PROBABILITY
from derive.families.family import Parameter

LOC = Parameter("loc")
SCALE = Parameter("scale", POSITIVE)
SHAPE = Parameter("shape", POSITIVE)
DF = Parameter("df", POSITIVE)
A = Parameter("a", POSITIVE)
B = Parameter("b", POSITIVE)
P = Parameter("p", PROBABILITY)
TRIALS = Parameter("trials", COUNTS, known=True)
RATE_OR_SCALE = Parameter("rate", POSITIVE, {"scale": lambda scale, *_: 1 / scale})
MEAN = Parameter("mean")
VARIANCE = Parameter(
    "var", POSITIVE, {"sd": lambda sd, *_: sd**2, "precision": lambda tau, *_: 1 / tau}, ambiguous=True
)
