"""Word times for a model that knows none, from the lengths of the words and of their audio."""

import unicodedata
from collections import deque

from ..events import Word

# Lengths are counted in letters. This is how many a voice is taken to say in a second, until it
# has been heard.
_USUAL_PACE = 15.0
# The usual pace counts for as much as this many seconds of the voice's own.
_USUAL_SECONDS = 1.0
# A Chinese, Japanese or Korean character is a syllable, and a pause lasts about as long.
_SYLLABLE = 3
_PAUSES = tuple(",;:.!?…—")
# A word is timed once the segment's audio is this many times as long as its guessed end. So a
# voice may be that much quicker than was guessed, and the last words still have room.
_MARGIN = 1.25


class WordClock:
    """Times one utterance's spoken words, in order and never past the audio that has been made.

    A segment's length is known only at its end, which may be too late for an agent that is
    interrupted. So words are timed by the pace so far, and the last ones fill what is left.
    """

    def __init__(self) -> None:
        # What has been heard, with the seconds as they would be at speed 1.
        self._letters, self._seconds = _USUAL_PACE * _USUAL_SECONDS, _USUAL_SECONDS
        # Of the segment under way.
        self._waiting: deque[tuple[str, int]] = deque()
        self._length = 0
        self._start = self._timed_to = 0.0
        self._speed = 1.0

    def begin(self, spoken: str, start: float, speed: float) -> None:
        self._waiting = deque((word, _length(word)) for word in spoken.split())
        self._length = sum(length for _, length in self._waiting)
        self._start = self._timed_to = start
        self._speed = speed

    def passed(self, now: float) -> tuple[Word, ...]:
        """The words that must have been said, when the segment's audio has reached ``now``."""
        pace = self._speed * self._letters / self._seconds
        sure = self._start + (now - self._start) / _MARGIN
        words = []
        while len(self._waiting) > 1 and self._timed_to + self._waiting[0][1] / pace <= sure:
            words.append(self._next(pace, now))
        return tuple(words)

    def rest(self, end: float) -> tuple[Word, ...]:
        """The words that are left, when the segment's audio has ended."""
        if not self._waiting:
            return ()
        self._letters += self._length
        self._seconds += (end - self._start) * self._speed
        pace = sum(length for _, length in self._waiting) / max(end - self._timed_to, 1e-9)
        return tuple(self._next(pace, end) for _ in range(len(self._waiting)))

    def _next(self, pace: float, limit: float) -> Word:
        text, length = self._waiting.popleft()
        start, self._timed_to = self._timed_to, min(self._timed_to + length / pace, limit)
        return Word(text, start, self._timed_to)


def _length(word: str) -> int:
    """With the space or the pause after it."""
    letters = (letter for letter in word if letter.isalnum())
    said = sum(_SYLLABLE if unicodedata.east_asian_width(each) == "W" else 1 for each in letters)
    return said + 1 + _SYLLABLE * word.endswith(_PAUSES)
