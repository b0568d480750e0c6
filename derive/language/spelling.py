"""Every spelling of a sign, bracket or Greek letter, with the terminal and the one value that it stands for."""

_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho sigma tau upsilon "
    "phi chi psi omega"
)
_SMALL = dict(zip("αβγδεζηθικλμνξοπρστυφχψω", _GREEK_NAMES.split(), strict=True))
GREEK = _SMALL | {letter.upper(): name.capitalize() for letter, name in _SMALL.items()} | {"ς": "sigma"}
GREEK_NAMES = frozenset(GREEK.values())

# Terminal: {value: its other spellings}.
_SPELLINGS = {
    "SIGN": {"+": "", "-": "− – — ‐ ‑", "±": r"\pm \mp ∓"},
    "TIMES": {"*": r"× ∗ \times \ast \star", "·": r"⋅ ∙ • \cdot \cdotp", "/": r"÷ ∕ ⁄ \div", "@": ""},
    "POWER": {"^": "**"},
    "UNDER": {"_": ""},
    "POSTFIX": {"!": "", "'": r"′ ’ .T \prime", "bar": "\u0304 \u0305", "hat": "\u0302"},
    "SEPARATOR": {",": "", ":": r"\colon", ";": "", "given": r"\mid ∣", "binom": r"\choose", "frac": r"\over"},
    "RELATION": {
        "=": r"== := ≔ ≡ \equiv \coloneqq \triangleq",
        "~": r"∼ ˜ \sim",
        "∝": r"\propto",
        "≈": r"≃ \approx \simeq",
        "<": r"\lt",
        ">": r"\gt",
        "≤": r"<= ⩽ ≦ \le \leq \leqslant",
        "≥": r">= ⩾ ≧ \ge \geq \geqslant",
        "≠": r"!= \ne \neq",
        "←": r"\leftarrow \gets",
        "∈": r"\in",
    },
    "OPEN": {"(": "", "[": r"\lbrack", "{": "", r"\{": r"\lbrace", "⟨": r"\langle", "⌊": r"\lfloor", "⌈": r"\lceil"},
    "CLOSE": {")": "", "]": r"\rbrack", "}": "", r"\}": r"\rbrace", "⟩": r"\rangle", "⌋": r"\rfloor", "⌉": r"\rceil"},
    "BAR": {"|": r"\vert \lvert \rvert", "‖": r"∥ \| \Vert \lVert \rVert"},
    "OPERATOR": {
        "∑": r"\sum",
        "∏": r"\prod",
        "∫": r"\int",
        "√": r"\surd",
        "∂": r"\partial",
        "∇": r"\nabla",
    },
    "ACCENT": {"hat": r"\hat \widehat", "bar": r"\bar \overline", "tilde": r"\tilde \widetilde"},
    "UNARY": {"sqrt": r"\sqrt"},
    "BINARY": {"frac": r"\frac \dfrac \tfrac \cfrac \nicefrac", "binom": r"\binom \dbinom \tbinom"},
    "NAME": {
        "inf": r"∞ \infty",
        "ell": r"ℓ \ell",
        "T": r"⊤ \top \intercal",
        "indicator": "𝟙 𝟏 𝕀",
        "...": r"… ⋯ \dots \ldots \cdots",
        **{name: rf"\{name} \var{name} \up{name}" for name in GREEK_NAMES},
    },
}
SIGNS = {
    spelling: (terminal, value)
    for terminal, values in _SPELLINGS.items()
    for value, others in values.items()
    for spelling in (*([] if value.isalpha() and value.isascii() else [value]), *others.split())
}

CLOSERS = dict(zip(_SPELLINGS["OPEN"], _SPELLINGS["CLOSE"], strict=True)) | {
    each: each for each in ("|", "‖", "cases", "matrix")
}
FONTS = [
    "mathbf",
    "mathrm",
    "mathit",
    "mathsf",
    "mathtt",
    "mathcal",
    "mathscr",
    "mathbb",
    "mathbbm",
    "mathds",
    "boldsymbol",
    "bm",
    "pmb",
    "vec",
    "text",
    "textrm",
    "textit",
    "textbf",
    "textsf",
    "texttt",
    "mbox",
    "operatorname",
    "mathop",
    "boxed",
]
LAYOUT = [
    "left",
    "right",
    "middle",
    "big",
    "Big",
    "bigg",
    "Bigg",
    "bigl",
    "Bigl",
    "biggl",
    "Biggl",
    "bigr",
    "Bigr",
    "biggr",
    "Biggr",
    "bigm",
    "Bigm",
    "limits",
    "nolimits",
    "displaystyle",
    "textstyle",
    "scriptstyle",
    "quad",
    "qquad",
    "enspace",
    "thinspace",
    "nonumber",
    "notag",
    "rm",
    "bf",
    "it",
    "cal",
    "allowbreak",
]
