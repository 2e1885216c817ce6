"""The words that a model has been given of a segment whose text is still arriving."""

from typing import NamedTuple

import regex

# A combining mark alone is no word, and many an emoji ends in one.
_TO_LAST_WORD = regex.compile(r"(?rs).*[\p{L}\p{N}]\p{M}*")


class Begun(NamedTuple):
    """They cannot be taken back. ``end`` is where they stop in the passage's text."""

    spoken: str = ""
    end: int = 0

    def opens(self, spoken: str) -> bool:
        """Whether a reading begins with just these words."""
        rest = spoken.removeprefix(self.spoken)
        return not self.spoken or (spoken.startswith(self.spoken) and not rest[:1].isalnum())

    def grown(self, spoken: str, end: int) -> "Begun | None":
        """With the words that are now settled, if there are more. The marks after them wait."""
        words = _TO_LAST_WORD.search(spoken)
        is_more = words and words[0] != self.spoken and self.opens(words[0])
        return Begun(words[0], end) if words and is_more else None
