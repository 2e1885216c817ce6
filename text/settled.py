"""How much of an unfinished segment will be read the same, whatever text follows.

Markup and pronunciations are judged by what may still open. The speller is simply run, with a
token at the end that raises when a class looks at it.
"""

from typing import NoReturn

import regex

from .pronunciations import Pronunciations
from .speller import Speller
from .tokens import EDGE, Kind, Token, Undecided, release

# Chinese and Japanese have no spaces, so their marks show that a word is over.
_UNSPACED_MARKS = "，、；：。！？"
_WHOLE_WORDS = regex.compile(rf"(?rs).*[\s{_UNSPACED_MARKS}]")
# What these mean rests on whether they are closed, perhaps much later: tags, links, table rows,
# formulas, and stars that may be no emphasis.
_MAY_OPEN = regex.compile(r"[<\[【|\\]|\$(?!\d)|\*\d|[\w.,!?]\*[^*\s]")
_PUNCTUATION = regex.compile(r"(?V1)[\p{P}--[&%#@*/§％／]]+")
# A class's patterns look at the text itself. They reach no further than so many plain words.
_AFTER_FIGURE, _AFTER_OTHER = 2, 1


class _Unwritten(Token):
    def __getattribute__(self, name: str) -> NoReturn:
        raise Undecided


_UNWRITTEN = object.__new__(_Unwritten)


def settled_text(text: str, pronunciations: Pronunciations | None) -> str:
    """The whole words before any markup or listed phrase that may have begun."""
    stop = opened.start() if (opened := _MAY_OPEN.search(text)) else len(text)
    while True:
        text = words[0] if (words := _WHOLE_WORDS.search(text, 0, stop)) else ""
        if not pronunciations or (begun := pronunciations.unfinished(text)) is None:
            return text
        stop = begun


def read_settled(tokens: list[Token], speller: Speller, *, is_guess: bool) -> list[Token]:
    """Read an unfinished text's tokens, and keep those that are settled.

    If the language ``is_guess``, so is whatever another language would say differently.
    """
    tokens[-1].next = _UNWRITTEN
    undecided = speller.read(tokens)
    tokens[-1].next = EDGE
    count = owed = 0
    for number, token in enumerate(tokens, start=1):
        is_reworded = any(map(str.isalnum, token.said or "")) and token.kind is not Kind.SETTLED
        is_mark = not is_reworded and bool(_PUNCTUATION.fullmatch(token.text))
        is_wordless = token.is_figure or (token.kind is Kind.SIGN and not is_mark)
        if token is undecided or (is_guess and (is_reworded or is_wordless)):
            break
        if token.said is None and speller.leaves(token):
            owed = max(owed - 1, 0)
        elif not is_mark:
            owed = max(owed, _AFTER_FIGURE if token.is_figure else _AFTER_OTHER)
        if not owed and _ends_word(token):
            count = number
    release(tokens[count:])
    if count:
        tokens[count - 1].next = tokens[count - 1].right = EDGE
    return tokens[:count]


def _ends_word(token: Token) -> bool:
    """Whether a space or a pause comes next, however the rest is read."""
    after = token.right
    is_pause = after.text in (",", ";", ":") and after.right is EDGE
    return after is EDGE or is_pause or after.text in _UNSPACED_MARKS
