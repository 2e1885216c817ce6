"""Addresses on the web, email addresses, and the names of files."""

import re

from ..lexicon import DOMAINS, EXTENSIONS, OPENERS
from ..slots import STAND_INS, Match, Rule, Rules
from .numbers import digits, number
from .symbols import SPELLING

# Two-letter domains that are also words, as in a sentence glued on with no space: "done.it works".
_WORDS = ("it", "in", "me", "us")
_ENDINGS = "|".join(sorted((DOMAINS | EXTENSIONS).difference(_WORDS)))
_LABEL = rf"[\w{STAND_INS}-]++"
_TAIL = r"""[^\s<>"“”]*[^\s<>"“”.,;:!?)'’]"""
_SPELLED = frozenset(["io", "ai", "uk", "us", "eu", "ca", "au", "de", "api"])


def _part(match: Match) -> str:
    part = match[0]
    if part.isdecimal():
        return f" {number(part) if len(part) < 3 else digits(part)} "
    if part.lower() == "www":
        return "W W W"
    if part in SPELLING:
        return f" {SPELLING[part]} "
    return part.upper() if part in _SPELLED else part


def _address(match: Match) -> str:
    """A person leaves out the scheme and the query."""
    address = re.sub(r"(?i)^(?:[a-z]+://|mailto:)|[?#].*", "", match[0]).rstrip("/")
    return re.sub(r"\d+|[^\W\d_]+|.", _part, address).strip()


def _dot(match: Match) -> str | None:
    """In os.path, but not where a sentence lacks its space and its capital."""
    return None if match[1].title() in OPENERS or match[1] in _WORDS else " dot "


read_addresses = Rules(
    r"\S[.@][^\s.]|[:/]/|[\s~.]/\w|^/|:\\|\s\.[A-Za-z]",
    Rule(rf"(?i)\b(?:(?:https?|ftp|wss?|file)://|www\.){_TAIL}", _address),
    Rule(
        rf"(?<![\w.+&%-])(?:mailto:)?[\w.+&%{STAND_INS}-]++@{_LABEL}(?:\.{_LABEL})+(?:/{_TAIL})?",
        _address,
    ),
    Rule(
        # "$5 /month" is a rate.
        rf"(?<![\w./~-])(?!(?<=\d\s)/\w++(?!/))(?:~|\.\.?)?/[A-Za-z.][\w.-]*(?:/[\w.-]*\w)*/?(?<!\.)"
        rf"|\b[A-Z]:\\{_TAIL}",
        _address,
    ),
    Rule(
        rf"(?<![\w./-])(?:{_LABEL}[./]){{0,8}}{_LABEL}\.(?:{_ENDINGS}|COM|NET|ORG)\b"
        rf"(?::\d+)?(?:/{_TAIL}|/)?",
        _address,
    ),
    Rule(rf"(?<!\S)\.(?:{_ENDINGS}|NET)\b", _address),
    Rule(r"(?<=[a-z]{2})\.(?=([a-z]{2,}+))", _dot),
)
