"""A user's own list of how things are said."""

import copy
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Self

import regex

from ..errors import BadInputError
from .controls.inserts import insert_for
from .controls.scanner import Control, Scanner
from .markup import visible
from .phonetics import plain_ipa, stressed
from .pronunciation_file import read_pronunciations

# A word, or any other single character. Scripts without spaces match character by character.
_TOKEN = regex.compile(
    r"(?V1)(?:[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"
    r"|(?<=\d)[.,](?=\d)|(?<=n)['’](?=t\b))+|\S"
)
_SLASHED = regex.compile(r"(?<!\S)/([^\s/\d][^/\d]*)/(?![^\s,.;!?])")


class _Phonemes(NamedTuple):
    ipa: str


_Spoken = tuple[str | _Phonemes, ...]


class _List(NamedTuple):
    spoken: dict[str, _Spoken]
    # By an entry's first token, how many tokens the entries have.
    lengths: dict[str, set[int]]


class Pronunciations:
    """Whole words or phrases, and the words or phonemes to say in their place.

    An entry with a capital matches that spelling only; one in lower case matches any case. The
    longest entry wins. Look-up time does not grow with the list.
    """

    def __init__(self, mapping: Mapping[str, str]) -> None:
        own = _List({}, {})
        for written, spoken in mapping.items():
            key = _plain(visible(written))
            if not key or not isinstance(spoken, str):
                raise BadInputError(
                    f"the pronunciation of {written!r} must map some text to a string, "
                    'as in {"SQL": "sequel"}'
                )
            own.spoken[key] = _parse(" ".join(visible(spoken).split()), written)
            tokens = _TOKEN.findall(key)
            own.lengths.setdefault(tokens[0].lower(), set()).add(len(tokens))
        self._lists = [own]
        self._notate: Callable[[str], str | None] | None = None

    @classmethod
    def from_file(cls, path: str | Path) -> Self:
        return cls(read_pronunciations(path))

    def over(self, other: Self | None) -> Self:
        """Both lists. Where they have the same words, this one wins."""
        both = copy.copy(self)
        both._lists = self._lists + (other._lists if other else [])
        return both

    def through(self, notate: Callable[[str], str | None]) -> Self:
        """The list in a voice's notation for IPA. Entries that it cannot say are not used."""
        voiced = copy.copy(self)
        voiced._notate = notate
        return voiced

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start, end and pronunciation of each entry in ``text``, from left to right."""
        tokens = list(_TOKEN.finditer(text))
        done = 0
        for index, token in enumerate(tokens):
            if token.start() < done:
                continue
            for length in sorted(self._lengths(token[0]), reverse=True):
                end = tokens[min(index + length, len(tokens)) - 1].end()
                if (spoken := self._say(_plain(text[token.start() : end]))) is not None:
                    yield token.start(), end, spoken
                    done = end
                    break

    def unfinished(self, text: str) -> int | None:
        """Where the first entry starts that more text might complete, if any might."""
        tokens = list(_TOKEN.finditer(text))
        for index, token in enumerate(tokens):
            if index + max(self._lengths(token[0]), default=0) > len(tokens):
                return token.start()
        return None

    def _lengths(self, token: str) -> list[int]:
        first = _plain(token).lower()
        return [length for each in self._lists for length in each.lengths.get(first, ())]

    def _say(self, written: str) -> str | None:
        for each in self._lists:
            if (parts := each.spoken.get(written, each.spoken.get(written.lower()))) is not None:
                said = [
                    part if isinstance(part, str) else self._notate and self._notate(part.ipa)
                    for part in parts
                ]
                if None not in said:
                    return "".join(filter(None, said))
        return None


def _parse(spoken: str, written: str) -> _Spoken:
    """Words, with phonemes between slashes or in any of the forms that text may hold."""
    parts: list[str | _Phonemes] = []
    scanner = Scanner()
    for part in [*scanner.push(spoken), *scanner.flush(last=True)]:
        if not isinstance(part, Control):
            pieces = _SLASHED.split(part)
            parts += [_phonemes(piece) if n % 2 else piece for n, piece in enumerate(pieces)]
        elif part.name != "phoneme":
            parts.append(part.raw)
        elif not part.closes:
            insert, problem = insert_for(part._replace(content=written))
            if problem:
                raise BadInputError(f"the pronunciation of {written!r} is of no use: {problem}")
            parts.append(_phonemes(insert.value))
    return tuple(parts)


def _phonemes(ipa: str) -> _Phonemes:
    return _Phonemes(" ".join(map(stressed, plain_ipa(ipa).split())))


def _plain(text: str) -> str:
    return " ".join(text.replace("’", "'").split())
