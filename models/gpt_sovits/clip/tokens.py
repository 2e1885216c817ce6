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
        weights, width = open_weights(folder).folded(), self._sizes.width
        self._hubert, self._quantizer = Layers(weights, device), Layers(sovits, device)
        hubert_shapes = hubert.hubert_shapes(self._sizes)
        shapes = layer_shapes("ssl_proj", width, width, _STEPS_A_TOKEN)
        shapes[_CODEBOOK] = (sovits.shape(_CODEBOOK)[0], width)
        weights.check(hubert_shapes)
        sovits.check(shapes)
        self.fingerprint = fingerprint(
            [weights[name] for name in hubert_shapes] + [sovits[name] for name in shapes]
        )

    def __call__(self, samples: Tensor) -> Tensor:
        """[samples] on the CPU to int64 [tokens], 25 a second."""
        quantizer = self._quantizer
        x = F.conv1d(self.hear(samples).T, *quantizer.pair("ssl_proj"), stride=_STEPS_A_TOKEN)
        return nearest(quantizer[_CODEBOOK], x.T)

    def hear(self, samples: Tensor) -> Tensor:
        """HuBERT's last hidden state, for the clip and a silence after it."""
        speech = torch.from_numpy(soxr.resample(samples.numpy(), SAMPLE_RATE, hubert.SAMPLE_RATE))
        speech = F.pad(speech, (0, _SILENT_SAMPLES)).to(self._hubert.device)
        return deque(hubert.hidden_states(self._hubert, speech, self._sizes), maxlen=1).pop()
