"""Encodes references. The model ends its speech as its reference ends, so each ends in silence."""

import numpy as np
import torch

from ...codecs.audio.pcm import Samples
from ...codecs.higgs.config import CodecConfig
from ...codecs.higgs.encoder import HiggsEncoder
from ...runtime.checkpoints.weights import Weights
from ..base import Cloner
from .ending import fade_length, fade_out
from .rows import Ints

_SILENCE_SECONDS = 0.4
_NOISE = 10 ** (-40 / 20)  # of the clip's peak, so that a quiet voice keeps its last word
_BLOCKS_A_SECOND = 50


class HiggsCloner(Cloner):
    def __init__(
        self, weights: Weights, config: CodecConfig, device: torch.device, needs_transcript: bool
    ) -> None:
        self.needs_transcript = needs_transcript
        self._encoder = HiggsEncoder(weights, config, device)
        self._silent_frames = round(_SILENCE_SECONDS * config.sample_rate / config.hop)
        self.sample_rate = config.sample_rate
        self.recipe = f"higgs-2-{self._encoder.fingerprint}"

    def encode(self, samples: Samples, transcript: str | None) -> Ints:
        clip = end_in_silence(samples, self.sample_rate)
        return self._encoder.encode(torch.from_numpy(clip)).numpy(force=True)

    def silence(self) -> Ints:
        """The same ending, for a reference that is already codes."""
        return self._encoder.encode(torch.zeros(self.sample_rate))[-self._silent_frames :].numpy()


def end_in_silence(clip: Samples, sample_rate: int) -> Samples:
    """Replace the room noise after the last sound. The result lasts at least a second."""
    block, fade = sample_rate // _BLOCKS_A_SECOND, fade_length(sample_rate)
    power = np.square(np.pad(clip, (0, -len(clip) % block))).reshape(-1, block).mean(1)
    sounds = np.flatnonzero(power >= (_NOISE * np.abs(clip).max(initial=0)) ** 2)
    end = min((int(sounds[-1]) + 1) * block + fade, len(clip)) if len(sounds) else len(clip)
    # Without the fade, the model would learn to end on a burst.
    silence = max(round(_SILENCE_SECONDS * sample_rate), sample_rate - end)
    return np.pad(fade_out(clip, end, fade), (0, silence))
