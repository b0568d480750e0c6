"""The definitions that some names need, gathered from the modules of `derive.runtime`, and nothing else."""

import ast
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import count


@dataclass(frozen=True, eq=False)
class Piece:
    """A top-level statement, or one member of the class that is its `owner`."""

    names: frozenset[str]  # that it defines
    text: str
    needs: frozenset[str]  # global names
    attributes: frozenset[str]
    owner: str
    mentions: tuple[tuple[int, int, str], ...]  # the line, byte and name of each global in the text

    def renamed(self, spelling: Callable[[str], str]) -> str:
        lines = [line.encode() for line in self.text.split("\n")]
        for row, start, name in sorted(self.mentions, reverse=True):
            lines[row] = lines[row][:start] + spelling(name).encode() + lines[row][start + len(name) :]
        text = b"\n".join(lines).decode()
        return re.sub(r"(?m)^(def|class) (\w+)", lambda found: f"{found[1]} {spelling(found[2])}", text)


@dataclass(frozen=True, eq=False)
class Module:
    pieces: tuple[Piece, ...]
    imports: dict[str, tuple[str, str]]  # name ↦ (module, the name there); the latter is empty for a whole module


def split(source: str) -> Module:
    lines = source.split("\n")
    pieces: list[Piece] = []
    imports: dict[str, tuple[str, str]] = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            imports |= {alias.asname or alias.name: (alias.name, "") for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imports |= {alias.asname or alias.name: (node.module or "", alias.name) for alias in node.names}
        elif isinstance(node, ast.ClassDef):
            pieces += split_class(node, lines)
        elif not isinstance(node, ast.Expr):
            pieces.append(piece(defined_by(node), lines, first_line(node), node.end_lineno, [node]))
    return Module(tuple(pieces), imports)


def split_class(node: ast.ClassDef, lines: list[str]) -> Iterator[Piece]:
    """The fields of a dataclass are its arguments, so they stay with its header."""
    is_record = bool(node.decorator_list or node.bases)
    kinds = (ast.FunctionDef,) if is_record else (ast.FunctionDef, ast.Assign, ast.AnnAssign)
    members = [part for part in node.body if isinstance(part, kinds)]
    header = [*node.bases, *node.decorator_list, *(part for part in node.body if part not in members)]
    yield piece({node.name}, lines, first_line(node), first_line(members[0]) if members else node.end_lineno, header)
    for member in members:
        yield piece(defined_by(member), lines, first_line(member), member.end_lineno, [member], node.name)


def defined_by(node: ast.AST) -> set[str]:
    if isinstance(node, ast.FunctionDef):
        return {node.name}
    return {name.id for name in ast.walk(node) if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)}


def first_line(node: ast.stmt) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))) - 1


def piece(
    names: set[str], lines: list[str], start: int, stop: int | None, nodes: Sequence[ast.AST], owner: str = ""
) -> Piece:
    parts = [part for node in nodes for part in ast.walk(node)]
    local = {part.arg for part in parts if isinstance(part, ast.arg)}
    local |= {part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)}
    needs = {part.id for part in parts if isinstance(part, ast.Name)} - local
    attributes = {part.attr for part in parts if isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Load)}
    attributes |= {getattr(part.target, "attr", "") for part in parts if isinstance(part, ast.AugAssign)}
    shared = needs if owner else needs | names
    mentions = tuple(
        (p.lineno - 1 - start, p.col_offset, p.id) for p in parts if isinstance(p, ast.Name) and p.id in shared
    )
    text = "\n".join(lines[start:stop]).rstrip()
    return Piece(frozenset(names), text, frozenset(needs), frozenset(attributes), owner, mentions)


@cache
def own_module(name: str) -> Module:
    return split(inspect.getsource(import_module(name)))


def is_own(origin: str) -> bool:
    return origin.split(".")[0] == "derive"


class Bundle:
    """For code that has its own `imports`, asks for some `attributes` of them, and has `reserved` some names."""

    def __init__(self, imports: dict[str, tuple[str, str]], attributes: set[str], reserved: set[str]) -> None:
        self.main = main = Module((), imports)
        self.attributes, self.reserved = attributes, reserved
        self.taken: dict[Piece, Module] = {}
        self.imports: set[tuple[str, str, str]] = set()
        for name in imports:
            self.need(main, name)
        found = 0
        while found < (found := len(self.taken)):
            self.take_members()
        self.modules = self.in_import_order(main, [])
        self.spellings = self.spell_apart()

    def need(self, module: Module, name: str) -> None:
        for each in module.pieces:
            if name in each.names and not each.owner:
                self.take(module, each)
        origin, original = module.imports.get(name, ("", ""))
        if is_own(origin):
            self.need(own_module(origin), original)
        elif origin:
            self.imports.add((origin, original, name))

    def take(self, module: Module, each: Piece) -> None:
        if each not in self.taken:
            self.taken[each] = module
            for name in each.needs:
                self.need(module, name)

    def take_members(self) -> None:
        """Those that anything taken so far mentions."""
        mentioned = self.attributes.union(*(each.attributes for each in self.taken))
        for owner, module in [(each, module) for each, module in self.taken.items() if not each.owner]:
            for member in module.pieces:
                if member.owner in owner.names and any(n in mentioned or n.startswith("__") for n in member.names):
                    self.take(module, member)

    def in_import_order(self, module: Module, earlier: list[Module]) -> list[Module]:
        for origin in sorted({origin for origin, _ in module.imports.values() if is_own(origin)}):
            if own_module(origin) not in earlier:
                earlier = self.in_import_order(own_module(origin), earlier)
        return [*earlier, module]

    def spell_apart(self) -> dict[tuple[Module, str], str]:
        """A name for each definition in the one namespace. What the model's own module calls a thing stands."""
        spellings = {self.source_of(self.main, name): name for name in self.main.imports}
        used = {name for _, _, name in self.imports} | self.reserved
        for module in reversed(self.modules):
            for name in (
                name for each in module.pieces if each in self.taken and not each.owner for name in sorted(each.names)
            ):
                spelling = next(new for k in count() if (new := f"{name}_{k + 1}" if k else name) not in used)
                used.add(spellings.setdefault((module, name), spelling))
        return spellings

    def source_of(self, module: Module, name: str) -> tuple[Module, str]:
        origin, original = module.imports.get(name, ("", ""))
        return self.source_of(own_module(origin), original) if is_own(origin) else (module, name)

    def definitions(self, module: Module) -> list[str]:
        def spelling(name: str) -> str:
            return self.spellings.get(self.source_of(module, name), name)

        texts = {each: each.renamed(spelling) for each in module.pieces if each in self.taken}
        blocks = []
        for each in (each for each in texts if not each.owner):
            members = [text for member, text in texts.items() if member.owner in each.names]
            methods = [text for text in members if text.lstrip().startswith(("def ", "@"))]
            fields = "\n".join(text for text in members if text not in methods)
            blocks.append("\n\n".join(filter(None, [texts[each], fields, *methods])))
        return blocks

    def drivers(self) -> list[str]:
        return [text for module in self.modules[:-1] for text in self.definitions(module)]

    def import_lines(self) -> str:
        """In the order that Ruff wants."""
        groups: dict[bool, dict[tuple[bool, str], list[str]]] = {True: {}, False: {}}
        for origin, original, name in self.imports:
            item, group = original or origin, groups[origin.split(".")[0] in sys.stdlib_module_names]
            group.setdefault((bool(original), origin), []).append(item + f" as {name}" * (name != item))

        def line(is_from: bool, origin: str, names: list[str]) -> str:
            names.sort(key=lambda name: (not name.isupper(), not name[0].isupper(), name.lower()))
            return f"from {origin} " * is_from + f"import {', '.join(names)}"

        blocks = ("\n".join(line(*key, names) for key, names in sorted(group.items())) for group in groups.values())
        return "\n\n".join(filter(None, blocks))
