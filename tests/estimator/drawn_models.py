"""Random models with small data sets, each with its objective written in `scipy.stats`."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special, stats


class Kumaraswamy(stats.rv_continuous):
    def _logpdf(self, x, a, b):
        return np.log(a * b) + (a - 1) * np.log(x) + (b - 1) * np.log1p(-(x**a))

    def _logsf(self, x, a, b):
        return b * np.log1p(-(x**a))

    def _sf(self, x, a, b):
        return np.exp(self._logsf(x, a, b))

    def _cdf(self, x, a, b):
        return -np.expm1(self._logsf(x, a, b))

    def _ppf(self, q, a, b):
        return (1 - (1 - q) ** (1 / b)) ** (1 / a)


class LogLogistic(type(stats.fisk)):
    """SciPy's upper tail is 1 less the lower, which is rounding far out."""

    def _sf(self, x, c):
        return special.expit(-c * np.log(x))

    def _logsf(self, x, c):
        return special.log_expit(-c * np.log(x))


class Blend:
    """Two laws in equal parts, as a prior with two peaks."""

    def __init__(self, *parts):
        self.parts = parts

    def logpdf(self, x):
        return np.logaddexp(*(part.logpdf(x) for part in self.parts)) - np.log(2)

    def cdf(self, x):
        return sum(part.cdf(x) for part in self.parts) / 2


# name: (kinds of the parameters, the arguments as typed, the SciPy law, its arguments)
FAMILIES = {
    "Normal": ("loc scale", "{}, sd={}", stats.norm, lambda m, s: (m, s)),
    "Laplace": ("loc scale", "{}, {}", stats.laplace, lambda m, s: (m, s)),
    "Cauchy": ("loc scale", "{}, {}", stats.cauchy, lambda m, s: (m, s)),
    "StudentT": ("shape loc scale", "{}, {}, {}", stats.t, lambda v, m, s: (v, m, s)),
    "Logistic": ("loc scale", "{}, {}", stats.logistic, lambda m, s: (m, s)),
    "Gumbel": ("loc scale", "{}, {}", stats.gumbel_r, lambda m, s: (m, s)),
    "GEV": ("loc scale tail", "{}, {}, {}", stats.genextreme, lambda m, s, xi: (-xi, m, s)),
    "SkewNormal": ("loc scale tail", "{}, {}, exp({})", stats.skewnorm, lambda m, s, k: (np.exp(k), m, s)),
    "GeneralizedPareto": ("scale tail", "{}, {}", stats.genpareto, lambda s, xi: (xi, 0, s)),
    "Gompertz": ("shape shape", "{}, {}", stats.gompertz, lambda c, rate: (c, 0, 1 / rate)),
    "ScaledInvChiSquared": ("shape scale", "{}, {}", stats.invgamma, lambda v, s: (v / 2, 0, v * s / 2)),
    "Exponential": ("scale", "scale={}", stats.expon, lambda s: (0, s)),
    "Gamma": ("shape scale", "{}, scale={}", stats.gamma, lambda a, s: (a, 0, s)),
    "InverseGamma": ("shape scale", "{}, {}", stats.invgamma, lambda a, s: (a, 0, s)),
    "ChiSquared": ("shape", "{}", stats.chi2, lambda k: (k,)),
    "LogNormal": ("tail shape", "{}, sd={}", stats.lognorm, lambda m, s: (s, 0, np.exp(m))),
    "HalfNormal": ("scale", "{}", stats.halfnorm, lambda s: (0, s)),
    "HalfCauchy": ("scale", "{}", stats.halfcauchy, lambda s: (0, s)),
    "Weibull": ("shape scale", "{}, {}", stats.weibull_min, lambda k, s: (k, 0, s)),
    "Frechet": ("shape scale", "{}, {}", stats.invweibull, lambda k, s: (k, 0, s)),
    "LogLogistic": ("shape scale", "{}, {}", LogLogistic(a=0), lambda k, s: (k, 0, s)),
    "Rayleigh": ("scale", "{}", stats.rayleigh, lambda s: (0, s)),
    "Maxwell": ("scale", "{}", stats.maxwell, lambda s: (0, s)),
    "InverseGaussian": ("scale scale", "{}, {}", stats.invgauss, lambda m, k: (m / k, 0, k)),
    "Nakagami": ("shape shape", "{}, {}", stats.nakagami, lambda m, w: (m, 0, np.sqrt(w))),
    "Pareto": ("scale shape", "{}, {}", stats.pareto, lambda m, a: (a, 0, m)),
    "Lomax": ("shape scale", "{}, {}", stats.lomax, lambda a, s: (a, 0, s)),
    "Levy": ("loc scale", "{}, {}", stats.levy, lambda m, c: (m, c)),
    "Beta": ("shape shape", "{}, {}", stats.beta, lambda a, b: (a, b)),
    "Bernoulli": ("chance", "{}", stats.bernoulli, lambda p: (p,)),
    "Binomial": ("chance", "12, {}", stats.binom, lambda p: (12, p)),
    "Poisson": ("shape", "{}", stats.poisson, lambda rate: (rate,)),
    "Geometric": ("chance", "{}", stats.geom, lambda p: (p,)),
    "NegativeBinomial": ("shape chance", "{}, {}", stats.nbinom, lambda r, p: (r, p)),
    "BetaBinomial": ("shape shape", "12, {}, {}", stats.betabinom, lambda a, b: (12, a, b)),
    "Logarithmic": ("chance", "{}", stats.logser, lambda p: (p,)),
    "Kumaraswamy": ("shape shape", "{}, {}", Kumaraswamy(a=0, b=1), lambda a, b: (a, b)),
    "Uniform": ("loc scale", "{0}, {0} + {1}", stats.uniform, lambda start, width: (start, width)),
    "VonMises": ("tail shape", "{}, {}", stats.vonmises, lambda m, k: (k, m)),
    "Zipf": ("shape", "1 + {}", stats.zipf, lambda s: (1 + s,)),
}
# Cut off, the first has a level top and the second no tails, and SciPy takes the third's tails one value at a time.
SEEN_WHOLE = ("Uniform", "VonMises", "SkewNormal")
LEAST_MASS = 1e-250  # a smaller one may have underflowed
RANGES = {"loc": "real", "tail": "real", "scale": "positive", "shape": "positive", "chance": "unit"}
TRUTHS = {"loc": (-3, 3), "tail": (-0.3, 0.5), "scale": (0.5, 3), "shape": (0.8, 5), "chance": (0.2, 0.8)}
CHARTS = {"real": (lambda u: u, lambda x: x), "positive": (np.exp, np.log), "unit": (special.expit, special.logit)}
PRIORS = {
    "real": {
        "Normal(1, sd=2)": stats.norm(1, 2),
        "Cauchy(-2, 1/2)": stats.cauchy(-2, 0.5),
        "Laplace(0, 1/2)": stats.laplace(0, 0.5),
        "Mixture([1/2, 1/2], [Normal(-2, sd=1/4), Normal(2, sd=1)])": Blend(stats.norm(-2, 0.25), stats.norm(2, 1)),
    },
    "positive": {
        "Gamma(3, 2)": stats.gamma(3, 0, 0.5),
        "Exponential(1/2)": stats.expon(0, 2),
        "LogNormal(0, 1)": stats.lognorm(1),
        "HalfCauchy(2)": stats.halfcauchy(0, 2),
        "InverseGamma(2, 3)": stats.invgamma(2, 0, 3),
        "Mixture([1/2, 1/2], [Gamma(30, 60), Gamma(30, 8)])": Blend(
            stats.gamma(30, 0, 1 / 60), stats.gamma(30, 0, 1 / 8)
        ),
    },
    "unit": {"Beta(2, 3)": stats.beta(2, 3), "Beta(3/2, 1)": stats.beta(1.5, 1)},
}
# range: {as typed: (the new parameter's range, the old value from the new, the new from the old)}
REPARAMETRISATIONS = {
    "real": {"2*{} + 1": ("real", lambda u: 2 * u + 1, lambda x: (x - 1) / 2)},
    "positive": {"exp({})": ("real", np.exp, np.log), "1/{}": ("positive", lambda u: 1 / u, lambda x: 1 / x)},
    "unit": {"logistic({})": ("real", special.expit, special.logit)},
}


@dataclass
class Unknown:
    name: str
    kind: str
    range: str
    truth: float
    value: object = lambda u: u
    prior: object = None
    limits: tuple = (-np.inf, np.inf)


@dataclass
class Draw:
    family: str
    model: str = ""
    data: dict = field(default_factory=dict)
    arguments: list = field(default_factory=list)  # a number, or an Unknown
    view: str = "plain"
    limits: tuple = ()
    plain: bool = True  # whether the estimates follow a change of the data's units

    @property
    def unknowns(self):
        return [argument for argument in self.arguments if isinstance(argument, Unknown)]

    def objective(self, point):
        """Each unknown may be an array of values, all of one shape."""
        _, _, law, convert = FAMILIES[self.family]
        values = (np.asarray(at, float)[..., None] for at in point)
        shapes = convert(*(a.value(next(values)) if isinstance(a, Unknown) else a for a in self.arguments))
        discrete, x = isinstance(law, stats.rv_discrete), self.data["x"]
        rows = (law.logpmf if discrete else law.logpdf)(x, *shapes)
        if self.view == "truncated" and self.family in ("Normal", "LogNormal"):
            rows = rows - log_mass(law, shapes, *self.limits)
        elif self.view == "truncated":
            rows = rows - np.log(mass(law, shapes, self.limits[0] - discrete, self.limits[1]))
        elif self.view == "interval":
            rows = np.where(x == self.data["u"], rows, np.log(mass(law, shapes, x, self.data["u"])))
        elif self.view != "plain":
            rows = np.where(self.data["d"], rows, (law.logsf if self.view == "right" else law.logcdf)(x, *shapes))
        if self.family == "VonMises" and not self.plain:  # a prior or a limit tells its turns apart
            rows = np.where(abs(shapes[1]) <= np.pi, rows, -np.inf)
        total = rows.sum(-1) + sum(u.prior.logpdf(at) for u, at in zip(self.unknowns, point, strict=True) if u.prior)
        return np.where(total == total, total, -np.inf)[()]

    def point_at(self, chart):
        """From coordinates on the whole line."""
        return [np.clip(CHARTS[u.range][0](at), *u.limits) for u, at in zip(self.unknowns, chart, strict=True)]

    def chart_of(self, point):
        return np.array([CHARTS[u.range][1](at) for u, at in zip(self.unknowns, point, strict=True)])


def mass(law, shapes, lower, upper):
    if isinstance(law, stats.rv_discrete) and np.all(upper - lower < 20):  # a difference of tails would cancel
        total = sum(law.pmf(count, *shapes) for count in np.arange(lower, upper) + 1)
        return np.where(total > LEAST_MASS, total, np.nan)
    below = law.cdf(lower, *shapes)
    between = np.where(below < 0.5, law.cdf(upper, *shapes) - below, law.sf(lower, *shapes) - law.sf(upper, *shapes))
    return np.where(between > 1e-7 * np.minimum(below, 1 - below) + LEAST_MASS, between, np.nan)


def log_mass(law, shapes, lower, upper):
    """Exact even where the mass underflows, if the law's tails have exact logarithms."""
    below, above = ([tail(end, *shapes) for end in (lower, upper)] for tail in (law.logcdf, law.logsf))
    greater, less = np.where(below[0] < above[0], below[::-1], above)
    return np.where(greater - less > 1e-7, greater + np.log(-np.expm1(less - greater)), np.nan)


def choose(random, options):
    return list(options)[random.integers(len(options))]


def draw_model(seed):
    """Successive seeds go through all the families."""
    random = np.random.default_rng(seed)
    draw = Draw(list(FAMILIES)[seed % len(FAMILIES)])
    kinds, typed, law, convert = FAMILIES[draw.family]
    truths = [round(random.uniform(*TRUTHS[kind]), 2) for kind in kinds.split()]
    always, texts, statements = random.integers(len(truths)), [], []
    prior_chance = choose(random, (0.2, 0.2, 1))  # with a prior on everything there is a posterior to test
    for place, (kind, truth) in enumerate(zip(kinds.split(), truths, strict=True)):
        name = "abc"[place]
        if place != always and random.random() < 0.25:
            draw.arguments.append(truth)
            draw.data[name], draw.plain = truth, False
            texts.append(name)
            statements.append(f"known {name}")
        else:
            texts.append(add_unknown(random, draw, Unknown(name, kind, RANGES[kind], truth), statements, prior_chance))
    values = draw_values(random, law(*convert(*truths)))
    head = add_view(random, draw, f"{draw.family}({typed.format(*texts)})", values)
    draw.model = "; ".join([f"x[i] ~ {head}", *statements, "estimate " + ", ".join(u.name for u in draw.unknowns)])
    return draw


def add_unknown(random, draw, unknown, statements, prior_chance):
    text = name = unknown.name
    draw.arguments.append(unknown)
    if random.random() < 0.2:
        form = choose(random, REPARAMETRISATIONS[unknown.range])
        unknown.range, unknown.value, inverse = REPARAMETRISATIONS[unknown.range][form]
        text, unknown.truth, draw.plain = form.format(name), inverse(unknown.truth), False
    if random.random() < prior_chance:
        prior = choose(random, PRIORS[unknown.range])
        unknown.prior, draw.plain = PRIORS[unknown.range][prior], False
        statements.append(f"{name} ~ {prior}")
    if random.random() < 0.2:
        above, draw.plain = random.random() < 0.5, False
        end = round(unknown.truth + (-0.1 if above else 0.1) * abs(unknown.truth) * random.random(), 3)
        unknown.limits = (end, np.inf) if above else (-np.inf, end)
        statements.append(f"{name} {'>=' if above else '<='} {end}")
    return text


def draw_values(random, law):
    """Mostly an ordinary sample, but sometimes tiny, constant, tied or with a far value."""
    values = law.rvs(choose(random, (1, 2, 3, 5, 8, 8, 15, 15, 40, 40)), random_state=random).astype(float)
    fault = random.random()
    if fault < 0.05:
        values[:] = values[0]
    elif fault < 0.15:
        values[: len(values) // 3] = values[-1]
    elif fault < 0.25:
        values[0] = law.ppf(0.9999)
    return values


def add_view(random, draw, law, values):
    """See the values whole, truncated or censored."""
    discrete = isinstance(FAMILIES[draw.family][2], stats.rv_discrete)
    views = (
        ("plain",) * 4 + ("truncated",) * (draw.family != "Bernoulli") + ("right", "left", "interval") * (not discrete)
    )
    draw.view, draw.data["x"] = "plain" if draw.family in SEEN_WHOLE else choose(random, views), values
    room = (1 - values) / 2 if draw.family == "Beta" else abs(values) / 2 + 0.1
    if draw.view == "truncated":
        slack = 0 if discrete else abs(values.min()) * 0.1
        upper = values.max() + (2 if discrete else room[values.argmax()])
        draw.limits, draw.plain = (values.min() - slack, upper if random.random() < 0.5 else np.inf), False
        return (
            f"Truncated({law}, lower={draw.limits[0]:.17f}"
            + f", upper={upper:.17f}" * bool(draw.limits[1] == upper)
            + ")"
        )
    if draw.view == "interval":
        widths = room * random.uniform(0.2, 1, len(values))
        if random.random() < 0.5:  # with some values exact, and some censored on the right
            widths *= random.choice([1, 1, 0, np.inf], len(values))
        draw.data["u"] = values + widths
        return f"Censored({law}, upper=u[i])"
    if draw.view != "plain":
        draw.data["d"] = (random.random(len(values)) < 0.7).astype(float)
        return f'Censored({law}, event=d[i], side="{draw.view}")'
    return law
