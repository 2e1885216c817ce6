"""The post-norm stack on torch, for a GPU, or a CPU with no fused kernel."""

from collections.abc import Callable, Iterable
from functools import partial

import torch
from torch import Tensor

from ..devices.placement import Placement
from ..devices.work import Work
from ..kernels.choice import has_triton
from .attention import PagedAttention
from .loading import choose_dtype
from .ops import Store
from .pages import PAGE
from .places import Places
from .post_norm import Affine, PostNormConfig, PostNormLayer, PostNormStack
from .post_norm_ops import Linear, PostNormOps
from .quantization import Matrix, quantize


class TorchPostNormStack(PostNormStack):
    def __init__(
        self, config: PostNormConfig, layers: Iterable[PostNormLayer], placement: Placement
    ) -> None:
        device, dtype = placement.device, choose_dtype(placement)

        def place(affine: Affine) -> Affine:
            return Affine(*(part.to(device, dtype) for part in affine))

        def linear(affine: Affine) -> Linear:
            weight, bias = place(affine)
            narrow = placement.quantization
            return Linear(quantize(weight, narrow) if narrow else weight, bias)

        self._place = place
        self._layers = [
            (linear(qkv), linear(out), place(first), linear(up), linear(down), place(second))
            for qkv, out, first, up, down, second in layers
        ]
        pages = config.pages(dtype, placement.cache_bytes)
        super().__init__(config, pages, device, dtype)
        shape = config.layers, 2, config.heads, pages * PAGE, config.width // config.heads
        self._cache = torch.empty(shape, dtype=dtype, device=device)
        self._ops = PostNormOps(config, dtype)
        if has_triton(device):
            from .triton_post_norm import TritonPostNormOps

            self._ops, self.capturable = TritonPostNormOps(config, dtype), True

    def __call__(
        self, x: Tensor, slots: Tensor, positions: Tensor, *, keys_only: bool = False
    ) -> Work[Tensor]:
        ops, none = self._ops, torch.zeros_like(slots)
        places = Places(slots, positions, none, none, none, none)
        attention = PagedAttention(self._cache, self._table, places, self._openings)
        residual = x.clone()
        normed: Matrix = residual
        for index, (qkv, out, attention_norm, up, down, mlp_norm) in enumerate(self._layers):
            queries = ops.split(normed, qkv, Store(self._cache[index], attention.store.rows))
            if keys_only and index + 1 == len(self._layers):
                break
            mixed = attention.attend(index, queries).flatten(1).contiguous()
            normed = ops.project(mixed, out, residual, attention_norm)
            normed = ops.project(ops.expand(normed, up), down, residual, mlp_norm)
            if x.is_cpu and len(x) > PAGE:
                yield
        return residual

    def projection(self, matrix: Affine) -> Callable[[Tensor], Tensor]:
        weight, bias = self._place(matrix)
        return partial(self._ops.linear, weight=weight, bias=bias)
