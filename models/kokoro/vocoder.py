"""The network that turns a segment's frames into samples. It is nine tenths of Kokoro's work."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...runtime.networks.sentence import Floats
from ...runtime.networks.whole.kernels import ActivatedConv, Array, Kernels
from ...runtime.networks.whole.passes import Pass, Signal
from .blocks import Builder, ResidualBlock, SnakeStack, Styled
from .export import Export
from .source import MARGINS, STEPS, HarmonicSource, InverseTransform

_BLOCKS, _STACKS = 4, 3
_UPSAMPLING_SLOPE, _LAST_SLOPE = 0.1, 0.01


class _Stage:
    """Raises the rate, adds what it makes of the source, and averages three stacks."""

    def __init__(self, builder: Builder, number: int) -> None:
        name, export = "decoder.generator", builder.export
        # A transposed convolution writes each step's rows, from that step and the one before.
        weight, bias = export[f"{name}.ups.{number}.weight"], export[f"{name}.ups.{number}.bias"]
        self._factor = weight.shape[2] // 2
        taps = weight.reshape(*weight.shape[:2], 2, -1).transpose(2, 0, 3, 1)[::-1]
        upsample = ActivatedConv(
            taps.reshape(2, len(weight), -1), np.tile(bias, self._factor), -1, growth=1
        )
        self._upsample = builder.pack(upsample, activation="leaky_relu", slope=_UPSAMPLING_SLOPE)
        # A strided convolution is two taps over its steps laid side by side.
        hear = builder.read(f"{name}.noise_convs.{number}")
        self._is_last = len(hear.weight) == 1
        if not self._is_last:
            hear = ActivatedConv(hear.weight.reshape(2, -1, len(hear.bias)), hear.bias, growth=-1)
        # The spectrum's angles dwarf its magnitudes, and rounding both alike would lose those.
        self._hear = builder.pack(hear, precise=True)
        self._source_stack = SnakeStack(builder, f"{name}.noise_res.{number}")
        stacks = range(number * _STACKS, (number + 1) * _STACKS)
        self._stacks = [SnakeStack(builder, f"{name}.resblocks.{n}") for n in stacks]

    def __call__(self, styled: Styled, x: Signal, spectrum: Signal) -> Signal:
        work, rate = styled.work, x.rate * self._factor
        if self._is_last:
            steps = work.apply(lambda s: s[:, MARGINS[0] : -MARGINS[1]], spectrum, shape=(STEPS, 1))
        else:
            depth = self._hear.depth
            steps = work.apply(lambda s: s.reshape(len(s), -1, depth), spectrum, shape=(rate, 1))
        x = work.apply(self._unfold, work.convolve(self._upsample, x), shape=(rate, self._is_last))
        heard, spare = work.convolve(self._hear, steps), list[Signal]()
        x = self._source_stack(styled, heard, spare, [x], 1.0)
        spare.append(heard)
        total: list[Signal] = []
        for stack in self._stacks:
            scale = 1 / _STACKS if stack is self._stacks[-1] else 1.0
            total = [stack(styled, x, spare, total, scale)]
        return total[0]

    def _unfold(self, x: Array) -> Array:
        """Drop the padding. The last stage has one more row, reflected in front."""
        rows, padding = x.reshape(len(x), -1, x.shape[2] // self._factor), self._factor // 2
        if self._is_last:
            rows[:, padding - 1] = rows[:, padding + 1]
        return rows[:, padding - self._is_last : -padding]


class Vocoder:
    """A frame is its text, pitch and energy, the style, and the source's row."""

    def __init__(self, export: Export, kernels: Kernels) -> None:
        builder = Builder(export, kernels, precise=False)
        self._halving = [builder.read(f"decoder.{curve}_conv") for curve in ("F0", "N")]
        self._encode = ResidualBlock(builder, "decoder.encode")
        self._reminder = builder.conv("decoder.asr_res.0")
        self._blocks = [ResidualBlock(builder, f"decoder.decode.{n}") for n in range(_BLOCKS)]
        self.source = HarmonicSource(builder)
        self._stages = [_Stage(builder, number) for number in range(2)]
        self._spectrum = builder.conv(
            "decoder.generator.conv_post", activation="leaky_relu", slope=_LAST_SLOPE, precise=True
        )
        self._inverse = InverseTransform(builder)
        self._styles = builder.style_layer()
        self._curves_at = self._reminder.depth
        self._style_at = self._curves_at + len(self._halving)
        self._source_at = self._style_at + self._styles.depth
        self.width = self._source_at + self.source.width

    def frames(
        self, text: Floats, pitch: Floats, energy: Floats, style: Floats, noise: Floats
    ) -> Floats:
        """``text`` has a row a frame, and the curves two values. ``noise`` is for the source."""
        frames = np.empty((len(text), self.width), np.float32)
        frames[:, : self._curves_at] = text
        for n, (curve, conv) in enumerate(zip((pitch, energy), self._halving, strict=True)):
            windows = sliding_window_view(np.concatenate([[0], curve]), len(conv.weight))[::2]
            frames[:, self._curves_at + n] = (windows * conv.weight.ravel()).sum(axis=1) + conv.bias
        frames[:, self._style_at : self._source_at] = style
        self.source.fill(frames[:, self._source_at :], pitch, noise)
        return frames

    def __call__(self, work: Pass, frames: Signal) -> Signal:
        style = work.columns(frames, slice(self._style_at, self._source_at))
        styled = Styled.of(work, self._styles, style)
        reminder = work.convolve(self._reminder, work.columns(frames, slice(self._curves_at)))
        curves = work.columns(frames, slice(self._curves_at, self._style_at))
        x = self._encode(styled, work.columns(frames, slice(self._style_at)))
        for block in self._blocks:
            x = block(styled, work.join(x, reminder, curves))
        spectrum = self.source(work, work.columns(frames, slice(self._source_at, None)))
        for stage in self._stages:
            x = stage(styled, x, spectrum)
        return self._inverse(work, work.convolve(self._spectrum, x))
