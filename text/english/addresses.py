"""Addresses on the web, email addresses, and the names of files."""

import re

from ..lexicon import DOMAINS, EXTENSIONS, OPENERS, words
from ..speller import begins
from ..tokens import STAND_INS, Kind, Token, any_of
from .numbers import run
from .signs import CHARACTERS

# Two-letter domains that are also words, as in a sentence glued on with no space: "done.it works".
_WORDS = words("it in me us")
_ENDING = any_of((DOMAINS | EXTENSIONS) - _WORDS)
_LABEL = rf"[\w{STAND_INS}-]++"
_TAIL = r"""[^\s<>"“”]*[^\s<>"“”.,;:!?)'’]"""
_ADDRESS = re.compile(
    rf"(?P<scheme>(?i:(?:https?|ftp|wss?|file)://)){_TAIL}|(?i:www\.){_TAIL}|[A-Z]:\\{_TAIL}"
    rf"|(?P<mail>mailto:)?[\w.+&%{STAND_INS}-]++@{_LABEL}(?:\.{_LABEL})+(?:/{_TAIL})?"
    rf"|(?<![\w./-])(?:{_LABEL}[./]){{0,8}}{_LABEL}\.(?:{_ENDING}|COM|NET|ORG)\b(?::\d+)?(?:/{_TAIL}|/)?"
    # A path, but "$5 /month" is a rate.
    r"|(?<![\w./~)%°¢€£$-])(?!(?<=\d )/\w++(?!/))"
    r"(?:~|\.\.?)?/[A-Za-z.][\w.-]*(?:/[\w.-]*\w)*/?(?<!\.)"
    rf"|(?<!\S)\.(?:{_ENDING}|NET)\b"
)
_SPELLED = words("io ai uk us eu ca au de api")


@begins(r"[^\W\d].*\|[-.:@/+&%_0]|0.*\|[-.:@/+&%_\w]|(?:[~/_]|\.\.?)\|\S")
def address(token: Token) -> bool:
    """A person leaves out the scheme and the query."""
    if token.left.is_alnum or not (shape := token.match(_ADDRESS)):
        return False
    written = shape.groups[0]
    start = token.start + len(shape.groups["scheme"] or shape.groups["mail"] or "")
    end = token.start + len(re.split("[?#]", written)[0].rstrip("/"))
    for part in token.through(shape.last):
        if not start <= part.start < end:
            part.say("")
        elif part.is_alnum or (part.kind is Kind.SIGN and part.text[0] in CHARACTERS):
            part.say(" ".join(map(_name, re.findall(r"\d+|[^\W\d_]+|.", part.text))))
    return True


def _name(part: str) -> str:
    if part.isdecimal():
        return run(part)
    if part.lower() == "www":
        return "W W W"
    return CHARACTERS.get(part) or (part.upper() if part in _SPELLED else part)


@begins(r"\.\|[a-z]")
def dot(sign: Token) -> bool:
    """In os.path, but not where a sentence lacks its space and its capital."""
    left, right = sign.left, sign.right
    if left.kind is Kind.SETTLED and right.text in DOMAINS:
        return sign.say("dot")
    named = (
        len(left.text) > 1
        and left.text[-2:].islower()
        and len(right.text) > 1
        and right.text[:2].islower()
    )
    return (
        named and right.text.title() not in OPENERS and right.text not in _WORDS and sign.say("dot")
    )
