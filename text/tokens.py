"""Splits a text, once, into typed tokens that know their place and their neighbours."""

import re
from collections.abc import Collection, Iterator
from enum import Enum, IntEnum, auto
from functools import cache
from typing import Literal, NamedTuple

import regex

# Words that are already settled, such as a user's pronunciations, are one of these meanwhile.
STAND_INS = "\U000f0000-\U0010ffff"
SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
DASHES = frozenset("-–—")
PAUSES = frozenset(".,;:!?")

# In scripts without spaces each character is a word, so that a counter can be read by itself.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_LETTERS = rf"[[\p{{L}}\p{{M}}\u200c\u200d]--{_UNSPACED}--[πºªₐ-ₜⁿ]]+"
_PLAIN_WORD = r"[A-Za-z]++(?=[ ,.])"  # most are, and this is much quicker to match
_WORD = rf"{_PLAIN_WORD}|{_LETTERS}(?:['’]{_LETTERS})*|{_UNSPACED}|[Ⅰ-ⅿ]+"
_SIGN = (
    rf"\+/-|[<>!]=|-+>|=>|[{SUPERSCRIPTS}]+[⁺⁻]|⁻?[{SUPERSCRIPTS}]+|[₀-₉]+"
    r"|(?P<repeated>[-.!?*#=+<>~^|_§&•\\])(?P=repeated)+|\S"
)
_TO_THE_END = re.compile(rf"[^\w,;:?!{STAND_INS}]*\Z")


class Kind(IntEnum):
    """What a token is made of."""

    FIGURE = auto()
    WORD = auto()
    SETTLED = auto()  # a stand-in
    INSERT = auto()  # a stand-in for a word of an insert, once the rest has been read
    SIGN = auto()
    EDGE = auto()


class Role(Enum):
    """What a token was read as, for the tokens after it to go by."""

    OTHER = auto()
    NUMBER = auto()
    PART = auto()  # a fraction of the unit that follows, as in "half a"
    MEASURE = auto()  # a unit or an amount of money
    TIME = auto()
    DATE = auto()
    CODE = auto()  # spelled out, to be written down
    PLACE = auto()  # a street or a road


# An enum is slow to give its members, and these are needed for every token.
_FIGURE_KIND, _WORD_KIND, _NO_ROLE = Kind.FIGURE, Kind.WORD, Role.OTHER


class Undecided(Exception):  # noqa: N818
    """The verdict rests on text that has not come yet."""


class Unfinished(str):
    """A text of which more is to come."""

    __slots__ = ()


class TokenMatch(NamedTuple):
    """Tokens that together match a pattern: its groups, and the last of the tokens."""

    groups: re.Match[str]
    last: "Token"


class Token:
    """A figure, a word or a sign.

    ``prev`` and ``next`` are its neighbours, and ``left`` and ``right`` the same if no space parts
    them from it. Where there is none they are ``EDGE``, so a look never needs a check.
    """

    __slots__ = (
        "end", "gap", "is_alnum", "is_figure", "is_word", "kind", "left", "lower", "next", "prev",
        "right", "role", "said", "source", "start", "text",
    )  # fmt: skip

    def __init__(self, kind: Kind, text: str, gap: str, start: int, source: str) -> None:
        self.kind, self.text, self.lower = kind, text, text.lower()
        self.is_word, self.is_figure = kind is _WORD_KIND, kind is _FIGURE_KIND
        self.is_alnum = self.is_word or self.is_figure
        self.gap = gap  # the white space before it
        self.start, self.end, self.source = start, start + len(text), source
        self.said: str | None = None  # None leaves it as it is written
        self.role = _NO_ROLE
        self.prev: Token
        self.next: Token
        self.left: Token
        self.right: Token

    @property
    def is_letter(self) -> bool:
        return self.is_word and len(self.text) == 1

    @property
    def is_whole(self) -> bool:
        """Whether it is digits alone."""
        return self.text.isdecimal()

    @property
    def is_last(self) -> bool:
        """Whether no more than closing marks follow it."""
        return bool(_TO_THE_END.match(self.source, self.end))

    @property
    def opens_line(self) -> bool:
        return self.prev is EDGE or "\n" in self.gap

    @property
    def stands_apart(self) -> bool:
        """Whether it begins something, and is not the rest of "A4" or "AB-12"."""
        left = self.left
        joined = left.said is None and left.text in ("-", "/", ".") and left.left.is_alnum
        return not (joined or left.is_alnum)

    @property
    def clings(self) -> bool:
        """Whether a pause is said for it, which joins the word before whatever parted them."""
        return (self.said or " ")[0] in PAUSES and self.kind is Kind.SIGN

    @property
    def dot(self) -> "Token":
        """The dot that touches its end, or else itself."""
        return self.right if self.right.text == "." else self

    def earlier(self, count: int) -> set[str]:
        """So many tokens before it, in lower case."""
        token = self
        return {(token := token.prev).lower for _ in range(count)}

    def later(self, count: int) -> set[str]:
        """So many tokens after it, in lower case."""
        token = self
        return {(token := token.next).lower for _ in range(count)}

    def near(self, words: frozenset[str], reach: int = 10) -> bool:
        """Whether one of ``words`` is within so many tokens, on either side."""
        return not words.isdisjoint(self.earlier(reach) | self.later(reach))

    def follows(self, phrase: regex.Pattern[str]) -> bool:
        """Whether a ``lead`` comes just before it."""
        return bool(phrase.match(self.source, 0, self.start))

    def precedes(self, phrase: re.Pattern[str]) -> bool:
        if isinstance(self.source, Unfinished):
            found = regex.match(phrase.pattern, self.source, phrase.flags, self.end, partial=True)
            if found and found.partial:
                raise Undecided
        return bool(phrase.match(self.source, self.end))

    def match(self, pattern: re.Pattern[str]) -> TokenMatch | None:
        """The whole tokens, from this one on, that ``pattern`` matches."""
        if not (groups := pattern.match(self.source, self.start)):
            return None
        last, end = self, groups.end()
        while last.end < end and last is not EDGE:
            last = last.next
        return TokenMatch(groups, last) if last.end == end else None

    def through(self, last: "Token") -> Iterator["Token"]:
        token = self
        while token is not EDGE and token.start <= last.start:
            yield token
            token = token.next

    def say(
        self, words: str, role: Role = Role.OTHER, last: "Token | None" = None
    ) -> Literal[True]:
        """Have ``words`` said for it, or for all the tokens through ``last``.

        If spaces part those, the words are shared out among them from the end.
        """
        if last is None or last is self:
            self.said, self.role = words, role
            return True
        heads = []
        for token in self.through(last):
            token.said, token.role = "", role
            if token.gap or token is self:
                heads.append(token)
        for head, share in zip(heads, words.rsplit(" ", len(heads) - 1), strict=False):
            head.said = share
        return True

    def expand(
        self, words: str, role: Role = Role.OTHER, last: "Token | None" = None
    ) -> Literal[True]:
        """``say`` for an abbreviation, whose dot is kept only if it ends the segment too."""
        last = last or self
        return self.say(words, role, last if last.dot.is_last else last.dot)


EDGE = Token(Kind.EDGE, "", "", -1, "")
EDGE.prev = EDGE.next = EDGE.left = EDGE.right = EDGE


def lead(phrase: str) -> regex.Pattern[str]:
    """A pattern for ``Token.follows``: words in any case, and the space after them."""
    return regex.compile(rf"(?ri)\b(?:{phrase})\s*")


def any_of(options: Collection[str]) -> str:
    """A pattern for the longest of ``options``."""
    return f"(?:{'|'.join(map(re.escape, sorted(options, key=len, reverse=True)))})"


@cache
def _lexer(figure: str) -> regex.Pattern[str]:
    return regex.compile(rf"(?V1)(\s*+)(?:({_WORD})|({figure})|([{STAND_INS}])|({_SIGN}))")


def split(text: str, figure: str) -> list[Token]:
    """``figure`` is a pattern for what the language writes as one number."""
    tokens, prev, end = [], EDGE, 0
    for gap, word, number, settled, sign, _ in _lexer(figure).findall(text):
        kind = (
            _WORD_KIND if word else _FIGURE_KIND if number else Kind.SIGN if sign else Kind.SETTLED
        )
        token = Token(kind, word or sign or number or settled, gap, end + len(gap), text)
        token.prev, token.left = prev, EDGE if gap else prev
        token.next = token.right = EDGE
        if prev is not EDGE:
            prev.next, prev.right = token, EDGE if gap else token
        tokens.append(prev := token)
        end = token.end
    return tokens


def release(tokens: list[Token]) -> None:
    """Unlink tokens that are done with, or freeing them would be left to the garbage collector."""
    for token in tokens:
        token.prev = token.left = EDGE
