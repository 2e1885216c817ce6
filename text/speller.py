"""Chooses each token's class from its context, and joins what is said for the tokens."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import TypeAlias, TypeVar

from .tokens import EDGE, PAUSES, Kind, Role, Token, Undecided, split

# One class of token, such as a date. If the token begins one, it says it and answers True.
Class: TypeAlias = Callable[[Token], bool]
_C = TypeVar("_C", bound=Callable[..., bool])
_ZEROS = str.maketrans("123456789", "000000000")

# Words touch these without a space.
_OPENING = frozenset("([\"'“‘«¿¡-–—/")
_CLOSING = PAUSES | frozenset(")]\"'”’»…-–—/")


def begins(outline: str) -> Callable[[_C], _C]:
    """Offer a class only the tokens whose outline starts so, which spares it most of them.

    An outline is a token's text, a "|" and the character after it, or for a figure the whole token
    after it. Digits are all "0": in "12 kg" the outlines are "00| kg" and "kg|".
    """

    def mark(fits: _C) -> _C:
        vars(fits)["outline"] = re.compile(outline)
        return fits

    return mark


def form(shape: str, said: str, role: Role = Role.OTHER) -> Class:
    """The class of a fixed form, such as "24/7". ``said`` may refer to groups of ``shape``."""
    pattern = re.compile(shape)

    def fits(token: Token) -> bool:
        found = token.match(pattern)
        return found is not None and token.say(found.groups.expand(said), role, found.last)

    return fits


class Speller:
    """Puts one language's figures and signs into words. This one leaves them all to the model.

    A language lists the classes that a token may begin, likeliest to be mistaken first: under its
    text, and then under its kind. The first class that fits says the token, and any
    after it that belong with it. The text itself never changes, so each class sees it as written.
    """

    # What is one figure, whatever it turns out to mean.
    figure = r"\d+(?:[.,:]\d+)*"
    # Between a word that is put in and the one that it touches.
    space = " "

    def __init__(
        self,
        classes: Mapping[Kind | str, Sequence[Class]] | None = None,
        characters: Mapping[str, str] | None = None,
    ) -> None:
        self._classes = classes or {}
        self._characters = characters or {}
        self._candidates = lru_cache(maxsize=8192)(self._select)

    def read(self, tokens: Iterable[Token]) -> Token | None:
        """Say each token that is not to be left as it is written.

        In an unfinished text, stop at the first that rests on what is to come, and return it.
        """
        for token in tokens:
            try:
                for fits in self._classes_for(token) if token.said is None else ():
                    if fits(token):
                        break
            except Undecided:
                return token
        return None

    def leaves(self, token: Token) -> bool:
        """Whether it is a word that begins no class, whatever stands around it."""
        return token.is_word and not self._classes_for(token)

    def _classes_for(self, token: Token) -> tuple[Class, ...]:
        if token.is_figure:
            after = token.source[token.end : max(token.next.end, token.end)]
            outline = f"{token.text}|{after}".translate(_ZEROS)
        else:
            outline = f"{token.text}|{token.source[token.end : token.end + 1]}"
        own = token.text if token.text in self._classes else ""
        return self._candidates(token.kind, own, outline)

    def _select(self, kind: Kind, text: str, outline: str) -> tuple[Class, ...]:
        classes = (*self._classes.get(text, ()), *self._classes.get(kind, ()))
        outline = re.sub(r"\d", "0", outline).replace("\n", " ")
        return (
            *(fits for fits in classes if _takes(fits, outline)),
            *[_punctuation] * (kind is Kind.SIGN),
        )

    def say(self, text: str, lead_in: str = "") -> str:
        """The words for a text, as it would be read after ``lead_in``."""
        tokens = split(f"{lead_in} {text}", self.figure)
        self.read(tokens := [token for token in tokens if token.start > len(lead_in)])
        return self.join(tokens)

    def join(self, tokens: Sequence[Token]) -> str:
        """What is said for tokens that have been read."""
        if len(tokens) == 1:
            return tokens[0].text if tokens[0].said is None else tokens[0].said
        text, spaced, reworded = "", False, False
        for token in tokens:
            said = token.text if token.said is None else token.said
            is_new = token.said is not None and token.kind is not Kind.SETTLED
            spaced, reworded = spaced or bool(token.gap), reworded or is_new
            if not said:
                continue
            if text and not token.clings:
                closes = said[0] in _CLOSING and not (said == '"' and token.right.is_alnum)
                apart = reworded and text[-1] not in _OPENING and not closes
                text += " " if spaced else self.space * apart
            text, spaced, reworded = text + said, False, is_new
        return text

    def spell(self, text: str) -> str:
        """``text`` a character at a time."""
        return " ".join(self._characters.get(c, c.upper()) for c in text if not c.isspace())

    def cardinal(self, value: int) -> str | None:
        """None, here and below, if the language has no words for it."""
        return None

    def ordinal(self, value: int) -> str | None:
        return None

    def date(self, year: str, month: int, day: int) -> str | None:
        """A part that is empty or 0 is left out."""
        return None


def _takes(fits: Class, outline: str) -> bool:
    pattern = getattr(getattr(fits, "func", fits), "outline", None)  # it may be a ``partial``
    return pattern is None or bool(pattern.match(outline))


def _punctuation(sign: Token) -> bool:
    """Layout that no class read is silent, and a pause that lost its word joins the one before."""
    mark, text = sign.text[0], sign.text
    if mark in "_\\{}" or (mark in "*|<>^~#" and len(text) > 2):
        return sign.say("")
    if text + sign.next.text == "()":
        return sign.say("", last=sign.next)
    if mark not in PAUSES or text == "!=":
        return False
    before = sign.prev
    while before.said == "":
        before = before.prev
    alone = sign.right is EDGE
    if before is EDGE and alone and mark not in "!?":
        return sign.say("")
    if mark == "," and (before.said or before.text)[-1:] in PAUSES - {"."}:
        return sign.say("")
    once = text[:3] if mark == "." else mark
    stray = alone and (sign.left is EDGE or before is not sign.left)
    return (stray or once != text) and sign.say(once)
