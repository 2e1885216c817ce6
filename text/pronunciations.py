"""A user's own list of how things are said."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self

import regex

from ..errors import BadInputError
from .markup import visible
from .pronunciation_file import read_pronunciations

# A word, or any other single character. Scripts without spaces match character by character.
_TOKEN = regex.compile(
    r"(?V1)(?:[[\p{L}\p{M}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"
    r"|(?<=\d)[.,](?=\d)|(?<=n)['’](?=t\b))+|\S"
)


class Pronunciations:
    """Whole words or phrases, and what to say in their place.

    An entry with a capital matches that spelling only; one in lower case matches any case. The
    longest entry wins. Look-up time does not grow with the list.
    """

    def __init__(self, mapping: Mapping[str, str]) -> None:
        self._spoken: dict[str, str] = {}
        lengths: dict[str, set[int]] = {}
        for written, spoken in mapping.items():
            key = _plain(visible(written))
            if not key or not isinstance(spoken, str):
                raise BadInputError(
                    f"the pronunciation of {written!r} must map some text to a string, "
                    'as in {"SQL": "sequel"}'
                )
            self._spoken[key] = " ".join(visible(spoken).split())
            tokens = _TOKEN.findall(key)
            lengths.setdefault(tokens[0].lower(), set()).add(len(tokens))
        self._lengths = {first: sorted(found, reverse=True) for first, found in lengths.items()}

    @classmethod
    def from_file(cls, path: str | Path) -> Self:
        return cls(read_pronunciations(path))

    def find(self, text: str) -> Iterator[tuple[int, int, str]]:
        """The start, end and pronunciation of each entry in ``text``, from left to right."""
        tokens = list(_TOKEN.finditer(text))
        done = 0
        for index, token in enumerate(tokens):
            if token.start() < done:
                continue
            for length in self._lengths.get(_plain(token[0]).lower(), ()):
                end = tokens[min(index + length, len(tokens)) - 1].end()
                written = _plain(text[token.start() : end])
                spoken = self._spoken.get(written, self._spoken.get(written.lower()))
                if spoken is not None:
                    yield token.start(), end, spoken
                    done = end
                    break


def _plain(text: str) -> str:
    return " ".join(text.replace("’", "'").split())
