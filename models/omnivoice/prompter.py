"""The text side of an utterance. Canvases are sized beforehand, so it never waits for speech."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ...errors import TooLargeError
from ...text.end_marks import with_end_mark
from ...text.phonetics import to_arpabet
from ...text.unheard import unheard_sentence
from ..description import Prompter, Reference, Voice
from .instruct import traits_asked_for
from .layout import TAGS, Layout
from .length import DEFAULT_PACE, MAX_FRAMES, PASS_TOKENS, estimate_frames, pace_of
from .options import OmniVoiceOptions

# 3 s. The model's authors recommend no shorter reference, and warn that with no reference a clip
# of 1 or 2 s can come out as noise.
SAFE_FRAMES = 75
_BREAKS = (re.compile(r"[.,;:!?]\s+|[。，；：！？、]"), re.compile(r"\s+"))


@dataclass(frozen=True, slots=True, eq=False)
class CanvasPrompt:
    """A canvas holds these tokens, then the reference's codes, then ``frames`` masked frames."""

    tokens: NDArray[np.int32]
    frames: int
    # Its codes become the reference, as the tokens of later canvases take for granted.
    sets_voice: bool
    # It is made only to be the reference, and is never played.
    unheard: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class OmniVoicePrompt:
    """Mostly one canvas. An unheard one may come first, and slow or dense text takes several."""

    canvases: tuple[CanvasPrompt, ...]


class OmniVoicePrompter(Prompter[OmniVoicePrompt]):
    """With no clone, the first canvas is the reference for all the rest."""

    laughter = "[laughter]"

    def __init__(self, layout: Layout, voice: Voice | Reference, options: OmniVoiceOptions) -> None:
        self._layout = layout
        if options.instructions and not options.instruct:
            traits = traits_asked_for(options.instructions, cloned=isinstance(voice, Reference))
            options = options.model_copy(update={"instruct": traits})
        self._options = options
        self._transcript: str | None = None
        self._reference_frames = 0
        # Only a clone sets the pace. The model's own speech is as long as it was told to be,
        # so measuring that would apply ``speed`` twice.
        self._pace = DEFAULT_PACE
        if isinstance(voice, Reference):
            self._transcript = with_end_mark(voice.transcript or "")
            self._reference_frames = len(voice.codes)
            self._pace = pace_of(self._transcript, self._reference_frames)

    def pronounce(self, word: str) -> str | None:
        tag = f"[{to_arpabet(word)}]"
        return tag if TAGS.fullmatch(tag) else None

    def succeed(self, earlier: Self) -> None:
        self._transcript, self._reference_frames = earlier._transcript, earlier._reference_frames

    def prompt(self, spoken: str) -> OmniVoicePrompt:
        return OmniVoicePrompt(tuple(self._canvases(spoken)))

    def _canvases(self, text: str) -> Iterator[CanvasPrompt]:
        frames = estimate_frames(text, self._pace, self._options.speed)
        # One word drawn out by a low speed is still one word.
        brisk = min(frames, estimate_frames(text, self._pace, speed=1))
        if self._transcript is None and brisk < SAFE_FRAMES:
            yield self._unheard(unheard_sentence(self._options.language, text))
        tokens = self._tokens(text)
        # Guidance reads the masked frames a second time.
        if frames > MAX_FRAMES or len(tokens) + self._reference_frames + 2 * frames > PASS_TOKENS:
            for half in _halves(text):
                yield from self._canvases(half)
        elif self._transcript is None:
            self._transcript, self._reference_frames = text, frames
            yield CanvasPrompt(tokens, frames, sets_voice=True)
        else:
            yield CanvasPrompt(tokens, frames, sets_voice=False)

    def _unheard(self, sentence: str) -> CanvasPrompt:
        tokens, frames = self._tokens(sentence), estimate_frames(sentence, self._pace, speed=1)
        self._transcript, self._reference_frames = sentence, frames
        return CanvasPrompt(tokens, frames, sets_voice=True, unheard=True)

    def _tokens(self, text: str) -> NDArray[np.int32]:
        return np.array(self._layout.tokens(text, self._transcript, self._options), np.int32)


def _halves(text: str) -> list[str]:
    """Cut near the middle: at punctuation if there is some, else between words, else anywhere."""
    if len(text) < 2:
        raise TooLargeError(
            "not even one character fits beside this voice's clip and transcript; add the voice "
            "again with a shorter clip and exactly the words spoken in it, or raise speed"
        )
    middle = len(text) // 2
    for pattern in _BREAKS:
        ends = (match.end() for match in pattern.finditer(text))
        if cuts := [end for end in ends if abs(end - middle) < middle * 2 // 3]:
            middle = min(cuts, key=lambda cut: abs(2 * cut - len(text)))
            break
    return [text[:middle], text[middle:]]
