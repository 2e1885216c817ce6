"""Piper's text side: a segment's phoneme ids, and which of them each word became."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Self

from ...text.alignment import align
from ...text.notation import BEAT, GIVEN, given, parts_of, settle_english, with_beats
from ...text.phonemizer.client import transcribe
from ...text.phonetics import phonemes_in, starts_with_vowel, with_s
from ...text.unreadable import in_own_script
from ..description import ModelOptions, Prompter, Reference, Voice
from .config import END, PAD, START, VoiceConfig
from .letters import letters, spell_numbers
from .respelling import respell

# Attention is quadratic, so a sentence that normalisation has blown up is encoded in parts.
_MOST_PHONEMES = 500
# Word times hold back the first audio until every part is encoded, so past this there are none.
_MOST_TIMED_PARTS = 4
_PRONOUNCED = re.compile(rf"{GIVEN.pattern}(['’]s\b)?")
# espeak-ng's English has no such letters.
_AS_ENGLISH = str.maketrans({"r": "ɹ", "ɝ": "ɜː", "ɫ": "l"})


@dataclass(frozen=True, slots=True)
class Prompt:
    number: int  # its place in the utterance, which with the seed chooses its noise
    parts: tuple[tuple[int, ...], ...]  # ids, to be encoded part by part
    # Where each word starts and stops in the joined parts. If its phonemes were asked for, the
    # places at which they meet stand between the two.
    words: tuple[tuple[int, ...], ...] | None


class PiperPrompter(Prompter[Prompt]):
    def __init__(
        self, config: VoiceConfig, voice: Voice | Reference, options: ModelOptions
    ) -> None:
        self._config = config
        self._normalize = options.normalize
        self._segments = 0
        self._times_phonemes = options.phonemes and config.phoneme_type == "espeak"
        self._ipa: list[list[str]] | None = None

    def pronounce(self, word: str) -> str | None:
        config = self._config
        if config.espeak_voice.startswith("en"):
            word = word.translate(_AS_ENGLISH)
        known = all(p in config.phoneme_id_map for p in self._as_trained(list(word)))
        return given(word) if config.phoneme_type == "espeak" and known else None

    def readable(self, word: str) -> str:
        config = self._config
        if config.phoneme_type != "text":
            return in_own_script(word, config.language)
        own = [letter for letter in word if letter.isalpha()]
        return word if not own or letters("".join(own), config.phoneme_id_map) else ""

    def dictate(self, code: Sequence[str]) -> list[str]:
        return list(map(with_beats, super().dictate(code)))

    def succeed(self, earlier: Self) -> None:
        self._segments = earlier._segments

    def prompt(self, spoken: str) -> Prompt | None:
        self._segments += 1
        self._ipa = None
        ids = self._config.phoneme_id_map
        heard, alone = self._transcribe([word.replace(BEAT, " ") for word in spoken.split()])
        phonemes = [p for p in self._as_trained(heard) if p in ids]
        if not phonemes:
            return None
        parts: list[tuple[int, ...]] = []
        # Where each phoneme's ids start and stop in the joined parts.
        starts: list[int] = []
        stops: list[int] = []
        offset = 0
        for piece in _split(phonemes):
            padded = [ids[p] + ids[PAD] * self._is_padded(p) for p in (START, *piece)]
            edges = [offset + edge for edge in accumulate(map(len, padded))]
            starts += edges[:-1]
            stops += edges[1:]
            parts.append((*(n for group in padded for n in group), *ids[END]))
            offset += len(parts[-1])
        if alone is None or len(parts) > _MOST_TIMED_PARTS:
            return Prompt(self._segments, tuple(parts), None)
        starts.append(stops[-1])
        words, ipa = [], []
        for a, b in align(phonemes, alone):
            own = phonemes_in(phonemes[a:b]) if self._times_phonemes else []
            cuts = (starts[a + each.first] for each in own[1:])
            words.append((starts[a], *cuts, stops[b - 1] if b > a else starts[a]))
            ipa.append([each.ipa for each in own])
        self._ipa = ipa if self._times_phonemes else None
        return Prompt(self._segments, tuple(parts), tuple(words))

    def phonemes(self) -> Sequence[Sequence[str]] | None:
        return self._ipa

    def _transcribe(self, words: list[str]) -> tuple[list[str], list[str] | None]:
        """The phonemes, and those of each word alone if the phonemiser keeps words apart."""
        config = self._config
        kind, voice = config.phoneme_type, config.espeak_voice
        if kind == "espeak":
            words = respell(words, voice) if self._normalize else words
            if self._normalize and words and voice.startswith("en"):
                british = not voice.startswith("en-us")
                words = settle_english("\t".join(words), british, self.pronounce).split("\t")
            return _from_espeak(words, voice)
        if self._normalize and not config.reads_digits:
            words = spell_numbers(words, config.language)
        if kind == "text":
            alone = [letters(word, config.phoneme_id_map) for word in words]
            return list(" ".join(filter(None, alone))), alone
        return transcribe(kind, voice, words, each_alone=False).phonemes, None

    def _as_trained(self, phonemes: list[str]) -> list[str]:
        config = self._config
        if config.phoneme_map:
            phonemes = [new for old in phonemes for new in config.phoneme_map.get(old, (old,))]
        if config.vowel_clusters and config.phoneme_type == "espeak":
            clusters = sorted(map("".join, config.vowel_clusters), key=len, reverse=True)
            return re.findall("|".join([*map(re.escape, clusters), "."]), "".join(phonemes))
        return phonemes

    def _is_padded(self, phoneme: str) -> bool:
        """Pinyin voices have padding only after a syllable's tone or a pause."""
        return self._config.phoneme_type != "pinyin" or not (phoneme.isalpha() or phoneme == START)


def _from_espeak(words: list[str], voice: str) -> tuple[list[str], list[str]]:
    """The sentence's phonemes, with those that were given in their places, and each word's."""
    cut = [parts_of(word) for word in words]
    parts = [part for own in cut for part in own]
    asked = [_PRONOUNCED.sub(_understudy, part) for part in parts]
    heard, alone = transcribe(
        "arabic" if voice == "ar" else "espeak", voice, asked, each_alone=True
    )
    if asked == parts:
        return heard, alone
    for n, span in reversed(list(enumerate(align(heard, alone)))):
        if ipa := _PRONOUNCED.search(parts[n]):
            alone[n] = with_s(ipa[1]) if ipa[2] else ipa[1]
            heard[slice(*span)] = alone[n]
    edges = accumulate(map(len, cut), initial=0)
    return heard, [" ".join(alone[first:stop]) for first, stop in pairwise(edges)]


def _understudy(pronounced: re.Match[str]) -> str:
    """A name to read in its place. Cut off from their noun, "the" and "a" would be stressed."""
    return "Otto" if starts_with_vowel(pronounced[1]) else "Bruno"


def _split(phonemes: list[str]) -> list[list[str]]:
    pieces, start = [], 0
    while start < len(phonemes):
        stop = start + _MOST_PHONEMES
        if stop < len(phonemes):
            stop = next((n for n in range(stop, start, -1) if phonemes[n - 1] == " "), stop)
        pieces.append(phonemes[start:stop])
        start = stop
    return pieces
