"""Text that can be edited and still tell where each of its characters was written."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import regex

Match: TypeAlias = regex.Match[str]
# The start and end of some text, and what takes its place.
Edit: TypeAlias = tuple[int, int, str]


class Excerpt(NamedTuple):
    """``text[n]`` stands for ``[starts[n]:ends[n]]`` of the text that was first given."""

    text: str
    starts: Sequence[int]
    ends: Sequence[int]

    @classmethod
    def of(cls, text: str) -> "Excerpt":
        return cls(text, range(len(text)), range(1, len(text) + 1))

    def edit(self, edits: Iterable[Edit]) -> "Excerpt":
        """Make edits that are in order. What is put in stands for all that it replaces."""
        text, done = "", 0
        starts: list[int] = []
        ends: list[int] = []
        for start, end, new in edits:
            last = self.ends[end - 1] if end else 0
            text += self.text[done:start] + new
            starts += [
                *self.starts[done:start],
                *[self.starts[start] if end > start else last] * len(new),
            ]
            ends += [*self.ends[done:start], *[last] * len(new)]
            done = end
        if not done and not text:
            return self
        return Excerpt(
            text + self.text[done:], [*starts, *self.starts[done:]], [*ends, *self.ends[done:]]
        )


class Marks:
    """Patterns that are all sought in one scan, each with what replaces it.

    A replacement is a text, or a function that gives one, or None to leave the match alone. Every
    match begins with ``opening``, which spares the patterns a look at most of the text.
    """

    def __init__(self, opening: str, marks: Mapping[str, str | Callable[[Match], str | None]]):
        choices = "|".join(f"(?P<mark{n}>{pattern})" for n, pattern in enumerate(marks))
        self._opening = re.compile(opening, re.MULTILINE)
        self._pattern = regex.compile(f"(?mV1){choices}")
        self._replacements = {f"mark{n}": new for n, new in enumerate(marks.values())}

    def __call__(self, excerpt: Excerpt) -> Excerpt:
        edits, done = [], 0
        for opening in self._opening.finditer(excerpt.text):
            if opening.start() >= done and (
                mark := self._pattern.match(excerpt.text, opening.start())
            ):
                replacement = self._replacements[mark.lastgroup or ""]
                new = replacement if isinstance(replacement, str) else replacement(mark)
                if new is not None and new != mark[0]:
                    edits.append((mark.start(), done := mark.end(), new))
        return excerpt.edit(edits)
