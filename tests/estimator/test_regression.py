"""Each regression against its log-density as scipy.stats gives it, maximised by a general optimiser."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import optimize, special, stats

import derive

solve = cache(derive.solve)
V_0 = np.array([[1, 0.3, 0], [0.3, 2, -0.4], [0, -0.4, 0.5]])


def draw(seed, n=60):
    random = np.random.default_rng(seed)
    X = np.column_stack([np.ones(n), random.normal(size=(n, 2))])
    eta, noise = X @ [0.5, 0.8, -0.1], random.normal(size=n)
    times = np.exp(eta) * random.weibull(1.5, n)
    return SimpleNamespace(
        X=X,
        Z=random.normal(size=(n, 2)),
        x=random.normal(size=n),
        u=random.uniform(0.5, 2, n),
        y=eta + noise,
        b=(random.random(n) < special.expit(eta)) * 1.0,
        c=random.poisson(np.exp(eta) * random.gamma(2, 0.5, n)),
        k=random.poisson(4 + eta),
        z=random.poisson(np.exp(eta + 1)) * (random.random(n) < 0.7),
        t=times,
        p=random.beta(8 * special.expit(eta), 8 * special.expit(-eta)),
        d=(random.random(n) < 0.7) * 1.0,
        h=np.maximum(eta + noise, -0.5),
        tau=0.5,
        s=1.2,
        r=0.15,
        m_0=np.array([1, 0, 0.5]),
        V_0=V_0,
    )


normal, mvn = stats.norm.logpdf, stats.multivariate_normal.logpdf
SMOOTH = {
    "y[i] ~ Normal(a + X[i] @ w + u[i], sigma^2); w[j] ~ Normal(0, tau^2); estimate a, sigma": lambda D, a, w, sigma: (
        normal(D.y, a + D.X @ w + D.u, sigma),
        normal(w, 0, D.tau),
    ),
    "y[i] ~ Normal(a + q*x[i] + Z[i] @ w, sigma^2/u[i])": lambda D, a, q, w, sigma: (
        normal(D.y, a + q * D.x + D.Z @ w, sigma / D.u**0.5),
    ),
    "y[i] ~ Normal(X[i] @ w + Z[i] @ v, u[i]^2); v[j] ~ Normal(1, tau^2); estimate w": lambda D, w, v: (
        normal(D.y, D.X @ w + D.Z @ v, D.u),
        normal(v, 1, D.tau),
    ),
    "y[i] ~ Normal(a + Z[i] @ w, s^2); w[j] ~ Normal(0, tau^2); a ~ Normal(1, r^2)": lambda D, a, w: (
        normal(D.y, a + D.Z @ w, D.s),
        [*normal(w, 0, D.tau), normal(a, 1, D.r)],
    ),
    "t[i] ~ LogNormal(X[i] @ w, sigma^2)": lambda D, w, sigma: (stats.lognorm.logpdf(D.t, sigma, 0, np.exp(D.X @ w)),),
    "y[i] ~ Normal(X[i] @ w, sigma^2); w ~ MVN(m_0, sigma^2*V_0); sigma^2 ~ InverseGamma(2, s)": lambda D, w, sigma: (
        normal(D.y, D.X @ w, sigma),
        mvn(w, D.m_0, sigma**2 * D.V_0) + stats.invgamma.logpdf(sigma**2, 2, 0, D.s),
    ),
    "y[i] ~ Normal(X[i] @ w, sigma^2); w[j] ~ Normal(0, sigma^2); sigma ~ HalfCauchy(s)": lambda D, w, sigma: (
        normal(D.y, D.X @ w, sigma),
        [*normal(w, 0, sigma), stats.halfcauchy.logpdf(sigma, 0, D.s)],
    ),
    "y[i] ~ Normal(X[i] @ w, sd=exp(Z[i] @ v))": lambda D, w, v: (normal(D.y, D.X @ w, np.exp(D.Z @ v)),),
    "y[i] ~ StudentT(4, X[i] @ w, sigma)": lambda D, w, sigma: (stats.t.logpdf(D.y, 4, D.X @ w, sigma),),
    "b[i] ~ Bernoulli(1 - exp(-exp(X[i] @ w))); w ~ MVN(m_0, V_0)": lambda D, w: (
        stats.bernoulli.logpmf(D.b, -np.expm1(-np.exp(D.X @ w))),
        mvn(w, D.m_0, D.V_0),
    ),
    "b[i] ~ Bernoulli(logistic(X[i] @ w)); w[j] ~ Cauchy(m_0[j], s)": lambda D, w: (
        stats.bernoulli.logpmf(D.b, special.expit(D.X @ w)),
        stats.cauchy.logpdf(w, D.m_0, D.s),
    ),
    "c[i] ~ Poisson(u[i]*exp(a + Z[i] @ w))": lambda D, a, w: (stats.poisson.logpmf(D.c, D.u * np.exp(a + D.Z @ w)),),
    "k[i] ~ Poisson(X[i] @ w)": lambda D, w: (stats.poisson.logpmf(D.k, D.X @ w),),
    "c[i] ~ NegativeBinomial(q, q/(q + exp(X[i] @ w)))": lambda D, q, w: (
        stats.nbinom.logpmf(D.c, q, q / (q + np.exp(D.X @ w))),
    ),
    "t[i] ~ Gamma(a, scale=exp(X[i] @ w)/a)": lambda D, a, w: (stats.gamma.logpdf(D.t, a, 0, np.exp(D.X @ w) / a),),
    "p[i] ~ Beta(f*logistic(X[i] @ w), f*(1 - logistic(X[i] @ w)))": lambda D, f, w: (
        stats.beta.logpdf(D.p, f * special.expit(D.X @ w), f * special.expit(-D.X @ w)),
    ),
    "t[i] ~ Censored(Weibull(a, exp(X[i] @ w)), event=d[i])": lambda D, a, w: (
        np.where(D.d, (law := stats.weibull_min(a, 0, np.exp(D.X @ w))).logpdf(D.t), law.logsf(D.t)),
    ),
    "y[i] ~ Truncated(Normal(X[i] @ w, sigma^2), lower=-5)": lambda D, w, sigma: (
        normal(D.y, D.X @ w, sigma) - stats.norm.logsf(-5, D.X @ w, sigma),
    ),
    "z[i] ~ Mixture([q, 1 - q], [Constant(0), Poisson(exp(X[i] @ w))])": lambda D, q, w: (
        np.log(q * (D.z == 0) + (1 - q) * stats.poisson.pmf(D.z, np.exp(D.X @ w))),
    ),
    "t[i] ~ density(exp(X[i] @ w - t[i]*exp(X[i] @ w)), t[i] > 0)": lambda D, w: (
        stats.expon.logpdf(D.t, 0, np.exp(-D.X @ w)),
    ),
}
CORNERED = {
    "y[i] ~ Laplace(X[i] @ w, a)": lambda D, w, a: (stats.laplace.logpdf(D.y, D.X @ w, a),),
    "y[i] ~ Laplace(X[i] @ w, s); w[j] ~ Normal(0, r^2)": lambda D, w: (
        stats.laplace.logpdf(D.y, D.X @ w, D.s),
        normal(w, 0, D.r),
    ),
    "y[i] ~ Uniform(X[i] @ w - a, X[i] @ w + a)": lambda D, w, a: (stats.uniform.logpdf(D.y, D.X @ w - a, 2 * a),),
    "y[i] ~ Normal(X[i] @ w, sigma^2); w[j] >= 0": lambda D, w, sigma: (
        normal(D.y, D.X @ w, sigma),
        np.where(w >= 0, 0, -np.inf),
    ),
    "y[i] ~ Normal(X[i] @ w, s^2); w[j] ~ Uniform(0, tau)": lambda D, w: (
        normal(D.y, D.X @ w, D.s),
        stats.uniform.logpdf(w, 0, D.tau),
    ),
    "y[i] ~ Normal(X[i] @ w, s^2); w[j] ~ Exponential(s)": lambda D, w: (
        normal(D.y, D.X @ w, D.s),
        stats.expon.logpdf(w, 0, 1 / D.s),
    ),
    "y[i] ~ Normal(a + Z[i] @ w, s^2); w[j] ~ density(exp(-abs(w[j])/r - w[j]^2)); estimate a": lambda D, a, w: (
        normal(D.y, a + D.Z @ w, D.s),
        -abs(w) / D.r - w**2,
    ),
    "y[i] ~ Normal(X[i] @ w, sigma^2); w[j] ~ Laplace(0, r*sigma); sigma ~ Exponential(1)": lambda D, w, sigma: (
        normal(D.y, D.X @ w, sigma),
        [*stats.laplace.logpdf(w, 0, D.r * sigma), -sigma],
    ),
    "b[i] ~ Bernoulli(logistic(X[i] @ w)); w[j] ~ Laplace(0, tau)": lambda D, w: (
        stats.bernoulli.logpmf(D.b, special.expit(D.X @ w)),
        stats.laplace.logpdf(w, 0, D.tau),
    ),
}


def fitted(model, parts, seed):
    """The fit, its estimates in one vector, and minus the reference objective of such a vector."""
    data, derivation = draw(seed), solve(model)
    read = derivation.solution.problem.model
    fit = derivation.fit({name.name: getattr(data, name.name) for name in (*read.samples[0].columns, *read.constants)})
    ends = np.cumsum([np.size(value) for value in fit.values()])[:-1]

    def loss(flat):
        pieces = {
            name: piece.reshape(np.shape(fit[name])) for name, piece in zip(fit, np.split(flat, ends), strict=True)
        }
        with np.errstate(all="ignore"):
            return np.nan_to_num(-sum(map(np.sum, parts(data, **pieces))), nan=1e300)

    assert fit.loglik == pytest.approx(parts(data, **fit)[0].sum(), rel=1e-9)
    return fit, np.hstack(list(fit.values())), loss


@pytest.mark.parametrize(("seed", "model"), list(enumerate(SMOOTH)))
def test_an_optimiser_finds_the_same_maximum_and_curvature(model, seed):
    fit, found, loss = fitted(model, SMOOTH[model], seed)
    errors = np.hstack(list(fit.se.values()))
    best = optimize.minimize(lambda step: loss(found + step * errors), np.full(len(found), 0.7))
    assert best.fun >= loss(found) - 1e-10
    assert best.x == pytest.approx(0, abs=1e-3)
    steps = np.diag(errors) / 1000
    curvature = [
        [sum(s * t * loss(found + s * a + t * b) for s in (1, -1) for t in (1, -1)) for a in steps] for b in steps
    ]
    assert np.linalg.inv(np.array(curvature) / 4e-6).diagonal() == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize(("seed", "model"), list(enumerate(CORNERED)))
def test_no_nearby_point_beats_a_maximum_at_a_corner(model, seed):
    _, found, loss = fitted(model, CORNERED[model], seed)
    random = np.random.default_rng(seed)
    steps = [*np.eye(len(found)), *random.normal(size=(20, len(found)))]
    assert min(loss(found + size * step) for step in steps for size in (1e-2, -1e-2, 1e-6, -1e-6)) > loss(found) - 1e-9
