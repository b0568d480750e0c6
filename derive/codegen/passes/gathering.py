"""An objective as a sum of distinct functions of the parameters, so that large equal terms cancel on paper."""

from collections import Counter, defaultdict
from collections.abc import Collection

from sympy import Abs, Add, Expr, Function, Mul, S, Symbol, log, loggamma

from derive.algebra.facts import Facts
from derive.algebra.logs import log_of
from derive.algebra.rational import distribute, size
from derive.algebra.totals import depends_on, split_factors, total
from derive.codegen.passes.calls import Log1pOver, Stirling, log1p
from derive.expressions import Statistic, Total, varies

Terms = dict[Expr, Expr]
"""Each function of the parameters, with its parameter-free weight."""


def gathered(objective: Expr, names: Collection[Symbol], facts: Facts) -> Expr:
    """The objective without its constant, and with the weights of equal functions added up."""
    return _added({term: weight for term, weight in _terms(objective, names, facts).items() if term != 1})


def _added(terms: Terms) -> Expr:
    return Add(*(min(weight, distribute(weight), key=size) * term for term, weight in terms.items()))


def _terms(node: Expr, names: Collection[Symbol], facts: Facts) -> Terms:
    if not depends_on(node, names):
        return {S.One: node}
    if isinstance(node, Total):
        pairs = [_summed(term, weight, node.size) for term, weight in _terms(node.term, names, facts).items()]
    elif node.is_Add and not _is_deviation(node, names, facts):
        pairs = [pair for part in node.args for pair in _terms(part, names, facts).items()]
    elif node.is_Mul:
        pairs = [(S.One, S.One)]
        for factor in node.args:
            parts = _terms(factor, names, facts).items()
            pairs = [(term * other, weight * more) for term, weight in pairs for other, more in parts]
    else:
        return {node: S.One}
    terms: Terms = defaultdict(lambda: S.Zero)
    for term, weight in pairs:
        terms[term] += weight
    return terms


def _summed(term: Expr, weight: Expr, rows: Symbol) -> tuple[Expr, Expr]:
    if not varies(term):
        return term, total(weight, rows)
    (inside, outside), (counted, fixed) = split_factors(term, varies), split_factors(weight, varies)
    return outside * Total(Mul(counted, inside), rows), fixed


def _is_deviation(bracket: Expr, names: Collection[Symbol], facts: Facts) -> bool:
    """Whether it is like x − μ, whose terms may be far larger than their sum."""
    if any(depends_on(part, names) for part in bracket.atoms(Function, Statistic)):
        return False
    return not all(facts.is_nonnegative(name) for name in names if bracket.has(name))


def with_stirling(objective: Expr, names: Collection[Symbol], facts: Facts) -> Expr:
    """log Γ(z) as (z − ½) log z − z and a small rest, with θ·log(θ + d) as θ·log θ + θ·log(1 + d/θ).

    Gathering then cancels the large terms of k log k − log Γ(k) and of log Γ(r + x) − log Γ(r).
    """
    gammas = [node for node in objective.atoms(loggamma) if depends_on(node, names)]
    if not gammas:
        return objective
    parts = {node: node.args[0].as_independent(*names, as_Add=True) for node in gammas}
    shared = Counter(moving for _, moving in parts.values())
    series = {}
    for node, (fixed, moving) in parts.items():
        z, beside = node.args[0], shared[moving] > 1 and fixed != 0 and facts.is_positive(moving)
        logarithm = log_of(moving, facts) + log1p(fixed / moving) if beside else log_of(z, facts)
        series[node] = Add(*((z - S.Half) * term for term in Add.make_args(logarithm))) - z + Stirling(z, 0)
    objective = _added(_terms(objective.xreplace(series), names, facts))
    return Add(*(_leading_log(term, names, facts) for term in Add.make_args(objective)))


def _leading_log(term: Expr, names: Collection[Symbol], facts: Facts) -> Expr:
    moving, weight = split_factors(term, lambda factor: depends_on(factor, names))
    logarithm, name = split_factors(moving, lambda factor: isinstance(factor, log))
    if name not in names or not isinstance(logarithm, log) or not logarithm.args[0].is_Add:
        return term
    rest, leading = logarithm.args[0].as_independent(name, as_Add=True)
    if not facts.is_positive(leading):
        return term
    return weight * name * (log_of(leading, facts) + log1p(rest / leading))


def with_open_logs(objective: Expr, names: Collection[Symbol]) -> Expr:
    """log ab as log |a| + log |b| in the weights, where signs are no longer known and log n·x̄ must meet log x̄."""

    def opened(node: log) -> Expr:
        powers = (factor.as_base_exp() for factor in Mul.make_args(node.args[0]))
        return Add(*(power * log(Abs(base)) for base, power in powers))

    logs = [node for node in objective.atoms(log) if not (depends_on(node, names) or varies(node))]
    return objective.xreplace({node: opened(node) for node in logs})


def through_zero(objective: Expr, names: Collection[Symbol], facts: Facts) -> Expr:
    """log(1 + ξz)/ξ as z·log(1 + u)/u at u = ξz, for a parameter ξ that may be 0."""
    for name in (name for name in names if not name.is_Matrix):
        if objective.has(1 / name) and not (facts.is_positive(name) or facts.is_negative(name)):
            logs = [node for node in objective.atoms(log1p) if name in Mul.make_args(node.args[0])]
            objective = objective.xreplace({node: node.args[0] * Log1pOver(node.args[0], 0) for node in logs})
            objective = objective.replace(Total, total).replace(
                lambda node: node.is_Mul, lambda node, name=name: _cancelled(node, name)
            )
    return objective


def _cancelled(product: Expr, name: Symbol) -> Expr:
    """ξ·(a + b/ξ) as aξ + b, and (aξ + bξ)/ξ as a + b."""
    brackets = [part for part in product.args if part.is_Add and part.has(1 / name, Log1pOver)]
    if not brackets or not (name in product.args or 1 / name in product.args):
        return product
    others = product / brackets[0]
    return Add(*(_cancelled(term, name) if (term := others * part).is_Mul else term for part in brackets[0].args))
