"""One segment's generation: its prompt, its noise, and the rule that stops it."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ...errors import GenerationError
from ...runtime.networks.layers import Floats
from ...runtime.transformer.request import Request
from ..retries import RetriedGeneration
from .codec import FadeIn
from .presets import Preset
from .prompter import PocketPrompt

# Before speech starts, some voices' logit passes the threshold, and a word would be lost.
_FRAMES_BEFORE_END = 6


class Sign(IntEnum):
    ENDS = 1
    FAILED = 2


class Prefix(NamedTuple):
    """A voice, as what every prompt in it begins with."""

    key: bytes
    length: int
    # A saved cache, or a clip's latents, which come after the marker if the model has one.
    source: Preset | Floats


class PocketGeneration(RetriedGeneration, Request):
    """The prompt is the voice, the text and a learned first latent."""

    def __init__(self, voice: Prefix, prompt: PocketPrompt, noise: Floats, rate: int) -> None:
        RetriedGeneration.__init__(self, rate)
        length = voice.length + len(prompt.tokens) + 1
        Request.__init__(self, length, len(noise), 0, shared=voice.length, prefix=voice.key)
        self.effects.insert(0, FadeIn(rate))
        self.voice, self.prompt, self.noise = voice, prompt, noise
        self.latents = np.empty_like(noise)
        self._has_ended = False

    def accept(self, outputs: Floats, sign: int) -> None:
        if sign == Sign.FAILED:
            self.error = GenerationError("the model's output is not a number; check its weights")
            self.stop()
            return
        number = self.received
        if sign == Sign.ENDS and number >= _FRAMES_BEFORE_END and not self._has_ended:
            self._has_ended, self.limit = True, min(self.limit, number + self.prompt.tail)
        if number < self.limit:
            self.latents[number], self.received = outputs[0], number + 1
            self.frames.append(self.latents[number : number + 1])
        if self.received >= self.limit:
            self.finished, self.truncated = True, not self._has_ended
            self.stop()

    def wind_up(self) -> None:
        self.limit = min(self.limit, self.sampled + 1)

    def close(self) -> None:
        self.stop()
