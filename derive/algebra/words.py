"""A canonical form for matrix expressions: a sum of words, each a product of letters with a scalar coefficient.

Square symbols are symmetric. A word never holds a 1×1 product: that is a `Dot` or `Trace` in its coefficient.
Sums over the rows keep only what varies, so XᵀXw, Σ xᵢ(xᵢᵀw) and (Σ xᵢxᵢᵀ)w are all one word.
"""

from collections.abc import Callable, Iterable
from functools import reduce

from sympy import (
    Add,
    Determinant,
    Expr,
    Identity,
    Inverse,
    MatAdd,
    MatMul,
    MatPow,
    MatrixExpr,
    Mul,
    OneMatrix,
    S,
    Trace,
    Transpose,
    ZeroMatrix,
    cancel,
    exp,
    log,
)

from derive.expressions import (
    Across,
    Diagonal,
    Dot,
    Entry,
    Group,
    LogDet,
    MatrixMean,
    MatrixTotal,
    Mean,
    Rows,
    Total,
    varies,
)

Word = tuple[MatrixExpr, ...]
Words = dict[Word, Expr]


def words(matrix: MatrixExpr) -> Words:
    """The expression multiplied out. The empty word is the identity."""
    match matrix:
        case Identity():
            return {(): S.One}
        case ZeroMatrix():
            return {}
        case MatAdd():
            return collect(item for term in matrix.args for item in words(term).items())
        case MatMul():
            scale, factors = matrix.as_coeff_matrices()
            return reduce(_times, map(words, factors), {(): canonical(scale)})
        case Transpose():
            return {transposed(word): scale for word, scale in words(matrix.arg).items()}
        case MatPow() if matrix.exp.is_Integer:
            base = words(matrix.base) if matrix.exp > 0 else _inverse(words(matrix.base), matrix.rows)
            return reduce(_times, [base] * abs(matrix.exp), {(): S.One})
        case MatrixTotal():
            return _summed(words(matrix.term), matrix.size)
        case MatrixMean():
            return _times({(): 1 / matrix.size}, _summed(words(matrix.term), matrix.size))
    return {(matrix,): S.One}


def canonical(scalar: Expr) -> Expr:
    """The same number, with every `Dot`, `Trace` and sum over the rows multiplied out."""
    match scalar:
        case Group():
            return canonical(scalar.args[0])
        case Dot():
            return _traced(_times(words(Transpose(scalar.args[0])), words(scalar.args[1])))
        case Trace():
            return _traced(words(scalar.arg), scalar.arg.rows)
        case LogDet():
            return _log_determinant(words(scalar.args[0]), scalar.args[0].rows)
        case Determinant():
            return exp(canonical(LogDet(scalar.arg)))
        case Total():
            return _traced(_summed({(): canonical(scalar.term)}, scalar.size))
        case Mean():
            return canonical(Total(*scalar.args)) / scalar.size
        case Across():
            return Add(*(_across(term, scalar) for term in _monomials(canonical(scalar.term))))
    if isinstance(scalar, MatrixExpr):
        return assemble(words(scalar), scalar.shape)
    return scalar.func(*map(canonical, scalar.args)) if scalar.args and not scalar.is_symbol else scalar


def assemble(terms: Words, shape: tuple[Expr, Expr]) -> MatrixExpr:
    """Words as an expression again."""
    products = [product(word, shape[0], scale) for word, scale in terms.items()]
    return MatAdd(*products) if len(products) > 1 else products[0] if products else ZeroMatrix(*shape)


def product(word: Word, size: Expr = S.One, scale: Expr = S.One) -> MatrixExpr:
    """One word as an expression; `size` is that of the identity, should the word be empty."""
    factors = (*([] if scale == 1 else [scale]), *(word or [Identity(size)]))
    return MatMul(*factors) if len(factors) > 1 else factors[0]


def collect(terms: Iterable[tuple[Word, Expr]]) -> Words:
    found: Words = {}
    for word, scale in terms:
        found[word] = found.get(word, S.Zero) + scale
    return {word: scale for word, scale in found.items() if scale != 0}


def transposed(word: Word) -> Word:
    return tuple(_transposed_letter(letter) for letter in reversed(word))


def _transposed_letter(letter: MatrixExpr) -> MatrixExpr:
    if isinstance(letter, Transpose):
        return letter.arg
    if letter.rows != letter.cols:
        return Transpose(letter)
    if isinstance(letter, MatrixTotal):
        return next(iter(words(MatrixTotal(Transpose(letter.term), letter.size))))[0]
    if isinstance(letter, Inverse):
        flipped = {transposed(word): scale for word, scale in words(letter.arg).items()}
        return letter if flipped == words(letter.arg) else Inverse(assemble(flipped, letter.shape))
    return letter


def _times(left: Words, right: Words) -> Words:
    return collect(
        (word, a * b * scale) for u, a in left.items() for v, b in right.items() for word, scale in _join(u, v).items()
    )


def _join(left: Word, right: Word) -> Words:
    """Two words as one: inverses cancel, Xᵀ diag(h) Y is a sum over the rows, and a 1×1 product leaves the word."""
    if left and right and (Inverse(right[0]) == left[-1] if right[0].is_square else False):
        return _join(left[:-1], right[1:])
    if left and right and isinstance(right[0], Inverse) and right[0].arg == left[-1]:
        return _join(left[:-1], right[1:])
    word, start = left + right, None
    for place, letter in enumerate(word):
        if isinstance(letter, Transpose) and isinstance(letter.arg, Rows):
            start = place
        elif isinstance(letter, Rows) and start is not None:
            return _times(
                _times({word[:start]: S.One}, _contracted(word[start : place + 1])), {word[place + 1 :]: S.One}
            )
        elif not isinstance(letter, Diagonal):
            start = None
    return _without_numbers(word)


def _contracted(word: Word) -> Words:
    """Uᵀ diag(h) V = Σ hᵢ uᵢ vᵢᵀ."""
    first, last = word[0].arg.term, word[-1].term
    term = Mul(*(letter.term for letter in word[1:-1])) * first * (last.T if last.is_Matrix else last)
    return _summed(words(term) if term.is_Matrix else {(): canonical(term)}, word[-1].size)


def _without_numbers(word: Word) -> Words:
    for end, letter in enumerate(word):
        starts = [place for place in range(end) if word[place].rows == 1]
        if letter.cols == 1 and starts:
            number = min(word[starts[-1] : end + 1], transposed(word[starts[-1] : end + 1]), key=_order)
            rest = _times({word[: starts[-1]]: S.One}, {word[end + 1 :]: S.One})
            return _times({(): Dot(_transposed_letter(number[0]), product(number[1:]))}, rest)
    return {word: S.One}


def _order(word: Word) -> tuple[object, ...]:
    return len(word), *(str(letter) for letter in word)


def _traced(terms: Words, size: Expr = S.One) -> Expr:
    return Add(*(scale * _trace(word, size) for word, scale in terms.items()))


def _trace(word: Word, size: Expr) -> Expr:
    """A trace is unchanged by rotating or transposing its word."""
    if not word:
        return size
    for cut in range(1, len(word)):
        turned = _join(word[cut:], word[:cut])
        if turned != {word[cut:] + word[:cut]: 1}:
            return _traced(turned, word[cut].rows)
    turns = [form[cut:] + form[:cut] for form in (word, transposed(word)) for cut in range(len(word))]
    return Trace(product(min(turns, key=_order)))


def leading(terms: Words) -> Word:
    """The word of a sum that its inverse is scaled by: the last of those that hold no vector."""
    return max(terms, key=lambda word: (all(letter.is_square for letter in word), _order(word)))


def _monic(terms: Words, size: Expr) -> tuple[Expr, MatrixExpr]:
    scale = terms[leading(terms)]
    scaled = {word: cancel(terms[word] / scale) for word in sorted(terms, key=_order)}
    return scale, assemble(scaled, (size, size))


def _inverse(terms: Words, size: Expr) -> Words:
    terms = {word: scale for word, scale in terms.items() if cancel(scale) != 0}
    if not terms:
        return {(Inverse(ZeroMatrix(size, size)),): S.One}
    (word, scale), *others = sorted(terms.items(), key=lambda item: _order(item[0]), reverse=True)
    if not others and all(letter.is_square for letter in word):
        return reduce(_times, map(_inverse_letter, reversed(word)), {(): 1 / scale})
    if len(others) == 1 and all(len(each) == 1 and isinstance(each[0], Inverse) for each in terms):
        # (A⁻¹ + B⁻¹)⁻¹ = A(A + B)⁻¹B
        first, second = (_inverse({each: factor}, size) for each, factor in ((word, scale), *others))
        return _times(_times(first, _inverse(collect([*first.items(), *second.items()]), size)), second)
    if len(others) == 1 and not others[0][0] and isinstance(word[0], Rows) and word[1:] == transposed(word[:1]):
        # (XXᵀ + λI)⁻¹ = (I − X(XᵀX + λI)⁻¹Xᵀ)/λ
        rows, ridge = word[0], others[0][1] / scale
        inner = Inverse(rows.T * rows + ridge * Identity(rows.cols))
        return words(MatAdd(Identity(size), MatMul(-1, rows, inner, rows.T)) / others[0][1])
    scale, monic = _monic(terms, size)
    return {(Inverse(monic),): 1 / scale}


def _inverse_letter(letter: MatrixExpr) -> Words:
    if isinstance(letter, Inverse):
        return words(letter.arg)
    return {(Diagonal(1 / letter.term, letter.size) if isinstance(letter, Diagonal) else Inverse(letter),): S.One}


def _log_determinant(terms: Words, size: Expr) -> Expr:
    if not terms:
        return S.NegativeInfinity
    scale, monic = _monic(terms, size)
    (word, *others) = terms
    if others or not all(letter.is_square for letter in word):
        return size * log(scale) + LogDet(monic)
    parts = (-canonical(LogDet(letter.arg)) if isinstance(letter, Inverse) else LogDet(letter) for letter in word)
    return size * log(scale) + Add(*parts)


def _monomials(scalar: Expr) -> tuple[Expr, ...]:
    return Add.make_args(scalar.expand(power_exp=False, power_base=False, log=False, deep=True))


def _split(monomial: Expr, moves: Callable[[Expr], bool]) -> tuple[Expr, list[Expr]]:
    """The factors that stay put, and the others with whole powers written out."""
    fixed, moving = S.One, []
    for factor in Mul.make_args(monomial):
        base, power = factor.as_base_exp()
        if not moves(factor):
            fixed *= factor
        else:
            moving += [base] * power if power.is_Integer and power > 0 else [factor]
    return fixed, moving


def _summed(terms: Words, size: Expr) -> Words:
    return collect(
        item
        for word, scale in terms.items()
        for monomial in _monomials(scale)
        for item in _summed_monomial(word, monomial, size).items()
    )


def _summed_monomial(word: Word, monomial: Expr, size: Expr) -> Words:
    """Σᵢ of one term. Each product xᵢᵀv is chained on to the word, so that v can be taken outside the sum."""
    fixed, factors = _split(monomial, varies)
    moving, is_number = S.One, not word and any(isinstance(factor, Dot) for factor in factors)
    for factor in factors:
        chained = _chain(word, factor, is_number) if isinstance(factor, Dot) else None
        word, moving = (word, moving * factor) if chained is None else (chained, moving)
    places = [place for place, letter in enumerate(word) if varies(letter)]
    if not places:
        return {word: fixed * (size if moving == 1 else Total(moving, size))}
    if is_number and places == [0, len(word) - 1] and word[-1].cols == 1:
        word, places = (*word[1:], word[0]), [len(word) - 2, len(word) - 1]
    span = word[places[0] : places[-1] + 1]
    if len(span) == 1 and isinstance(span[0], Transpose):
        letter = Transpose(MatrixTotal(product((span[0].arg,), scale=moving), size))
    else:
        letter = MatrixTotal(product(span, scale=moving), size)
    summed = _times(_times({word[: places[0]]: fixed}, {(letter,): S.One}), {word[places[-1] + 1 :]: S.One})
    return {(): _traced(summed)} if is_number else summed


def _chain(word: Word, dot: Dot, is_number: bool) -> Word | None:
    """The word with the number `dot` written into it, beside the word's own row vector."""
    (right,) = words(dot.args[1])
    number = (Transpose(dot.args[0]), *right)
    starting = number if varies(number[0]) else transposed(number)
    if not varies(starting[0]) or (word and varies(starting[-1])):
        return None
    if not word:
        return transposed(starting) if is_number else None
    if sum(map(varies, word)) == 1 and varies(word[-1]) and word[-1].cols == 1:
        return word + starting
    if sum(map(varies, word)) == 1 and varies(word[0]) and word[0].rows == 1:
        return transposed(starting) + word
    return None


def _across(monomial: Expr, whole: Across) -> Expr:
    """Σⱼ uⱼvⱼ = uᵀv, and Σⱼ uⱼ = 1ᵀu."""
    fixed, factors = _split(monomial, lambda factor: whole.index in factor.free_symbols)
    if not factors:
        return fixed * whole.length
    if len(factors) > 2 or not all(isinstance(each, Entry) and each.index == whole.index for each in factors):
        return fixed * Across(Mul(*factors), whole.index, whole.length)
    vectors = [*(entry.array for entry in factors), OneMatrix(whole.length, 1)]
    return fixed * canonical(Dot(*vectors[:2]))
