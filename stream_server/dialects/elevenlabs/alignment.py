"""Word times as the character times that ElevenLabs reports."""

import re
from typing import NamedTuple

from ....session.events import Done, Event, Segment, Word, Words
from ..wire import Fields

_BEFORE_SPACE = re.compile(r"\S*")
_SPACE_WITHIN = re.compile(r"\s+(?=\S)")


class Character(NamedTuple):
    """Milliseconds from the utterance's start."""

    text: str
    start: int
    end: int


class Alignments(NamedTuple):
    """The next characters of the input, and of what is spoken for it."""

    written: list[Character]
    spoken: list[Character]


class Aligner:
    """Gives a time to every character of an utterance, once and in order.

    A word's time is shared evenly among its characters. The first space after a word lasts until
    the next word, and what is not spoken, such as markup, takes no time.
    """

    def __init__(self) -> None:
        self._written = _Speller()
        self._spoken = _Speller()

    @property
    def is_caught_up(self) -> bool:
        """Whether every word so far has its time."""
        return not self._spoken.waiting

    def follow(self, event: Event, sample_rate: int) -> None:
        match event:
            case Segment(text, spoken, start):
                if spoken and (self._spoken.waiting or self._spoken.is_in_word):
                    self._spoken.waiting += " "
                self._finish(_milliseconds(start))
                self._written.waiting, self._spoken.waiting = text, spoken
                if not spoken:
                    self._written.skip(len(text.rstrip()), 0)
            case Words(words, _, said):
                for word in words:
                    self._written.spell(word, word.offset - self._written.offset, word.length)
                for word in said:
                    self._spoken.spell(word, self._spoken.waiting.find(word.text), len(word.text))
                self._written.space_out()
                self._spoken.space_out()
            case Done(samples):
                self._finish(samples * 1000 // sample_rate)

    def end_word(self) -> None:
        """Finish the segment, with a space after it if the input has none."""
        self._finish(0)
        self._written.end_word()
        self._spoken.end_word()

    def take(self) -> Alignments | None:
        taken = Alignments(self._written.spelled, self._spoken.spelled)
        self._written.spelled, self._spoken.spelled = [], []
        return taken if any(taken) else None

    def _finish(self, until: int) -> None:
        """Spell what is left of the segment, whose last space lasts ``until`` that time."""
        self._written.skip(len(self._written.waiting), until)
        self._spoken.skip(len(self._spoken.waiting), until)


class _Speller:
    def __init__(self) -> None:
        # The text that has no times yet, and its place in the whole.
        self.waiting = ""
        self.offset = 0
        self.spelled: list[Character] = []
        self.is_in_word = False
        self._time = 0

    def spell(self, word: Word, at: int, length: int) -> None:
        """Go on to the end of a word, which is ``at`` that index of what is waiting."""
        self.skip(max(at, 0), _milliseconds(word.start))
        self._share(length + min(at, 0), _milliseconds(word.end))

    def skip(self, count: int, until: int) -> None:
        """Pass over characters that are not spoken."""
        clinging = _BEFORE_SPACE.match(self.waiting, 0, count)
        assert clinging
        self._share(clinging.end(), self._time)
        self._share(min(count - clinging.end(), 1), until)
        self._share(count - clinging.end() - 1, self._time)

    def space_out(self) -> None:
        """Clients know a word by the space after it. The segment's last is kept for its pause."""
        if space := _SPACE_WITHIN.match(self.waiting):
            self._share(space.end(), self._time)

    def end_word(self) -> None:
        if self.is_in_word:
            self.spelled.append(Character(" ", self._time, self._time))
            self.is_in_word = False

    def _share(self, count: int, end: int) -> None:
        text = self.waiting[: max(count, 0)]
        start, self._time = self._time, max(end, self._time)
        if text:
            edges = [start + (self._time - start) * n // len(text) for n in range(len(text) + 1)]
            self.spelled += map(Character, text, edges, edges[1:])
            self.waiting, self.offset = self.waiting[len(text) :], self.offset + len(text)
            self.is_in_word = not text[-1].isspace()


def in_seconds(spelled: list[Character]) -> Fields:
    """An alignment of the HTTP routes."""
    return {
        "characters": [character.text for character in spelled],
        "character_start_times_seconds": [character.start / 1000 for character in spelled],
        "character_end_times_seconds": [character.end / 1000 for character in spelled],
    }


class SocketTimes:
    """Writes one of a websocket's two series of alignments.

    Times count from the utterance's start if ``absolute``. Otherwise they count from the end of
    the previous alignment, which is how Pipecat adds them up.
    """

    def __init__(self, *, absolute: bool) -> None:
        self._absolute = absolute
        self._origin = 0

    def write(self, spelled: list[Character]) -> Fields:
        origin = self._origin
        if spelled and not self._absolute:
            self._origin = spelled[-1].end
        return {
            "chars": [character.text for character in spelled],
            "charStartTimesMs": [character.start - origin for character in spelled],
            "charDurationsMs": [character.end - character.start for character in spelled],
        }


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
