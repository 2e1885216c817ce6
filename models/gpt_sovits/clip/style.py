"""A clip as one vector that says how its speaker sounds. Upstream calls it ``ge``."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from ....runtime.checkpoints.weights import Weights, fingerprint
from ....runtime.networks.named import Layers, layer_shapes
from ....runtime.networks.spectra import magnitudes
from .speaker import SpeakerModel

_WINDOW, _HOP, _BINS = 2048, 640, 704
_HEADS, _KERNEL = 2, 5
_SPECTRAL, _TEMPORAL = ("spectral.0.fc", "spectral.3.fc"), ("temporal.0", "temporal.1")


class StyleEncoder:
    def __init__(self, sovits: Weights, speaker: Path | None, device: torch.device) -> None:
        self._layers = Layers(sovits, device)
        self._speaker = SpeakerModel(speaker, device) if speaker else None
        shapes = _shapes(sovits, self._speaker)
        sovits.check(shapes)
        tensors = [sovits[name] for name in shapes]
        self.fingerprint = fingerprint(tensors + (self._speaker.tensors() if self._speaker else []))

    def __call__(self, samples: Tensor) -> Tensor:
        layers, samples = self._layers, samples.to(self._layers.device)
        style = _summarize(layers.under("ref_enc"), magnitudes(samples, _WINDOW, _HOP)[:, :_BINS])
        if self._speaker is None:
            return style
        style += layers.linear("sv_emb", self._speaker(samples))
        return F.prelu(style[None], layers["prelu.weight"])[0]


def _summarize(layers: Layers, x: Tensor) -> Tensor:
    for name in _SPECTRAL:
        x = F.mish(layers.linear(name, x))
    for name in _TEMPORAL:
        x = x + F.glu(layers.conv(f"{name}.conv1.conv", x.T), dim=0).T
    attention, (frames, width) = layers.under("slf_attn"), x.shape
    q, k, v = (
        attention.linear(f"w_{name}s", x).view(1, frames, _HEADS, -1).transpose(1, 2)
        for name in "qkv"
    )
    # It was trained with the whole width here, where a head's is usual.
    mixed = F.scaled_dot_product_attention(q, k, v, scale=width**-0.5)
    x = x + attention.linear("fc", mixed.transpose(1, 2).reshape(x.shape))
    return layers.linear("fc.fc", x.mean(dim=0))


def _shapes(sovits: Weights, speaker: SpeakerModel | None) -> dict[str, tuple[int, ...]]:
    style, width = sovits.shape("ref_enc.fc.fc.weight")
    shapes = layer_shapes("fc.fc", style, width)
    for name, inputs in zip(_SPECTRAL, (_BINS, width), strict=True):
        shapes |= layer_shapes(name, width, inputs)
    for name in _TEMPORAL:
        shapes |= layer_shapes(f"{name}.conv1.conv", 2 * width, width, _KERNEL)
    for name in ("w_qs", "w_ks", "w_vs", "fc"):
        shapes |= layer_shapes(f"slf_attn.{name}", width, width)
    shapes = {f"ref_enc.{name}": shape for name, shape in shapes.items()}
    if speaker:
        shapes |= layer_shapes("sv_emb", style, speaker.width) | {"prelu.weight": (style,)}
    return shapes
