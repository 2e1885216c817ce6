"""Gives the input's own words the times of the words that were spoken for them."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import pairwise

from ...text.reading import Reading, SourceWord
from ...text.visemes import viseme
from ..events import Phoneme, Word, Words


def timed(
    spoken: str,
    phonemes: Sequence[Sequence[str]] | None,
    frames: Sequence[Sequence[int]],
    seconds: Callable[[int], float],
) -> list[Word]:
    """The spoken words of a model that tells each one's frames."""
    words = []
    for n, (text, edges) in enumerate(zip(spoken.split(), frames, strict=False)):
        times = [seconds(edge) for edge in edges]
        sounds = zip(phonemes[n] if phonemes else (), pairwise(times), strict=False)
        parts = tuple(Phoneme(ipa, start, end, viseme(ipa)) for ipa, (start, end) in sounds)
        words.append(Word(text, times[0], times[-1], phonemes=parts))
    return words


class WrittenWords:
    """One segment's words, each told once all that is said for it has a time."""

    def __init__(self, reading: Reading) -> None:
        self._waiting = deque(reading.words)
        self._count = len(reading.spoken.split())
        self._said: list[Word] = []
        self._told = 0

    def add(self, said: Sequence[Word], *, estimated: bool) -> Words | None:
        """Take the next of the spoken words."""
        self._said += said
        words, first = [], self._told
        while self._waiting and self._waiting[0].stop <= len(self._said):
            self._told = self._waiting[0].stop
            words.append(self._join(self._waiting.popleft()))
        if len(self._said) == self._count:
            self._told = self._count
        spoken = tuple(self._said[first : self._told])
        return Words(tuple(words), estimated, spoken) if spoken else None

    def _join(self, word: SourceWord) -> Word:
        parts = self._said[word.first : word.stop]
        phonemes = tuple(phoneme for part in parts for phoneme in part.phonemes)
        start, end = parts[0].start, parts[-1].end
        return Word(word.text, start, end, word.start, word.end - word.start, phonemes)
