"""Word times as the character times that ElevenLabs reports."""

from collections.abc import Iterable
from typing import NamedTuple

from ....session.events import Word
from ..wire import Fields


class Character(NamedTuple):
    """Milliseconds from the utterance's start."""

    text: str
    start: int
    end: int


def characters(words: Iterable[Word]) -> list[Character]:
    """Share each word's time evenly among its letters.

    A space follows every word, the last included: Pipecat ends a word at nothing else.
    """
    spelled: list[Character] = []
    for word in words:
        start, end = round(word.start * 1000), round(word.end * 1000)
        if spelled:
            spelled[-1] = spelled[-1]._replace(end=max(start, spelled[-1].start))
        count = len(word.text)
        edges = [start + (end - start) * n // max(count, 1) for n in range(count + 1)]
        spelled += map(Character, word.text, edges, edges[1:])
        spelled.append(Character(" ", end, end))
    return spelled


def in_seconds(spelled: list[Character]) -> Fields | None:
    """The alignment of the HTTP routes."""
    if not spelled:
        return None
    return {
        "characters": [character.text for character in spelled],
        "character_start_times_seconds": [character.start / 1000 for character in spelled],
        "character_end_times_seconds": [character.end / 1000 for character in spelled],
    }


class Aligner:
    """Gives each audio message of a websocket its alignment.

    Times count from the utterance's start if ``absolute``. Otherwise they count from the end of
    the previous alignment, which is how Pipecat adds them up. A pause is then covered by a space,
    so that a sentence's times also count from the first sample of the message they come with.
    """

    def __init__(self, *, absolute: bool) -> None:
        self._absolute = absolute
        self._waiting: list[Character] = []
        self._covered = 0
        # Estimated words come after their audio, whose time must be left for them.
        self._covers_pauses = False

    def add(self, words: Iterable[Word]) -> None:
        self._waiting += characters(words)
        self._covers_pauses = True

    def late(self, words: Iterable[Word]) -> Fields | None:
        """Return the alignment of words whose audio has been sent."""
        self._waiting += characters(words)
        self._covers_pauses = False
        return self.take(0)

    def take(self, audio_end: int) -> Fields | None:
        """Return the alignment for a message whose audio ends at that millisecond."""
        spelled, self._waiting = self._waiting, []
        if self._absolute:
            return _in_milliseconds(spelled, 0) if spelled else None
        origin = self._covered
        if not spelled:
            if not self._covers_pauses or audio_end <= origin:
                return None
            spelled = [Character(" ", origin, origin)]
        self._covered = max(spelled[-1].end, audio_end, origin)
        spelled[-1] = spelled[-1]._replace(end=self._covered)
        return _in_milliseconds(spelled, origin)


def _in_milliseconds(spelled: list[Character], origin: int) -> Fields:
    return {
        "chars": [character.text for character in spelled],
        "charStartTimesMs": [max(character.start - origin, 0) for character in spelled],
        "charDurationsMs": [max(c.end - max(c.start, origin), 0) for c in spelled],
    }
