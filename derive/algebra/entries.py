"""Sums over the entries of a vector, through one generic entry."""

from sympy import Add, Basic, Expr, Mul, OneMatrix, S, Symbol

from derive.algebra.restating import found_in
from derive.algebra.totals import split_factors, total
from derive.expressions import Across, AcrossProduct, Entry, Indicator, Subsample, Total, varies


def across(term: Expr, index: Symbol, length: Expr) -> Expr:
    """Σₖ term, with what is free of the index in front."""
    if term.is_Add:
        return Add(*(across(part, index, length) for part in term.args))
    inside, outside = split_factors(term, lambda factor: factor.has(index))
    return outside * (length if inside == 1 else Across(inside, index, length))


def summed_by_entry(row: Expr, size: Symbol) -> Expr:
    """Σᵢ row, with each sum over the entries outside the sum over the rows."""
    terms = (
        Across(total(term.term, size), term.index, term.length)
        if isinstance(term, Across) and varies(term)
        else total(term, size)
        for term in Add.make_args(row)
    )
    return Add(*terms).replace(lambda node: type(node) is Total and isinstance(node.term, Indicator), _count)


def _count(node: Total) -> Subsample:
    return Subsample(*node.args)


def reindexed(expression: Expr, index: Symbol) -> Expr:
    """The same value with one letter for every sum, and with each entry of a multiple as a multiple of an entry."""
    expression = expression.xreplace({node.index: index for node in expression.atoms(Across, AcrossProduct)})
    return expression.replace(Entry, entry_of)


def entry_of(array: Basic, index: Expr) -> Expr:
    if array.is_MatAdd or array.is_MatMul:
        return (Add if array.is_MatAdd else Mul)(*(entry_of(a, index) if a.is_Matrix else a for a in array.args))
    return S.One if isinstance(array, OneMatrix) else Entry(array, index)


def entry_derivative(expression: Expr, entry: Entry) -> Expr:
    """The derivative with respect to one generic entry, to which each sum over the entries contributes one term."""
    sums = found_in(expression, Across)
    return Add(*(direct_derivative(expression, node) * direct_derivative(node.term, entry) for node in sums))


def direct_derivative(expression: Expr, part: Expr) -> Expr:
    """The derivative with respect to an entry or a sum over entries, with all other such parts held fixed."""
    names = {node: Symbol(f"part {place}") for place, node in enumerate((*found_in(expression, Across, Entry), part))}
    return expression.xreplace(names).diff(names[part]).xreplace({name: node for node, name in names.items()})


def at_label(expression: Expr) -> Expr:
    """Σₖ 1[y = k]·f(k) is f(y), and likewise for a product."""

    def picked(node: Across | AcrossProduct) -> Expr:
        marks = [mark for mark in node.term.atoms(Indicator) if mark.args[1] == node.index]
        return node.term.xreplace({marks[0]: S.One, node.index: marks[0].args[0]}) if marks else node

    return expression.replace(lambda node: isinstance(node, Across | AcrossProduct), picked)


def entry_deviation(term: Expr) -> tuple[Entry, Expr] | None:
    """The xᵢⱼ and the c of (xᵢⱼ − c)², where c is the same in every row."""
    base, power = term.as_base_exp()
    rows = [part for part in Add.make_args(base) if varies(part)]
    is_square = power == 2 and len(rows) == 1 and isinstance(rows[0], Entry)
    return (rows[0], rows[0] - base) if is_square else None
