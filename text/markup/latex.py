"""Turns the LaTeX that language models write into the signs that it would show."""

import re
from collections.abc import Iterator

import regex

from ..excerpt import Edit, Excerpt, Marks
from ..lexicon import table, words

_SIGNS = table(
    "times=×, cdot=×, div=÷, pm=±, le=≤, leq=≤, ge=≥, geq=≥, ne=≠, neq=≠, lt=<, gt=>, approx=≈, "
    "sqrt=√, pi=π, infty=∞, degree=°, to=→, rightarrow=→, Rightarrow=→, implies=→, angle=∠, "
    "triangle=△, perp=⊥, parallel=∥, sum=∑, int=∫, in=∈, cup=∪, cap=∩, ldots=..., cdots=..., "
    "dots=..."
)
_LAYOUT = words(
    "text textbf textit textrm mathrm mathbf mathit mathbb mathcal operatorname mbox boxed fbox "
    "left right big Big bigg displaystyle quad qquad frac dfrac tfrac underline"
)
# As in Pandoc, no space lies just within the dollar signs, and no digit follows them.
_FORMULA = regex.compile(
    r"(?<![\\$])\$\$(?P<within>[^$]+)\$\$(?!\$)|\\\((?P<within>.+?)\\\)|\\\[(?P<within>[^\]]*[=\\^][^\]]*)\\\]"
    r"|(?<![\w$\\])\$(?P<within>(?!\s)(?:\\\$|[^$\n])+(?<![\s\\])| [^$\n]*[=\\][^$\n]* )\$(?!\d)"
)
_MAY_HOLD_ANY = re.compile(r"\\|\$(?!\d)")
_WITHIN = regex.compile(r"-|(?<=\d)(?=x)")
_PROSE = regex.compile(r"[\d.,][^\\{]*?(?:\s[A-Za-z]{2,}\b|[-–/(]\Z)")

_strip_commands = Marks(
    r"[\\^{}$]",
    {
        r"\^\{?\\circ\}?": "°",
        r"\\sqrt\[3\]": "∛",
        r"\\(?:overline|vec)(?=\{[A-Za-z])": "",
        r"\\(?:begin|end)\{\w+\*?\}|\\[,;: ]|\\\\(?=\s|$)|^\\[\[\]]$": " ",
        r"(?<=\d)\\[dt]?frac": " ",
        # A command, but not a folder in C:\left\right.
        r"\\(?<!:\S{1,60})(?P<name>[A-Za-z]+)": lambda command: (
            "" if command["name"] in _LAYOUT else _SIGNS.get(command["name"])
        ),
        r"(?<=\\[dt]?frac\{\d+)\}\{(?=\d+\})": "⁄",
        r"\}\{(?<=\\[dt]?frac\{.+)": " ⁄ ",
        r"(?=[{}])(?<=[\^_\d]|\{,|[\^_]\{[^{}]*|\\[A-Za-z].*?).": "",
        # What is left of a formula that goes on in another segment.
        r"^\$\$(?!\$| [a-z]{3})|\$\$?(?=\\|[a-z][(_^])|(?<=[)}])\$\$?(?!\d)|\$\$$(?<=[=\\].+)": "",
    },
)


def _formulas(text: str) -> Iterator[Edit]:
    """Within a formula, a hyphen is a minus sign, and 5x is no "five times"."""
    start = 0
    while formula := _FORMULA.search(text, start):
        if formula[0][0] == "$" and _PROSE.match(formula["within"]):  # "$5 here and 6$ there"
            start = formula.start() + 1
            continue
        first, stop = formula.span("within")
        yield formula.start(), first, ""
        for sign in _WITHIN.finditer(text, first, stop):
            yield *sign.span(), "−" if sign[0] else " "
        yield stop, (start := formula.end()), ""


def strip_latex(excerpt: Excerpt) -> Excerpt:
    if not _MAY_HOLD_ANY.search(excerpt.text):
        return excerpt
    return _strip_commands(excerpt.edit(_formulas(excerpt.text)))
