"""What V5's DiT is told: features for each frame of mel, and its input made from them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...runtime.devices.graphed import Graphed
from ...runtime.devices.graphs import ladder
from ...runtime.devices.work import Work
from ...runtime.networks.named import Layers
from .canvas import MOST_FRAMES
from .dit_ops import EPSILON
from .layers import Conv, WaveNet
from .sines import angles


class _ConvNext:
    def __init__(self, layers: Layers) -> None:
        self._taps, self._bias = layers["dwconv.weight"][:, 0], layers["dwconv.bias"]
        self._norm = layers["norm.weight"], layers["norm.bias"]
        self._expand, self._contract = Conv(layers, "pwconv1"), Conv(layers, "pwconv2")
        self._gamma, self._beta = layers["grn.gamma"].flatten(), layers["grn.beta"].flatten()

    def __call__(self, x: Tensor, real: Tensor) -> Tensor:
        taps = self._taps.shape[1]
        nearby = F.pad(x * real, (0, 0, taps // 2, taps // 2)).unfold(0, taps, 1)
        y = (nearby * self._taps).sum(2) + self._bias
        y = F.gelu(self._expand(F.layer_norm(y, y.shape[1:], *self._norm, EPSILON)))
        # This norm spans all frames, so padding must add nothing to it.
        sizes = torch.linalg.vector_norm(y * real, dim=0, dtype=torch.float32)
        response = (sizes / (sizes.mean() + EPSILON)).to(y.dtype)
        return x + self._contract(torch.addcmul(self._beta, y, 1 + self._gamma * response))


class Conditioner:
    def __init__(self, sovits: Layers, dit: Layers, bands: int, *, captured: bool) -> None:
        self._bridge = Conv(sovits, "bridge.0")
        self._first, self._last = Conv(sovits, "wns1.pre"), Conv(sovits, "wns1.proj")
        self._wavenet = WaveNet(sovits.under("wns1.enc"))
        self.reach, self.width = self._wavenet.reach, self._last.outputs
        count = dit.weights.depth("text_embed.text_blocks.{}.norm.bias")
        self._blocks = [_ConvNext(dit.under(f"text_embed.text_blocks.{n}")) for n in range(count)]
        turned = angles(torch.arange(MOST_FRAMES), self.width // 2, self.width // 2)
        self._positions = torch.cat([turned.cos(), turned.sin()], dim=1).to(dit.device, dit.dtype)
        weight, self._bias = dit["input_embed.proj.weight"], dit["input_embed.proj.bias"]
        self._from_mel = weight[:, bands : 2 * bands].contiguous()
        self._from_features = weight[:, 2 * bands :].contiguous()

        zeros, sizes = sovits.zeros, ladder(MOST_FRAMES, 64)
        by_frame, style = [zeros(self._bridge.inputs), zeros(1)], zeros(self._wavenet.style_width)
        self._features = Graphed(self._feature_pass, by_frame, [style], sizes, captured=captured)
        by_frame = [zeros(self.width), zeros(1)]
        self._input = Graphed(self._input_pass, by_frame, [], sizes, captured=captured)

    def features(self, hidden: Tensor, style: Tensor) -> Work[Tensor]:
        """From the encoder's states, one for each frame of mel. Each reads ``reach`` each way."""
        return self._features(hidden, torch.ones(len(hidden), 1), style)

    def conditions(self, features: Tensor, mel: Tensor) -> Work[list[Tensor]]:
        """A canvas's, with its prompt's ``mel`` and without. The prompt's features come first."""
        unprompted = yield from self._input(features, torch.ones(len(features), 1))
        prompted = unprompted.clone()
        prompted[: len(mel)] += F.linear(mel.to(prompted.dtype), self._from_mel)
        return [prompted, unprompted]

    def warm_up(self) -> None:
        self._features.warm_up()
        self._input.warm_up()

    def _feature_pass(self, hidden: Tensor, real: Tensor, style: Tensor) -> Work[Tensor]:
        x = self._first(F.leaky_relu(self._bridge(hidden)))
        return self._last((yield from self._wavenet(x, real, style)))

    def _input_pass(self, features: Tensor, real: Tensor) -> Work[Tensor]:
        x = features + self._positions[: len(features)]
        for block in self._blocks:
            x = block(x, real)
            yield
        return F.linear(x, self._from_features, self._bias)
