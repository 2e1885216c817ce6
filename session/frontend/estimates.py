"""Word times for a model that knows none, from the words' lengths and the pauses in their audio."""

from collections import deque

import numpy as np

from ...codecs.audio.pcm import Samples
from ...text.duration import USUAL_PACE, ends_in_pause, word_length
from ..events import Word

# The usual pace counts for as much as this many seconds of the voice's own.
_USUAL_SECONDS = 1.0
# A voice may be this many times as quick or slow as was guessed. So a word is not timed until the
# audio is that far past it, or this many seconds, and the last words still have room.
_MARGIN, _LONGEST_LAG = 1.25, 1.5
# Pauses are found in blocks of 10 ms that are 30 dB under the loudest so far. A consonant's
# closure, or a hesitation between two words, is shorter than the last figure.
_BLOCK, _QUIET, _SHORTEST_PAUSE = 0.01, 10 ** (-30 / 10), 0.2


class PauseFinder:
    """Finds the silences between a segment's sounds."""

    def __init__(self, sample_rate: int, start: float) -> None:
        self._size = round(_BLOCK * sample_rate)
        self._start, self._step = start, self._size / sample_rate
        self._partial: Samples = np.empty(0, np.float32)
        self._blocks, self._loudest = 0, 0.0
        # The end of the latest sound.
        self.sounded_to = start

    def push(self, samples: Samples) -> list[tuple[float, float]]:
        """Return the start and end of each pause that these samples end."""
        samples = np.concatenate([self._partial, samples])
        whole, self._partial = np.split(samples, [len(samples) // self._size * self._size])
        pauses = []
        for power in np.square(whole).reshape(-1, self._size).mean(1).tolist():
            now = self._start + self._blocks * self._step
            self._blocks, self._loudest = self._blocks + 1, max(self._loudest, power)
            if power >= _QUIET * self._loudest:
                if now - self.sounded_to >= _SHORTEST_PAUSE:
                    pauses.append((self.sounded_to, now))
                self.sounded_to = now + self._step
        return pauses


class WordClock:
    """Times one utterance's spoken words, in order and never past the audio that has been made.

    A segment's length is known only at its end, which may be too late for an agent that is
    interrupted. So words are timed by the pace so far. A pause that comes about when a punctuation
    mark is due is taken for that mark, which keeps errors from adding up over several sentences.
    The last words before such a pause, or before the end, fill what is left.
    """

    def __init__(self) -> None:
        # What has been heard, with the seconds as they would be at speed 1.
        self._letters, self._seconds = USUAL_PACE * _USUAL_SECONDS, _USUAL_SECONDS
        self.begin("", 0.0, 1.0)

    def begin(self, spoken: str, start: float, speed: float) -> None:
        self._waiting = deque((word, word_length(word)) for word in spoken.split())
        self._speed = speed
        # The latest moment whose place in the text is known, and the letters timed since.
        self._anchor, self._timed = start, 0
        self._timed_to = start

    def hear(self, samples: Samples, pauses: PauseFinder) -> list[Word]:
        """Take the segment's next samples, and return the words that must have been said."""
        if not self._waiting:
            return []
        words = [word for pause in pauses.push(samples) for word in self.pause(*pause)]
        return words + self._passed(pauses.sounded_to)

    def pause(self, start: float, end: float) -> list[Word]:
        """The words that must have been said when a pause has ended."""
        words, count = self._passed(start), self._words_before(start, end)
        return words + self._fill(count, end) if count else words

    def rest(self, end: float) -> list[Word]:
        """The words that are left, when the segment's audio has ended."""
        return self._fill(len(self._waiting), end) if self._waiting else []

    @property
    def _pace(self) -> float:
        return self._speed * self._letters / self._seconds

    def _doubt(self, now: float) -> float:
        """How far the guess may have strayed by ``now``, in seconds."""
        return min((now - self._anchor) * (1 - 1 / _MARGIN), _LONGEST_LAG)

    def _passed(self, now: float) -> list[Word]:
        pace, sure, words = self._pace, now - self._doubt(now), []
        while len(self._waiting) > 1 and self._timed_to + self._waiting[0][1] / pace <= sure:
            words.append(self._next(pace, now))
        return words

    def _words_before(self, start: float, end: float) -> int:
        """Those up to the mark that is due nearest to a pause, or none if no mark is near."""
        pace, due = self._pace, self._timed_to
        nearest, least = 0, self._doubt(end) + _SHORTEST_PAUSE
        for count, (word, length) in enumerate(list(self._waiting)[:-1], 1):
            due += length / pace
            if ends_in_pause(word) and (distance := max(start - due, due - end)) < least:
                nearest, least = count, distance
        return nearest

    def _fill(self, count: int, end: float) -> list[Word]:
        """Fit so many words into the time up to ``end``, and learn the voice's pace from them."""
        length = sum(self._waiting[n][1] for n in range(count))
        pace = length / max(end - self._timed_to, 1e-9)
        words = [self._next(pace, end) for _ in range(count)]
        self._letters += self._timed
        self._seconds += (end - self._anchor) * self._speed
        self._anchor, self._timed = end, 0
        return words

    def _next(self, pace: float, limit: float) -> Word:
        text, length = self._waiting.popleft()
        self._timed += length
        start, self._timed_to = self._timed_to, min(self._timed_to + length / pace, limit)
        return Word(text, start, self._timed_to)
