"""Text to phoneme ids, by piper-tts's own front end, and which ids each word became."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any, cast

from piper import PiperVoice
from piper.config import PhonemeType, PiperConfig

from ...errors import GenerationError
from ..description import ModelOptions, Prompter, Reference, Voice
from .alignment import align
from .respelling import respell

# Attention is quadratic, so a sentence that normalisation has blown up is encoded in parts.
_MOST_PHONEMES = 500
_WORD_END = ";"


@dataclass(frozen=True, slots=True)
class Prompt:
    number: int  # its place in the utterance, which with the seed chooses its noise
    parts: tuple[tuple[int, ...], ...]  # ids, to be encoded part by part
    words: tuple[tuple[int, int], ...] | None  # each word's span in the joined parts


class PiperPrompter(Prompter[Prompt]):
    def __init__(
        self, config: PiperConfig, voice: Voice | Reference, options: ModelOptions
    ) -> None:
        self._normalize = options.normalize
        self._segments = 0
        # Phonemising needs no ONNX session. piper-tts holds a lock around espeak-ng.
        self._voice = PiperVoice(session=cast(Any, None), config=config)
        self._ids = config.phoneme_id_map
        self._has_words = config.phoneme_type in (PhonemeType.ESPEAK, PhonemeType.TEXT)

    def prompt(self, spoken: str) -> Prompt | None:
        self._segments += 1
        words = spoken.replace("\0", "\N{ZERO WIDTH JOINER}").split()
        if self._normalize and self._voice.config.phoneme_type == PhonemeType.ESPEAK:
            words = respell(words, self._voice.config.espeak_voice)
        phonemes = [p for p in self._phonemes(" ".join(words)) if p in self._ids]
        if not phonemes:
            return None
        pieces = _split(phonemes)
        parts = tuple(tuple(self._voice.phonemes_to_ids(piece)) for piece in pieces)
        if not self._has_words:
            return Prompt(self._segments, parts, None)
        # A part is a start mark, its phonemes and an end mark, with padding after all but the last.
        pad, starts, stops, offset = len(self._ids["_"]), [], [], 0
        for piece, part in zip(pieces, parts, strict=True):
            lengths = (len(self._ids[phoneme]) + pad for phoneme in piece)
            edges = list(accumulate(lengths, initial=offset + len(self._ids["^"]) + pad))
            starts += edges[:-1]
            stops += edges[1:]
            offset += len(part)
        starts.append(stops[-1])
        spans = align(phonemes, self._each_alone(words))
        in_ids = tuple((starts[a], stops[b - 1] if b > a else starts[a]) for a, b in spans)
        return Prompt(self._segments, parts, in_ids)

    def _phonemes(self, text: str) -> list[str]:
        try:
            sentences = self._voice.phonemize(text)
        except ImportError as error:
            raise GenerationError(
                f"this voice's phonemiser needs the package {error.name}: install it"
            ) from error
        return [p for sentence in sentences if sentence for p in (" ", *sentence)][1:]

    def _each_alone(self, words: list[str]) -> list[str]:
        """Each word's phonemes out of context. One call with a clause a word usually gives all."""
        bare = [word.strip(" .,;:!?\"'()…") for word in words]
        joined = "".join(self._phonemes(f"{_WORD_END} ".join(bare))).split(_WORD_END)
        return joined if len(joined) == len(words) else ["".join(self._phonemes(w)) for w in bare]


def _split(phonemes: list[str]) -> list[list[str]]:
    pieces, start = [], 0
    while start < len(phonemes):
        stop = start + _MOST_PHONEMES
        if stop < len(phonemes):
            stop = next((n for n in range(stop, start, -1) if phonemes[n - 1] == " "), stop)
        pieces.append(phonemes[start:stop])
        start = stop
    return pieces
