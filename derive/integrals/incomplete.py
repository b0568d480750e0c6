"""Incomplete gamma and beta functions as integrals, which is how a derivative in their shape is written."""

from sympy import Basic, Expr, Integral, beta, betainc_regularized, exp, lowergamma, oo, uppergamma

from derive.integrals.terms import unused_symbol


def shapes_under_integrals(expression: Expr, name: Basic) -> Expr:
    """Each such function whose shape holds the name, written out."""
    u, written = unused_symbol("uvw", expression), {}
    for node in expression.atoms(lowergamma, uppergamma):
        shape, end = node.args
        if shape.has(name):
            limits = (0, end) if isinstance(node, lowergamma) else (end, oo)
            written[node] = Integral(u ** (shape - 1) * exp(-u), (u, *limits))
    for node in expression.atoms(betainc_regularized):
        a, b, *limits = node.args
        if a.has(name) or b.has(name):
            written[node] = Integral(u ** (a - 1) * (1 - u) ** (b - 1), (u, *limits)) / beta(a, b)
    return expression.xreplace(written)
