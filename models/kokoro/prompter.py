"""Kokoro's text side: a segment's phoneme ids, and which of them each word became."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

from ...text.notation import BEAT, given, with_beats
from ...text.phonetics import phonemes_in
from ...text.unreadable import in_own_script
from ..description import ModelOptions, Prompter, Reference, Voice
from .english import English
from .espeak import Foreign
from .voices import MOST_PHONEMES
from .words import MARKS

_CLAUSE_MARKS, _STOPS = frozenset(",;:—"), frozenset(".!?…")
# Seconds of its own silence that a segment keeps. After a stop, the session adds a pause.
_CLAUSE_TAIL, _STOP_TAIL, _WORD_TAIL = 0.25, 0.1, 0.05
_EDGE = 0


@dataclass(frozen=True, slots=True)
class Prompt:
    number: int  # its place in the utterance, which with the seed chooses its noise
    ids: tuple[int, ...]
    # Where each word's ids start and stop, less its punctuation. If its phonemes were asked for,
    # the places at which they meet stand between the two.
    words: tuple[tuple[int, ...], ...]
    tail: float
    held: tuple[int, ...] = ()  # the places of a code's commas, which the model would hurry over


class KokoroPrompter(Prompter[Prompt]):
    def __init__(
        self, symbols: Mapping[str, int], voice: Voice | Reference, options: ModelOptions
    ) -> None:
        assert isinstance(voice, Voice) and voice.language
        self._language = language = voice.language
        self._front = English(language) if language.startswith("en") else Foreign(language)
        self._symbols = symbols
        # Slow speech has more frames, and those are what take time and memory.
        self._most_phonemes = MOST_PHONEMES * min(options.speed, 1.0)
        self._segments = 0
        self._times_phonemes = options.phonemes
        self._ipa: list[list[str]] = []
        self._latest: tuple[str, list[str]] = ("", [])

    def pronounce(self, word: str) -> str | None:
        sounds = self._front.from_ipa(word)
        return given(sounds) if all(sound in self._symbols for sound in sounds) else None

    def readable(self, word: str) -> str:
        return in_own_script(word, self._language)

    def dictate(self, code: Sequence[str]) -> list[str]:
        return list(map(with_beats, super().dictate(code)))

    def succeed(self, earlier: Self) -> None:
        self._segments = earlier._segments

    def fits(self, spoken: str) -> bool:
        return len(" ".join(filter(None, self._read(spoken)))) <= self._most_phonemes

    def prompt(self, spoken: str) -> Prompt | None:
        self._segments += 1
        text, words, held, self._ipa = "", [], [], []
        for written, word in zip(spoken.split(), self._read(spoken), strict=True):
            text += " " * bool(text and word)
            sounds = word.strip(MARKS)
            first = 1 + len(text) + word.find(sounds)
            phonemes = phonemes_in(self._front.as_heard(sounds)) if self._times_phonemes else []
            self._ipa.append([each.ipa for each in phonemes])
            words.append(
                (first, *(first + each.first for each in phonemes[1:]), first + len(sounds))
            )
            if BEAT in written:
                held += [1 + len(text) + n for n, symbol in enumerate(word) if symbol in ",;"]
            text += word
        if not (spoken_part := text.rstrip(MARKS + " ")):
            return None
        ids = (_EDGE, *(self._symbols[symbol] for symbol in text), _EDGE)
        tail = _tail(text[len(spoken_part) :])
        return Prompt(self._segments, ids, tuple(words), tail, tuple(held))

    def phonemes(self) -> Sequence[Sequence[str]] | None:
        return self._ipa if self._times_phonemes else None

    def _read(self, spoken: str) -> list[str]:
        """For each word, with its punctuation. ``prompt`` follows ``fits``, so one text is kept."""
        if spoken != self._latest[0]:
            cut = [word.replace(BEAT, " ").split() for word in spoken.split()]
            parts = iter(self._front.read([part for own in cut for part in own]))
            words = [" ".join(islice(parts, len(own))) for own in cut]
            known = ["".join(filter(self._symbols.__contains__, word)) for word in words]
            self._latest = spoken, [" ".join(word.split()) for word in known]
        return self._latest[1]


def _tail(marks: str) -> float:
    if _STOPS.intersection(marks):
        return _STOP_TAIL
    return _CLAUSE_TAIL if _CLAUSE_MARKS.intersection(marks) else _WORD_TAIL
