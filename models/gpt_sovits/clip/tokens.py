"""A clip as the tokens that the AR model continues."""

from collections import deque
from pathlib import Path

import soxr
import torch
import torch.nn.functional as F
from torch import Tensor

from ....runtime.checkpoints.files import read_json
from ....runtime.checkpoints.pickles import open_weights
from ....runtime.checkpoints.weights import Weights, fingerprint
from ....runtime.networks import hubert
from ....runtime.networks.named import Layers, layer_shapes, nearest
from .spectra import SAMPLE_RATE

_CODEBOOK = "quantizer.vq.layers.0._codebook.embed"
_STEPS_A_TOKEN = 2
# Upstream means 0.3 s, but counts it at twice HuBERT's rate.
_SILENT_SAMPLES = 9600


class TokenEncoder:
    def __init__(self, folder: Path, sovits: Weights, device: torch.device) -> None:
        self._sizes = hubert.HubertConfig.read(read_json(folder / "config.json"), str(folder))
        self._hubert, self._sovits, self._device = open_weights(folder).folded(), sovits, device
        width = self._sizes.width
        self._hubert_shapes = hubert.hubert_shapes(self._sizes)
        self._quantizer_shapes = layer_shapes("ssl_proj", width, width, _STEPS_A_TOKEN)
        self._quantizer_shapes[_CODEBOOK] = (sovits.shape(_CODEBOOK)[0], width)
        self._hubert.check(self._hubert_shapes)
        sovits.check(self._quantizer_shapes)
        self.fingerprint = fingerprint(
            [self._hubert[name] for name in self._hubert_shapes]
            + [sovits[name] for name in self._quantizer_shapes]
        )

    def __call__(self, samples: Tensor) -> Tensor:
        """[samples] on the CPU to int64 [tokens], 25 a second."""
        quantizer = Layers(self._sovits.load(self._quantizer_shapes, self._device))
        x = F.conv1d(self.hear(samples).T, *quantizer.pair("ssl_proj"), stride=_STEPS_A_TOKEN)
        return nearest(quantizer[_CODEBOOK], x.T)

    def hear(self, samples: Tensor) -> Tensor:
        """HuBERT's last hidden state, for the clip and a silence after it."""
        speech = torch.from_numpy(soxr.resample(samples.numpy(), SAMPLE_RATE, hubert.SAMPLE_RATE))
        speech = F.pad(speech, (0, _SILENT_SAMPLES)).to(self._device)
        layers = Layers(self._hubert.load(self._hubert_shapes, self._device))
        return deque(hubert.hidden_states(layers, speech, self._sizes), maxlen=1).pop()
