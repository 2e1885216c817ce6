"""Prepares a reference clip, once a voice."""

import logging

import numpy as np
import torch
from numpy.typing import NDArray

from ...runtime.devices.choice import unrounded_convolutions
from ..base import Cloner
from .checkpoint import Checkpoint
from .clip.spectra import SAMPLE_RATE, prompt_mel
from .clip.style import StyleEncoder
from .clip.tokens import TokenEncoder

log = logging.getLogger(__name__)

# Upstream refuses any other length. The networks take it, and a stored voice serves every model.
_SHORTEST, _LONGEST = 3, 10


class SovitsCloner(Cloner):
    """Its weights are checked at once, but are on the device only during a call."""

    sample_rate = SAMPLE_RATE

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        self.needs_transcript = self._gives_mel = checkpoint.version.has_dit
        self._tokens = TokenEncoder(checkpoint.hubert, checkpoint.sovits, device)
        self._style = StyleEncoder(checkpoint.sovits, checkpoint.speaker, device)
        kind = "v5" if self._gives_mel else "v2"
        self.recipe = f"gpt-sovits-{kind}-1-{self._tokens.fingerprint}-{self._style.fingerprint}"

    @torch.no_grad()
    @unrounded_convolutions()
    def encode(self, samples: NDArray[np.float32], transcript: str | None) -> NDArray[np.int64]:
        seconds = len(samples) / SAMPLE_RATE
        if not _SHORTEST <= round(seconds, 1) <= _LONGEST:
            log.warning(
                "GPT-SoVITS is made for clips of %d to %d s, and this one lasts %.1f s: if its "
                "voice skips or repeats words, use another",
                *(_SHORTEST, _LONGEST, seconds),
            )
        return self._tokens(torch.tensor(samples)).numpy(force=True)[:, None]

    @torch.no_grad()
    @unrounded_convolutions()
    def features(self, samples: NDArray[np.float32]) -> dict[str, NDArray[np.float32]]:
        clip = torch.tensor(samples)
        features = {"style": self._style(clip).cpu().numpy()}
        if self._gives_mel:
            features["mel"] = prompt_mel(clip).numpy()
        return features
