"""What is printed is read back with the same value, so no bracket can be missing or misplaced."""

import re
from random import Random
from xml.etree import ElementTree

import pytest
import sympy as sp

from derive import printer
from derive.algebra.evaluate import evaluate
from derive.algebra.numbers import Undefined, agree
from derive.expressions import Column, Greatest, Group, Least, Logistic, Mean, Phi, Product, Total, symbol, varies
from derive.language import read_formula, read_model
from tests.reference import MODELS

MODEL = read_model("y[i] ~ Normal(a + b*x[i] + mu_0 + beta + speed, sigma^2)")
N = symbol("n")
LEAVES = [*map(symbol, ["a", "b", "mu_0", "beta", "speed", "sigma", "n"]), Column("x"), Column("y"), sp.pi]
LEAVES += [sp.S(number) for number in (1, 2, -1, 3)] + [sp.Rational(1, 2), sp.Rational(-2, 3)]
POINT = {"a": 0.7, "b": 1.3, "mu_0": 2.1, "beta": 0.4, "speed": 1.9, "sigma": 0.6, "n": 3}
POINT |= {"x": [0.3, 1.1, 2.3], "y": [1.7, 0.2, 0.9]}
FUNCTIONS = [sp.log, sp.exp, sp.sqrt, sp.Abs, sp.gamma, sp.loggamma, sp.factorial, Phi, Logistic, Group, lambda z: -z]
FUNCTIONS += [lambda z: z**2, lambda z: 1 / z, lambda z: 1 / sp.sqrt(z), lambda z: sp.polygamma(1, z)]
OPERATIONS = [sp.Add, sp.Mul, sp.Mul, lambda u, v: u - v, lambda u, v: u / v, sp.Pow]


def reduced(term, random):
    return random.choice([Total, Total, Mean, Product, Least, Greatest])(term, N) if varies(term) else term


def drawn(random, depth):
    if depth == 0:
        return random.choice(LEAVES)
    roll, inner = random.random(), drawn(random, depth - 1)
    if roll < 0.2:
        return reduced(inner, random)
    if roll < 0.45 and not inner.is_number:
        return random.choice(FUNCTIONS)(inner)
    return random.choice(OPERATIONS)(inner, drawn(random, random.randrange(depth)))


def expressions(seed, count):
    random = Random(seed)
    while count:
        expression = reduced(drawn(random, 4), random)
        if expression.has(sp.I, sp.zoo, sp.nan, sp.oo, sp.re, sp.im, sp.arg):
            continue
        try:
            value = evaluate(expression, POINT)
        except Undefined:
            continue
        if 1e-9 < abs(value) < 1e9:
            count -= 1
            yield expression, value


LAYOUTS = {
    "mfrac": r"\frac{{{}}}{{{}}}",
    "msub": "{}_{{{}}}",
    "munder": "{}_{{{}}}",
    "msup": "{}^{{{}}}",
    "msubsup": "{}_{{{}}}^{{{}}}",
    "munderover": "{}_{{{}}}^{{{}}}",
    "mover": r"\bar{{{}}}",
}


def transcribed(element):
    """MathML as a reader would copy it out."""
    parts = [transcribed(child) for child in element]
    if element.tag in LAYOUTS:
        return LAYOUTS[element.tag].format(*parts)
    if element.tag == "mspace" or (element.tag == "mo" and element.text in "+−⋅"):
        return f" {element.text or ''} "
    text = element.text or "".join(parts)
    return rf"\sqrt{{{text}}}" if element.tag == "msqrt" else text


def mathml(expression):
    return transcribed(ElementTree.fromstring(f"<math>{printer.mathml(expression)}</math>")).replace("^{′}", "′")


@pytest.mark.parametrize("spell", [printer.latex, printer.text, mathml])
def test_random_expressions_read_back_with_their_value(spell):
    for expression, value in expressions(seed=5, count=150):
        (side,) = read_formula(spell(expression), MODEL).sides
        assert agree(evaluate(side.value, POINT), value), spell(expression)


def statements(model):
    return model.statements


def test_printed_statements_are_the_same_model():
    for text in MODELS:
        if "_ij" in text:  # its labels are called i, and a write-up renames them before it prints
            continue
        original = statements(read_model(text))
        declarations = [part for part in text.split(";") if not re.search("[~∝]|(?<![<>])=", part)]
        printed = "; ".join([*map(printer.text, original), *declarations])
        assert statements(read_model(printed)) == original, printed
