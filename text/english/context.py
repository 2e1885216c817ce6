"""What the words around a figure show about it. Several classes ask the same questions."""

import re

from ..lexicon import CONNECTIVES, words
from ..tokens import DASHES, SUPERSCRIPTS, Kind, Role, Token
from .units import unit_at

SCALES = words("thousand million billion trillion lakh crore")
ORDINAL_ENDINGS = words("st nd rd th")
DIMENSIONS = words("long wide tall high deep thick x × by")
_NUMBER = re.compile(r"[\d,]*\.?\d+")
_COUNTED = words(
    "people men women children feet times years days hours minutes seconds miles dollars euros "
    "pounds words pages lines points steps calories users items units characters"
)
_NOT_PLURAL = words("is was has as its this his does plus minus equals")
_NOT_NOUN = CONNECTIVES | words(
    "per i you we he she it they has have had will would can could should may did does each left "
    "back off more less still now already ago remains goes went"
)
_DETERMINERS = words("a an another the your our my this each every")
_GREEK = words("alpha beta gamma delta theta lambda mu sigma phi omega")
_REACH = 48  # characters
_ASKS = words("calculate solve simplify evaluate compute")
_OPERATORS = frozenset([*"=+−×÷^*<>≤≥≠≈", "<=", ">="])
_IN_FORMULAS = _OPERATORS | frozenset("-–/⁄·()√π!|")


def is_number(token: Token) -> bool:
    """Whether it is a figure that could be an amount, as 9:30 and 1.2.3 could not."""
    return token.is_figure and bool(_NUMBER.fullmatch(token.text))


def is_plural(token: Token) -> bool:
    """Whether it looks like a plural noun, though "expires" does too."""
    word = token.text
    return bool(token.gap) and (
        word == "people" or (word.islower() and word[-1] == "s" and word not in _NOT_PLURAL)
    )


def is_noun(token: Token) -> bool:
    """Whether it may be one."""
    word = token.right if token.text == "-" and not token.gap else token
    return word.is_word and word.lower not in _NOT_NOUN


def range_end(figure: Token) -> Token:
    """The second figure of "5-10", or else the figure itself."""
    dash = figure.next
    even = bool(dash.gap) == bool(dash.next.gap)
    return dash.next if dash.text in DASHES and even and dash.next.is_figure else figure


def counts(figure: Token) -> bool:
    """Whether what follows shows it to be a quantity."""
    after = range_end(figure).next
    if after.text in _COUNTED or after.text in SCALES:
        return True
    return (
        after.text != "in"
        and not (after.is_letter and after.text.isupper())
        and bool(unit_at(after))
    )


def describes(first: Token, last: Token) -> bool:
    """In "a $5 bill" and "a 5 kg bag" the unit is singular, but not in "a $5 or $10 bill"."""
    while first.prev.role is Role.NUMBER:
        first = first.prev
    return first.prev.lower in _DETERMINERS and is_noun(last.next)


def is_variable(token: Token) -> bool:
    return (token.is_letter and token.left.text not in ("'", "’")) or token.lower in _GREEK


def in_equation(sign: Token) -> bool:
    """Whether it stands among figures and letters that are being calculated with."""
    first = last = sign
    while sign.start - first.start < _REACH and _is_mathematical(first.prev):
        first = first.prev
    while last.start - sign.start < _REACH and _is_mathematical(last.next):
        last = last.next
    if any(token.text in _OPERATORS and token is not sign for token in first.through(last)):
        return True
    before, after = first.prev, last.next
    asked = before.lower in _ASKS or before.lower in ("what's", "what’s")
    asked = asked or (before.lower == "is" and before.prev.lower == "what")
    return (
        asked
        or after.text == "equals"
        or (after.text == "is" and (after.next.is_figure or after.next.text in ("-", "−")))
    )


def _is_mathematical(token: Token) -> bool:
    if token.kind is Kind.SIGN:
        return token.text in _IN_FORMULAS or token.text[-1] in SUPERSCRIPTS
    return token.is_figure or token.is_letter or (token.left.is_figure and len(token.text) == 2)
