"""V5's diffusion transformer, in the four parts between which a step may be cut short."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from cachetools import LRUCache
from torch import Tensor

from ...runtime.devices.graphed import Graphed
from ...runtime.devices.graphs import ladder
from ...runtime.devices.transfers import upload
from ...runtime.devices.work import Work
from ...runtime.kernels.choice import has_triton
from ...runtime.networks.named import Layers
from ...runtime.transformer.documents import TILE, cut_tiles
from .canvas import MOST_FRAMES
from .dit_ops import DitOps, Grouped, Update
from .layers import Conv
from .options import MOST_STEPS
from .sines import angles

PASS_FRAMES, PASS_DOCUMENTS = 8192, 32

# The part of the blocks that a cached step still runs.
_EARLY_SHARE = 8 / 22
# A shift, a scale and a gate, for its attention and then for its MLP.
_VECTORS_A_BLOCK = 6


class DitLayout(NamedTuple):
    """Where a pass's documents lie, and how far each has come from noise."""

    places: Tensor
    tiles: Tensor
    # A row of ``Dit.modulation`` for each.
    modulations: Tensor

    @classmethod
    def of(cls, lengths: Sequence[int], modulations: list[Tensor]) -> "DitLayout":
        owners = np.repeat(np.arange(len(lengths)), lengths)
        positions = np.concatenate([np.arange(n) for n in lengths])
        places = np.stack([owners, positions], axis=1, dtype=np.int32)
        tiles = torch.tensor(cut_tiles(lengths), dtype=torch.int32)
        placed = partial(upload, device=modulations[0].device)
        return cls(placed(torch.from_numpy(places)), placed(tiles), torch.stack(modulations))


class _Block:
    def __init__(self, layers: Layers) -> None:
        def matrix(*modules: str) -> tuple[Tensor, Tensor]:
            joined = Conv(layers, *modules)
            return joined.weight, joined.bias

        self.qkv = matrix("attn.to_q", "attn.to_k", "attn.to_v")
        self.merge = matrix("attn.to_out.0")
        self.expand, self.contract = matrix("ff.ff.0.0"), matrix("ff.ff.2")


class Dit:
    """Each part takes rows and then a ``DitLayout``. Hidden states are float32 in any case."""

    def __init__(self, layers: Layers) -> None:
        count = layers.weights.depth("transformer_blocks.{}.attn.to_q.bias")
        self._blocks = [_Block(layers.under(f"transformer_blocks.{n}")) for n in range(count)]
        self._time = [Conv(layers, f"time_embed.time_mlp.{n}") for n in (0, 2)]
        norms = [*(f"transformer_blocks.{n}.attn_norm" for n in range(count)), "norm_out"]
        self._modulators = [Conv(layers, f"{norm}.linear") for norm in norms]
        self._modulations: LRUCache[float, Tensor] = LRUCache(MOST_STEPS)
        self._last = Conv(layers, "proj_out")
        self.bands, width = self._last.outputs, self._last.inputs
        self._first = layers["input_embed.proj.weight"][:, : self.bands].contiguous()
        self._positions = [
            _grouped(layers.under(f"input_embed.conv_pos_embed.conv1d.{n}")) for n in (0, 2)
        ]
        rates = layers.weights["rotary_embed.inv_freq"].float()
        turned = torch.outer(torch.arange(MOST_FRAMES).float(), rates)
        self._turns = torch.stack([turned.cos(), turned.sin()], dim=2).to(layers.device)
        self._ops = DitOps
        if fused := has_triton(layers.device):
            from .triton_dit import TritonDitOps

            self._ops = TritonDitOps

        zeros, sizes = layers.zeros, ladder(PASS_FRAMES, TILE)
        hidden, place = zeros(width, dtype=torch.float32), zeros(2, dtype=torch.int32)
        tiles = zeros(PASS_FRAMES // TILE + PASS_DOCUMENTS, 3, dtype=torch.int32)
        vectors = sum(each.outputs for each in self._modulators) // width
        modulations = zeros(PASS_DOCUMENTS, vectors, width)
        part = partial(Graphed, others=[tiles, modulations], sizes=sizes, captured=fused)
        early = max(round(_EARLY_SHARE * count), 1)
        self.enter = part(self._enter, [zeros(self.bands), zeros(width), place])
        self.early = part(partial(self._through, range(early)), [hidden, place])
        self.late = part(partial(self._through, range(early, count)), [hidden, place])
        self.leave = part(self._leave, [hidden, place])

    def modulation(self, time: float) -> Work[Tensor]:
        """Every norm's shifts, scales and gates, so far from noise: [vectors, width].

        Their weights are two fifths of all, and requests take the same few times, so they are kept.
        """
        if (known := self._modulations.get(time)) is None:
            embedded, parts = self._embed(time), []
            for modulator in self._modulators:
                parts.append(modulator(embedded).view(-1, self._last.inputs))
                yield
            known = self._modulations[time] = torch.cat(parts)
        return known

    def warm_up(self) -> None:
        for part in (self.enter, self.early, self.late, self.leave):
            part.warm_up()

    def _enter(
        self, noisy: Tensor, condition: Tensor, places: Tensor, tiles: Tensor, _: Tensor
    ) -> Work[Tensor]:
        ops = self._ops(places, tiles)
        x = y = condition + ops.linear(noisy, self._first)
        for layer in self._positions:
            y = ops.convolve(y, layer)
            yield
        return x.float() + y

    def _through(
        self, numbers: range, hidden: Tensor, places: Tensor, tiles: Tensor, modulations: Tensor
    ) -> Work[Tensor]:
        ops, update = self._ops(places, tiles), None
        hidden, head_dim = hidden.clone(), 2 * self._turns.shape[1]
        for n in numbers:
            block = self._blocks[n]
            own = modulations.narrow(1, n * _VECTORS_A_BLOCK, _VECTORS_A_BLOCK)
            shift, scale, gate, *second = own.unbind(1)
            qkv = ops.linear(ops.modulate(hidden, update, shift, scale), *block.qkv)
            yield
            mixed = ops.attend(qkv.view(len(qkv), 3, -1, head_dim), self._turns)
            update = Update(ops.linear(mixed.flatten(1), *block.merge), gate)
            yield
            shift, scale, gate = second
            inner = ops.expand(ops.modulate(hidden, update, shift, scale), *block.expand)
            update = Update(ops.linear(inner, *block.contract), gate)
            yield
        return ops.add(hidden, update) if update else hidden

    def _leave(
        self, hidden: Tensor, places: Tensor, tiles: Tensor, modulations: Tensor
    ) -> Work[Tensor]:
        scale, shift = modulations[:, -2:].unbind(1)
        ops = self._ops(places, tiles)
        normed = ops.modulate(hidden, None, shift, scale)
        yield
        return ops.linear(normed, self._last.weight, self._last.bias)

    def _embed(self, time: float) -> Tensor:
        first, second = self._time
        times = upload(torch.tensor([time]), first.weight.device)
        turned = angles(1000 * times, first.inputs // 2, first.inputs // 2 - 1)
        waves = torch.cat([turned.sin(), turned.cos()], dim=1).to(first.weight.dtype)
        return F.silu(second(F.silu(first(waves))))


def _grouped(layers: Layers) -> Grouped:
    weight = layers["weight"]
    _, size, taps = weight.shape
    return Grouped(
        weight.view(-1, size, size, taps).permute(0, 3, 2, 1).contiguous(), layers["bias"]
    )
