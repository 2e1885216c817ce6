"""The v2 family's way to the vocoder: a sample of the prior, and VITS's flow run backwards."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from ...runtime.devices.graphed import Graphed
from ...runtime.devices.graphs import ladder
from ...runtime.devices.transfers import Download
from ...runtime.devices.work import Work
from ...runtime.networks.named import Layers
from ...runtime.networks.noise import normal
from .encoder import Encoder
from .layers import Conv, WaveNet, windows
from .renderer import Frames, Renderer, RenderInput
from .vocoder import SLOPE

_NOISE_SCALE = 0.5
_WINDOW = 256


class _Coupling:
    def __init__(self, layers: Layers) -> None:
        self._first, self._last = Conv(layers, "pre"), Conv(layers, "post")
        self.wavenet = WaveNet(layers.under("enc"))

    def __call__(self, z: Tensor, real: Tensor, style: Tensor) -> Work[Tensor]:
        fixed, shifted = z.flip(1).chunk(2, dim=1)
        shift = self._last((yield from self.wavenet(self._first(fixed), real, style)))
        return torch.cat([fixed, shifted - shift], dim=1)


class Flow(Renderer):
    """It takes in the vocoder's first layer, the last that a voice biases.

    What is left of the vocoder is then the same for every voice, so any can share a batch.
    """

    def __init__(self, sovits: Layers, vocoder: Layers, *, captured: bool) -> None:
        self._encoder = Encoder(sovits, captured=captured)
        self._prior = Conv(sovits, "enc_p.proj")
        # Every other module of the flow is a flip, which has no weights.
        self._couplings = [_Coupling(sovits.under(f"flow.flows.{n}")) for n in (6, 4, 2, 0)]
        self._entry, self._styling = Conv(vocoder, "conv_pre"), Conv(vocoder, "cond")
        self._reach = self._entry.reach + sum(each.wavenet.reach for each in self._couplings)
        zeros, sizes = sovits.zeros, ladder(_WINDOW + 2 * self._reach, 64)
        by_frame = [zeros(self._encoder.width), zeros(self._entry.inputs), zeros(1)]
        style = zeros(self._styling.inputs)
        self._window = Graphed(self._pass, by_frame, [style], sizes, captured=captured)

    def render(self, segment: RenderInput) -> Iterator[Frames | None]:
        options, style = segment.options, torch.tensor(segment.voice.features["style"])
        phones = segment.prompt.segment.phones
        hidden = yield from self._encoder(segment.tokens, phones, style, options.speed)
        scale = _NOISE_SCALE if options.noise_scale is None else options.noise_scale
        noise = torch.from_numpy(scale * normal(segment.random, len(hidden), self._entry.inputs))
        real = torch.ones(len(hidden), 1)
        pieces = list(windows(len(hidden), _WINDOW, self._reach))
        for n, (read, kept) in enumerate(pieces, start=1):
            frames = yield from self._window(hidden[read], noise[read], real[read], style)
            yield Frames(Download(frames[kept].float()), last=n == len(pieces))

    def warm_up(self) -> None:
        self._encoder.warm_up()
        self._window.warm_up()

    def _pass(self, hidden: Tensor, noise: Tensor, real: Tensor, style: Tensor) -> Work[Tensor]:
        mean, log_deviation = self._prior(hidden).chunk(2, dim=1)
        z = mean + noise * log_deviation.exp()
        for coupling in self._couplings:
            z = yield from coupling(z, real, style)
        return F.leaky_relu(self._entry(z * real) + self._styling(style), SLOPE)
