"""What a formula is for: by `of`, by its left side, or by default."""

import re
from collections.abc import Iterator
from dataclasses import replace

from sympy import Basic, Symbol, Tuple, ordered

from derive.algebra.restating import unused
from derive.check.claims.hats import bare, held
from derive.check.claims.targets import (
    ABOUT_A_FUNCTION,
    ABOUT_A_PARAMETER,
    ESTIMATORS,
    KINDS,
    SLOPES,
    TESTS,
    Target,
    inference_of,
    named_by,
)
from derive.check.diagnosis.neighbours import squares
from derive.domains import POSITIVE
from derive.errors import ModelError
from derive.expressions import DerivativeOf, Entry, Label, Quantity, Statistic, symbol, varies
from derive.language import read_formula
from derive.model import Model
from derive.solution import Solution

SYNONYMS = {
    "log-likelihood": "loglik",
    "loglikelihood": "loglik",
    "log-posterior": "logposterior",
    "log-prior": "logprior",
    "gradient": "score",
    "hessian": "second-derivative",
    "information": "fisher",
    "method-of-moments": "moments",
    "mvue": "umvue",
    "cramer-rao": "bound",
    "crlb": "bound",
    "full-conditional": "conditional",
    "lrt": "likelihood-ratio",
}
_LONE_LETTER = re.compile(r"(?<![\w\\\[])[a-df-z](?![\w(\[])")


def asked_for(model: Model, of: str) -> Target:
    """`of` is a function of the parameters, or a kind with perhaps a parameter in brackets: "fisher(sigma^2)"."""
    word, _, inside = of.strip().partition("(")
    kind = re.sub(r"[\s_]+", "-", word.strip().lower())
    if (kind := SYNONYMS.get(kind, kind)) in KINDS and all(word != each.name for each in model.parameters):
        if kind in (*TESTS, "conditional") and not inside:
            example = f"{model.parameters[0]}{' = 1' * (kind in TESTS)}"
            raise ModelError(f'say in brackets what it is for, as in of="{kind}({example})"')
        if kind in TESTS:
            return Target(kind, (Label(inside.removesuffix(")")),))
        is_listed = kind in SLOPES and bool(inside)
        parts = inside.removesuffix(")").split(",") if is_listed else [inside.removesuffix(")")] if inside else []
        parts = parts if kind in (*ABOUT_A_PARAMETER, "conditional") else []
        read = _with_own_constants if kind in ABOUT_A_FUNCTION else _subject
        return Target(kind, tuple(read(model, part) for part in parts[: SLOPES.get(kind, 1)]))
    return Target("estimate", (_subject(model, of),))


def in_its_setting(solution: Solution, asked: Target | None) -> tuple[Solution, Target | None]:
    """A null brings names of its own, and a full conditional is a posterior with the other parameters known."""
    if asked and asked.kind in TESTS:
        return inference_of(solution).under(asked.about[0].name).solution, asked
    if asked and asked.kind == "conditional":
        name = held(asked.about[0], solution.problem.parameters)[0]
        return inference_of(solution).given_the_others(name).solution, Target("posterior")
    if asked and asked.kind in ABOUT_A_FUNCTION:
        return _for_a_function(solution, asked), asked
    return solution, asked


def _for_a_function(solution: Solution, asked: Target) -> Solution:
    """With the function's own constants. An unbiased estimator need not be written for a sample of one."""
    problem, model = solution.problem, solution.problem.model
    about = Tuple(*asked.about)
    names = about.atoms(Symbol) - {each.index for each in about.atoms(Entry)}
    own = [name for name in ordered(names) if unused(model, name.name) == name]
    sizes = [each.size for each in model.samples if asked.kind == "umvue" and not model.single_columns]
    if not own and not sizes:
        return solution
    problem = replace(
        problem,
        model=replace(model, constants=(*model.constants, *own)),
        domains={**problem.domains, **dict.fromkeys(own, POSITIVE)},
        checks=(*problem.checks, *(size > 1 for size in sizes)),
    )
    return replace(solution, problem=problem)


def _with_own_constants(model: Model, text: str) -> Basic:
    """A lone letter that the model lacks is a constant, as t is in exp(−λt)."""
    own = [name for name in map(symbol, dict.fromkeys(_LONE_LETTER.findall(text))) if unused(model, name.name) == name]
    return _subject(replace(model, constants=(*model.constants, *own)), text)


def _subject(model: Model, text: str) -> Basic:
    choices = f"choose a parameter ({', '.join(map(str, model.parameters))}) or one of {', '.join(KINDS)}"
    try:
        subject = bare(read_formula(text, model).sides[0].value)
    except ModelError as error:
        raise ModelError(f"cannot check a formula for {text!r}; {choices}") from error
    if not _is_estimable(model, subject):
        raise ModelError(f"{text!r} is not estimated in this model; {choices}")
    return subject


def _is_estimable(model: Model, side: Basic) -> bool:
    return bool(held(side, model.parameters)) and not side.has(Statistic, Quantity, DerivativeOf) and not varies(side)


def targets(model: Model, asked: Target | None, left: Basic | None, right: Basic) -> list[Target]:
    """What `left = right` may be for; nothing if it is an equation that the estimate should satisfy."""
    named = None if left is None else named_by(bare(left))
    if left is not None and right == 0 and (asked is None or asked.kind in ("estimate", "score")):
        is_explicit = bare(left) in model.parameters
        return [Target("estimate", (bare(left),))] if is_explicit else []
    if asked and asked.kind in ESTIMATORS and not asked.about and left is not None and _is_estimable(model, left):
        return [Target(asked.kind, (bare(left),))]
    if asked and asked.kind != "estimate":
        return list(_completed(model, named if named and named.kind == asked.kind and not asked.about else asked))
    if named:  # L is often written for the log-likelihood, and ℓ for the log-posterior
        others = {"likelihood": ["loglik"], "loglik": ["logposterior"] if model.priors else []}.get(named.kind, [])
        return [*_completed(model, named), *map(Target, others)]
    if left is None:
        return [asked] if asked else _default(model)
    names = held(left, model.parameters)
    if not _is_estimable(model, left) or held(right, names):
        return []
    if asked and not held(asked.about[0], names):
        raise ModelError(f"the formula's left side is for {names[0]}, but it is to be checked for {asked.about[0]}")
    return [Target("estimate", (bare(left),))]


def _default(model: Model) -> list[Target]:
    if len(model.parameters) > 1:
        names = " or ".join(f'of="{name}"' for name in model.parameters)
        raise ModelError(f"say which parameter the formula is for, by a left side or with {names}")
    return [Target("estimate", (unit,)) for unit in _units(model)]


def _units(model: Model) -> Iterator[Basic]:
    """Each parameter, and σ² too where the model itself is written in σ²."""
    for parameter in model.parameters:
        yield parameter
        if not parameter.is_Matrix and parameter**2 in squares(model):
            yield parameter**2


def _completed(model: Model, target: Target) -> Iterator[Target]:
    """A kind that is about a parameter, for each that it could be about."""
    order = SLOPES.get(target.kind, 1)
    if target.kind not in ABOUT_A_PARAMETER or len(target.about) == order:
        yield target
    else:
        functions = model.estimands if target.kind in ABOUT_A_FUNCTION else ()
        yield from (Target(target.kind, (unit,) * order) for unit in target.about[:1] or (*functions, *_units(model)))
