"""A generated module as one standalone file: the drivers that it uses are copied in, and nothing else."""

import ast
import inspect
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module

from derive.estimator.script import Script
from derive.expressions import Hat, symbol
from derive.printer import text
from derive.runtime.inputs import as_column
from derive.runtime.observations import Observations
from derive.solution import Solution


@dataclass(frozen=True)
class Piece:
    """A top-level statement, or one member of the class that is its `owner`."""

    names: frozenset[str]  # that it defines
    text: str
    needs: frozenset[str]  # global names
    attributes: frozenset[str]
    owner: str = ""


@dataclass(frozen=True)
class Module:
    pieces: tuple[Piece, ...]
    imports: dict[str, tuple[str, str]]  # name ↦ (module, the name there); the latter is empty for a whole module


def split(source: str) -> Module:
    lines, pieces, imports = source.splitlines(), [], {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            imports |= {alias.asname or alias.name: (alias.name, "") for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imports |= {alias.asname or alias.name: (node.module or "", alias.name) for alias in node.names}
        elif isinstance(node, ast.ClassDef):
            methods = [part for part in node.body if isinstance(part, ast.FunctionDef)]
            end = first_line(methods[0]) if methods else node.end_lineno
            header = [*node.bases, *node.decorator_list, *(part for part in node.body if part not in methods)]
            header += [value for m in methods for value in (*m.args.defaults, *m.args.kw_defaults) if value]
            pieces.append(piece({node.name}, lines[first_line(node) : end], header))
            pieces += [piece({m.name}, lines[first_line(m) : m.end_lineno], [m], node.name) for m in methods]
        elif not isinstance(node, ast.Expr):
            stored = {
                name.id for name in ast.walk(node) if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)
            }
            names = {node.name} if isinstance(node, ast.FunctionDef) else stored
            pieces.append(piece(names, lines[first_line(node) : node.end_lineno], [node]))
    return Module(tuple(pieces), imports)


def first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))) - 1


def piece(names: set[str], lines: list[str], nodes: list, owner: str = "") -> Piece:
    parts = [part for node in nodes for part in ast.walk(node)]
    local = {part.arg for part in parts if isinstance(part, ast.arg)}
    local |= {part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)}
    needs = {part.id for part in parts if isinstance(part, ast.Name)} - local
    attributes = {part.attr for part in parts if isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Load)}
    return Piece(frozenset(names), "\n".join(lines).rstrip(), frozenset(needs), frozenset(attributes), owner)


@cache
def own_module(name: str) -> Module:
    return split(inspect.getsource(import_module(name)))


class Bundle:
    """The pieces that some names need, each after those that it needs."""

    def __init__(self, main: Module) -> None:
        self.main = main
        self.pieces: dict[Piece, Module] = {}
        self.imports: set[tuple[str, str, str]] = set()
        self.aliases: set[str] = set()
        self._seen: set[Piece] = set()

    def need(self, module: Module, name: str) -> None:
        for each in module.pieces:
            if name in each.names and not each.owner:
                self.take(module, each)
        if name in module.imports:
            origin, original = module.imports[name]
            if origin.split(".")[0] != "derive":
                self.imports.add((origin, original, name))
                return
            self.need(own_module(origin), original)
            if name != original:
                self.aliases.add(f"{name} = {original}")

    def take(self, module: Module, each: Piece) -> None:
        if each not in self._seen:
            self._seen.add(each)
            for name in sorted(each.needs):
                self.need(module, name)
            self.pieces[each] = module

    def add_methods(self) -> None:
        """Those that anything taken mentions, until there are no more."""
        count = 0
        while count < (count := len(self.pieces)):
            mentioned = {name for each in self.pieces for name in each.attributes}
            for owner, module in list(self.pieces.items()):
                for method in module.pieces:
                    (name,) = method.names if method.owner else [""]
                    if method.owner in owner.names and not owner.owner and (name in mentioned or name.startswith("__")):
                        self.take(module, method)

    def definitions(self, own: bool) -> Iterator[str]:
        order = self.main.pieces if own else [each for each, module in self.pieces.items() if module is not self.main]
        for each in order:
            if each in self.pieces and not each.owner:
                methods = [m.text for m in self.pieces[each].pieces if m.owner in each.names and m in self.pieces]
                yield "\n\n".join([each.text, *methods])

    def import_lines(self) -> str:
        """In the order that Ruff wants."""
        groups: dict[bool, dict[tuple[bool, str], list[str]]] = {True: {}, False: {}}
        for origin, original, name in self.imports:
            item = original or origin
            group = groups[origin.split(".")[0] in sys.stdlib_module_names]
            group.setdefault((bool(original), origin), []).append(item + f" as {name}" * (name != item))

        def line(is_from: bool, origin: str, names: list[str]) -> str:
            names.sort(key=lambda name: (not name.isupper(), not name[0].isupper(), name.lower()))
            return f"from {origin} " * is_from + f"import {', '.join(names)}"

        blocks = ("\n".join(line(*key, names) for key, names in sorted(group.items())) for group in groups.values())
        return "\n\n".join(["from __future__ import annotations", *filter(None, blocks)])


def standalone(script: Script, solution: Solution) -> str:
    write_entry_points(script)
    bundle = Bundle(split(script.text()))
    for name in ("estimate", "standard_errors"):
        bundle.need(bundle.main, name)
    bundle.add_methods()
    drivers = [*bundle.definitions(own=False), *sorted(bundle.aliases)]
    # Nothing of the model's own runs at import, so it can stand first, where a reader looks.
    own = [*bundle.definitions(own=True)]
    blocks = [*own[-3:], *own[:-3], "# General numerical routines, which know nothing of this model.", *drivers]
    return f"{docstring(solution)}\n\n{bundle.import_lines()}\n\n\n" + "\n\n\n".join(blocks) + "\n"


def write_entry_points(script: Script) -> None:
    def read(name: object) -> str:
        return f"{script.use(script.readers[name])}({name.name!r}, {script.name(name)})"

    model, names = script.model, [script.name(name) for name in script.readers]
    samples = [
        f"{script.use(Observations)}({{{', '.join(f'{c.name!r}: {read(c)}' for c in sample.columns)}}}, weights)"
        for sample in model.samples
    ]
    lines = [f"if weights is not None:\n    weights = {script.use(as_column)}('weights', weights)"]
    call = f"solve({', '.join([*samples, *map(read, model.constants)])})"
    run = script.define(
        script.identifier("fit"), [*names, "weights"], [*lines, f"with np.errstate(all='ignore'):\n    return {call}"]
    )
    passed, arguments = f"{run}({', '.join(names)}, weights)", [*names, "weights=None"]
    doc = "The estimates, by name. Raises a ValueError where the data are impossible or no estimate exists."
    script.define("estimate", arguments, [f"return {passed}.checked_estimates()"], doc)
    doc = "From the curvature at the estimates, and NaN where that says nothing."
    script.define("standard_errors", arguments, [f"return {passed}.standard_errors()"], doc)


def docstring(solution: Solution) -> str:
    model = solution.problem.model
    kind = "Maximum a posteriori" if model.priors else "Maximum-likelihood"
    statements = [*model.latent, *(s for sample in model.samples for s in sample.statements), *model.priors]
    formulas = [
        f"{name} = {text(formula)}" if formula != Hat(symbol(name)) else f"{name} is found by iteration"
        for name, formula in solution.estimates.items()
    ]
    parts = [f"{kind} estimates for", [*map(text, statements), *map(text, model.constraints)], "They are", formulas]
    if solution.conditions:
        parts += ["provided that", [*map(text, solution.conditions)], "and `solve` has the other cases."]
    body = "\n\n".join(part if isinstance(part, str) else "\n".join(f"    {line}" for line in part) for part in parts)
    return (
        '"""' + "".join(c if c == "\n" or (c.isprintable() and c not in '\\"') else escape(c) for c in body) + '\n"""'
    )


def escape(character: str) -> str:
    return '\\"' if character == '"' else character.encode("unicode_escape").decode()
