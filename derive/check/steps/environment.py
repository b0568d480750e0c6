"""What the names in a hand derivation stand for: by the model, and by the derivation's own earlier lines."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from sympy import Basic, Expr, Integral, Inverse, Mul, S, Tuple, exp, log, sqrt

from derive.check.claims.derivatives import differentiated
from derive.check.claims.estimates import with_formulas
from derive.check.claims.expectations import NoMoment, moment
from derive.check.claims.hats import bare, hatted, held
from derive.check.claims.targets import ABOUT_A_PARAMETER, SCALES, inference_of, named_by, quantity
from derive.check.claims.trials import Claim
from derive.expressions import CONST, Column, DerivativeOf, Entry, Hat, Quantity
from derive.expressions.labels import Member
from derive.model import Censored
from derive.solution import Solution

LIKELIHOODS = {"loglik": "logposterior", "likelihood": "posterior"}


class Unnamed(Exception):
    """Neither the model nor an earlier line says what a quantity is."""


@dataclass(frozen=True)
class Environment:
    """`stated` holds quantities and derivatives as lines gave them, and `bound` each estimate's latest formula."""

    solution: Solution
    stated: Mapping[Any, Basic] = field(default_factory=dict)
    bound: Mapping[Basic, Basic] = field(default_factory=dict)
    ell: str | None = None  # whether ℓ and L have stood for the "likelihood" or the "posterior"

    @property
    def parameters(self) -> tuple[Basic, ...]:
        return self.solution.problem.parameters

    @property
    def plain(self) -> "Environment":
        """With the model's own quantities, whatever earlier lines have left out of them."""
        return replace(self, stated={kind: value for kind, value in self.stated.items() if kind == "expected"})

    def stating(self, head: Basic, value: Basic) -> "Environment":
        """After the line `head = value`. A likelihood settles its logarithm and the posterior too."""
        if isinstance(head, DerivativeOf) and not (isinstance(head.of, Quantity) and self._arguments(head.of)):
            return replace(self, stated={**self.stated, bare(head).variables: value})
        if not isinstance(head, Quantity) or hatted(head) or self._arguments(head) or self.listed(head):
            return self
        value = value.xreplace({CONST: S.Zero if SCALES.get(head.role) == "term" else S.One})
        if head.role not in ("likelihood", "loglik", "prior", "logprior", "posterior", "logposterior"):
            return replace(self, stated={**self.stated, head.role: value})
        logs = {"loglik": self.meaning("loglik"), "logprior": self.meaning("logprior")}
        logarithm = value if head.role.startswith("log") else log(value, evaluate=False)
        if head.role.endswith("posterior"):
            logs["logposterior"] = logarithm
        else:
            logs["logprior" if head.role.endswith("prior") else "loglik"] = logarithm
            logs["logposterior"] = logs["loglik"] + logs["logprior"]
        plain = {"likelihood": logs["loglik"], "prior": logs["logprior"], "posterior": logs["logposterior"]}
        plain = {kind: exp(each, evaluate=False) for kind, each in plain.items()}
        return replace(self, stated={**self.stated, **logs, **plain, head.role: value})

    def binding(self, head: Basic, value: Basic) -> dict[Basic, Basic]:
        """The parameter that `head = value` gives explicitly, if any: itself, its generic entry, its square."""
        head, value = bare(head), bare(value)
        if isinstance(head, Inverse) and value.is_Matrix and value.is_square:
            head, value = head.arg, Inverse(value)
        elif head.is_Pow and head.exp == 2 and not head.is_Matrix and not value.is_Matrix:
            head, value = head.base, sqrt(value)
        name = head.array if isinstance(head, Entry | Member) and head.index.is_Symbol else head
        has_its_shape = value.is_Matrix in (head.is_Matrix, name.is_Matrix)
        if name not in self.parameters or not has_its_shape or value.has(name, Quantity, DerivativeOf):
            return {}
        return {name: value}

    def profiled(self, expression: Basic, names: Collection[Basic]) -> Basic:
        """With the latest formulas for these parameters, which may hold one another: â = ȳ − b·x̄."""
        estimates = {**self.solution.estimates, **{name.name: value for name, value in self.bound.items()}}
        for _ in names:
            expression = with_formulas(expression, replace(self.solution, estimates=estimates), names)
        return expression

    def senses(self, head: Basic, continues: bool) -> Iterator["Environment"]:
        """The model's own quantities; those with constants left out as earlier lines left them; and ℓ for log π.

        A derivative or a further line keeps to what ℓ has been used for.
        """
        subject = head.of if isinstance(head, DerivativeOf) else head if continues else None
        kept = self.ell if isinstance(subject, Quantity) and subject.role in LIKELIHOODS else None
        has_priors = bool(self.solution.problem.model.priors)
        if kept != "posterior" or not has_priors:
            yield from (replace(each, ell="likelihood") for each in ([self.plain, self] if self.stated else [self]))
        if has_priors and (kept != "likelihood" or isinstance(head, DerivativeOf)):
            yield self.plain.for_the_posterior()

    def for_the_posterior(self) -> "Environment":
        posterior = {"loglik": self.meaning("logposterior"), "likelihood": self.meaning("posterior")}
        return replace(self, stated={**self.stated, **posterior}, ell="posterior")

    def after(self, head: Quantity, right: Basic, sense: "Environment") -> "Environment":
        """After a true line, which was true in that sense."""
        ell = sense.ell if head.role in LIKELIHOODS else self.ell or ("posterior" if "posterior" in head.role else None)
        if head.role in LIKELIHOODS and ell == "posterior":
            head = Quantity(LIKELIHOODS[head.role], *head.at)
        return replace(self.stating(head, sense.opened(right)), ell=ell)

    def listed(self, head: Basic) -> list[Basic]:
        """The variables of ℓ(μⱼ) or ℓ(μ), if they are not all that there are."""
        free = [each for each in head.at if not hatted(each)] if isinstance(head, Quantity) else []
        is_part = any(each.has(Entry, Member) for each in free) or held(head, self.parameters) != self.parameters
        return ([each for each in free if not each.is_Matrix] or free[:1]) if is_part else []

    def meaning(self, kind: str) -> Expr:
        problem = self.solution.problem
        if kind in self.stated:
            return self.stated[kind]
        if kind == "evidence":
            return S.One
        if (value := quantity(problem, kind)) is None:
            raise Unnamed(kind)
        return value

    def _arguments(self, node: Quantity) -> dict[Basic, Basic]:
        """L(0.4) and ℓ(x̄) put values in for the parameters in their order, and L(k − 1) for the one that it names."""
        shifted = {name: at for at in node.at if at.is_Add for name in held(at, self.parameters)}
        pairs = zip(self.parameters, node.at, strict=True) if len(node.at) == len(self.parameters) else ()
        return shifted | {name: at for name, at in pairs if not name.is_Matrix and not held(at, self.parameters)}

    def opened(self, side: Basic) -> Basic:
        """The side without hats, and with each quantity written out."""
        moments = {each: self._moment(each) for each in side.atoms(Quantity) if each.role in ("mean", "variance")}
        evidence = {each: Quantity("evidence") for each in side.atoms(Integral) if self._is_evidence(each)}
        side, slopes = bare(side.xreplace(moments | evidence)), {}
        if any(len(limit) < 3 for integral in side.atoms(Integral) for limit in integral.limits):
            raise Unnamed("an integral with no limits")
        for slope in side.atoms(DerivativeOf):
            if isinstance(slope.of, Quantity) and (values := self._arguments(slope.of)):  # ℓ″(x̄)
                general = self.opened(DerivativeOf(Quantity(slope.of.role), *slope.variables))
                slopes[slope] = differentiated(general).xreplace(values)
            elif isinstance(slope.of, Quantity) and SCALES.get(slope.of.role) == "term":
                known = next((k for k in range(len(slope.variables), 0, -1) if slope.variables[:k] in self.stated), 0)
                if known:
                    value, rest = self.stated[slope.variables[:known]], slope.variables[known:]
                    slopes[slope] = DerivativeOf(value, *rest) if rest else value
        return side.xreplace(slopes).replace(lambda node: isinstance(node, Quantity), self._written_out)

    def _is_evidence(self, integral: Integral) -> bool:
        """∫ L(θ) π(θ) dθ."""
        roles = [getattr(factor, "role", "") for factor in Mul.make_args(integral.function)]
        return sorted(roles) == ["likelihood", "prior"] and tuple(integral.variables) == self.parameters

    def _moment(self, node: Quantity) -> Basic:
        """Of a function of the data, or of an estimator, with or without its hat."""
        problem = self.solution.problem
        if len(node.at) != 1:
            raise Unnamed(node.role)
        function = bare(node.at[0])
        if function in (*self.parameters, *problem.units.values()) and (hatted(node) or not problem.model.priors):
            return function + Quantity("bias", function) if node.role == "mean" else node
        if not (hatted(node) or function.has(Column, Quantity)):
            raise Unnamed(node.role)
        estimates = {hat: with_formulas(hat.args[0], self.solution) for hat in node.at[0].atoms(Hat)}
        if hatted(statistic := node.at[0].xreplace(estimates)) or held(Tuple(*estimates.values()), self.parameters):
            raise Unnamed(node.role)
        with suppress(NoMoment):
            return moment(self.solution, node.role, self.opened(statistic))
        raise Unnamed(node.role)

    def _written_out(self, node: Quantity) -> Basic:
        target = named_by(node)
        if target is None or target.kind not in ABOUT_A_PARAMETER:
            return self._density(node) if node.role == "density" else self._function(node)
        about = target.about or self.parameters[:1]
        if not held(about[0], self.parameters):
            raise Unnamed(node.role)
        if (value := replace(target, about=about).value(inference_of(self.solution))) is None:
            raise Unnamed(node.role)
        return value

    def _density(self, node: Quantity) -> Expr:
        """f(xᵢ), where the model leaves no doubt whose density that is."""
        (sample, *others), (point, *_) = self.solution.problem.model.samples, node.at
        statement, *more = sample.statements
        if others or more or isinstance(statement.law, Censored) or point.is_Matrix != statement.subject.is_Matrix:
            raise Unnamed(node.role)
        values = self._arguments(Quantity(node.role, *node.at[1:]))
        return self.solution.problem.densities[sample.size].xreplace({statement.subject: point, **values})

    def _function(self, node: Quantity) -> Expr:
        if "prior" in node.role and not self.solution.problem.model.priors:
            raise Unnamed(node.role)
        return self.meaning(node.role).xreplace(self._arguments(node))

    def pointwise(self, head: Basic, right: Basic, continues: bool) -> Iterator[Claim]:
        """What `head = right` may mean as functions: as it stands, then with earlier estimates put in."""
        hats = hatted(head) | hatted(right)
        variables = {
            name
            for slope in head.atoms(DerivativeOf)
            for each in slope.variables
            for name in held(each, self.parameters)
        }
        given, truth = self.opened(right), self.opened(head)
        if hats & variables or hats >= set(self.parameters):
            yield Claim(given, truth, self.parameters)
            return
        absent = {name for name in self.bound if name not in variables and not held(right, [name])}
        for names in (hats, hats | absent) if absent - hats else (hats,):
            profiles = self.profiled(Tuple(given, truth), held(Tuple(*names), self.parameters))
            # What holds for every value of an iterated parameter holds at its estimate, with no search for it.
            for estimated in dict.fromkeys([(), held(profiles, held(Tuple(*names), self.parameters))]):
                yield Claim(profiles[0], profiles[1], estimated)
        if hats:
            yield Claim(given, truth, tuple(name for name in self.parameters if name in hats))
        is_curvature = any(len(slope.variables) > 1 for slope in head.atoms(DerivativeOf))
        is_moment = isinstance(head, Quantity) and head.role in ("fisher", "mean", "variance")
        is_evaluated = not held(right, self.parameters) or (continues and bool(self.bound))  # perhaps only in part
        if (is_curvature or is_moment) and is_evaluated:
            yield Claim(given, truth, self.parameters)
