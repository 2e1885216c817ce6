"""Joins what is said for a segment's tokens, and traces each spoken word to the written one."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import regex

from .excerpt import Excerpt
from .speller import Speller
from .tokens import Kind, Role, Token

_PUNCTUATION = regex.compile(r"(?V1)[\p{P}--[&%#@*/§]]*")
# These part two words as a space does.
_BREAKS = frozenset(["—", "--", "---", "…", "..."])
_CODE = Role.CODE


class SourceWord(NamedTuple):
    """A word that stands at ``[start:end]`` of the input, said as ``spoken.split()[first:stop]``.

    The words of an insert all stand at its one character.
    """

    text: str
    first: int
    stop: int
    start: int
    end: int


@dataclass(slots=True)
class Trace:
    """Every spoken word belongs to one of ``words``. Punctuation goes with its neighbour."""

    given: str
    excerpt: Excerpt
    spoken: list[str] = field(default_factory=list)
    words: list[SourceWord] = field(default_factory=list)
    spelled: list[tuple[int, int]] = field(default_factory=list)

    def follow(self, tokens: Sequence[Token], speller: Speller, *, breaks: bool) -> None:
        """With ``breaks``, a dash or an ellipsis ends a word though no space follows it."""
        for word in _words(tokens, breaks):
            said = speller.join(word).split()
            if not said:
                continue
            heard = word[0] if word[0].said != "" else next(t for t in word if t.said != "")
            if heard.said and heard.clings and self.spoken:
                self.spoken[-1] += said.pop(0)
            if said:
                self._add(word, said)
        if self.words:
            self.words[-1] = self.words[-1]._replace(stop=len(self.spoken))
        elif self.spoken:  # a list's number, with no item after it
            self.words.append(SourceWord(self.given, 0, len(self.spoken), 0, len(self.given)))

    def _add(self, word: list[Token], said: list[str]) -> None:
        spoken, words = self.spoken, self.words
        begun = len(spoken)
        spoken += said
        first, last = (word[0], word[0]) if len(word) == 1 else self._edges(word)
        start, end = self.excerpt.starts[first.start], self.excerpt.ends[last.end - 1]
        inserted = not first.is_alnum and first.kind is Kind.INSERT
        text = first.text if inserted else self.given[start:end]
        if text and (first.is_alnum or inserted or not _PUNCTUATION.fullmatch("".join(said))):
            words.append(SourceWord(text, words[-1].stop if words else 0, len(spoken), start, end))
        elif text and words:
            words[-1] = words[-1]._replace(stop=len(spoken))
        for token in word:
            if token.role is _CODE:
                runs_on = self.spelled and self.spelled[-1][1] == begun
                self.spelled.append((self.spelled.pop()[0] if runs_on else begun, len(spoken)))
                break

    def _edges(self, word: list[Token]) -> tuple[Token, Token]:
        """A word keeps the punctuation that touches it, but not across markup."""
        own = [
            t for t in word if t.is_alnum or t.kind is not Kind.SIGN or (t.said or ".")[0].isalpha()
        ] or word
        if not own[0].is_alnum and (
            insert := next((t for t in own if t.kind is Kind.INSERT), None)
        ):
            return insert, insert
        first, last = own[0], own[-1]
        while first is not word[0] and self._touches_previous(first):
            first = first.prev
        while last is not word[-1] and self._touches_previous(last.next):
            if last.next.text in _BREAKS and last.next.right.text:
                break
            last = last.next
        return first, last

    def _touches_previous(self, token: Token) -> bool:
        return self.excerpt.starts[token.start] == self.excerpt.ends[token.start - 1]


def _words(tokens: Sequence[Token], breaks: bool) -> Iterator[list[Token]]:
    """The tokens of each written word, with the punctuation that clings to it."""
    parts = _BREAKS if breaks else ()
    inserts = {token for token in tokens if not token.is_alnum and token.kind is Kind.INSERT}
    word: list[Token] = []
    for token in tokens:
        doubtful = token.prev.text in parts or token in inserts or token.prev in inserts
        if word and (token.gap or (doubtful and _begins_another(token, word, parts))):
            yield word
            word = []
        word.append(token)
    if word:
        yield word


def _begins_another(token: Token, word: list[Token], parts: Container[str]) -> bool:
    """Whether a word begins here, by a break or an insert, though it touches the one before."""
    if all(earlier.kind is Kind.SIGN for earlier in word):
        return False
    opens = token.said is not None or token.right.is_alnum
    return token.kind is not Kind.SIGN or (token.prev.text in parts and opens)
