"""The post-norm stack on the fused CPU kernel: a pass is one table of jobs.

Weights stay in float16, as they are published, and all arithmetic is in float32.
"""

import mmap
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..devices.cores import kernel_threads
from ..devices.placement import Placement
from ..devices.work import Work
from ..kernels.cpu import _kernel
from ..kernels.cpu.post_norm import POST_NORM, PRODUCT, After, pack_matrix
from ..kernels.cpu.records import Arena, address, choose_isa, copied
from ..networks.whole.kernels import CORE_GRAIN
from .pages import PAGE
from .post_norm import Affine, PostNormConfig, PostNormLayer, PostNormStack


class CpuPostNormStack(PostNormStack):
    """A token's result has the same bits in any batch, on any number of threads."""

    def __init__(
        self, config: PostNormConfig, layers: Iterable[PostNormLayer], placement: Placement
    ) -> None:
        pages = config.pages(torch.float32, placement.cache_bytes)
        octets = placement.quantization is not None
        super().__init__(config, pages, torch.device("cpu"), torch.float32)
        self._isa, self._arena = choose_isa(), Arena()
        layer_floats = 2 * config.width * PAGE
        self._page_bytes = 4 * config.layers * layer_floats
        # Only the pages that sequences have reached take memory.
        self._cache = mmap.mmap(-1, pages * self._page_bytes, flags=mmap.MAP_PRIVATE)
        with suppress(AttributeError, OSError):
            self._cache.madvise(mmap.MADV_HUGEPAGE)
        self._jobs = jobs = np.zeros(config.layers, POST_NORM)
        for job, layer in zip(jobs, layers, strict=True):
            for name in ("qkv", "out", "up", "down"):
                after: After = config.activation if name == "up" else "nothing"
                job[name] = self._pack(getattr(layer, name), after, octets)
            for n, (gamma, beta) in enumerate([layer.attention_norm, layer.mlp_norm]):
                job["gammas"][n] = self._arena.keep(gamma.float().numpy(force=True))
                job["betas"][n] = self._arena.keep(beta.float().numpy(force=True))
        first = address(np.frombuffer(self._cache, np.uint8))
        jobs["cache"] = first + 4 * layer_floats * np.arange(config.layers)
        jobs["page_stride"] = self._page_bytes // 4
        jobs["table_stride"] = self._table.shape[1]
        jobs["heads"], jobs["epsilon"] = config.heads, config.epsilon
        self._inner = int(jobs["up"]["columns"].max())

    @staticmethod
    def suits(config: PostNormConfig) -> bool:
        return config.width // config.heads % (2 * choose_isa().lanes) == 0

    def __call__(
        self, x: Tensor, slots: Tensor, positions: Tensor, *, keys_only: bool = False
    ) -> Work[Tensor]:
        rows, width = len(x), self.config.width
        hidden = np.array(x.numpy(), np.float32).reshape(rows, width)
        scratch = np.empty(rows * (4 * width + self._inner), np.float32)
        places = np.array([slots.numpy(), positions.numpy(), positions.numpy() + 1], np.int32)
        np.maximum(places[2], self._openings.numpy()[places[0]], out=places[2])
        if places[2].max() > self._table.shape[1] * PAGE:
            raise ValueError("a sequence is longer than the stack allows")
        jobs = copied(self._jobs)
        jobs["x"], jobs["scratch"], jobs["rows"] = address(hidden), address(scratch), rows
        jobs["table"] = address(self._table.numpy())
        jobs["slots"], jobs["positions"], jobs["seen"] = map(address, places)
        jobs["keys_only"][-1] = keys_only
        threads = kernel_threads()
        at_once = max(int(CORE_GRAIN * threads / (rows * width * (4 * width + 2 * self._inner))), 1)
        for first in range(0, len(jobs), at_once):
            if first:
                yield
            _kernel.transform(self._isa.number, jobs[first : first + at_once], threads)
        return torch.from_numpy(hidden)

    def projection(self, matrix: Affine) -> Callable[[Tensor], Tensor]:
        (columns, depth), template = matrix.weight.shape, np.zeros(1, PRODUCT)
        template["matrix"] = self._pack(matrix, "nothing", octets=False)

        def project(x: Tensor) -> Tensor:
            rows = np.ascontiguousarray(x.numpy(), np.float32).reshape(len(x), depth)
            job, y = copied(template), np.empty((len(x), columns), np.float32)
            job["x"], job["y"], job["rows"] = address(rows), address(y), len(x)
            _kernel.project(self._isa.number, job, kernel_threads())
            return torch.from_numpy(y)

        return project

    def _pack(self, matrix: Affine, after: After, octets: bool) -> NDArray[Any]:
        weight, bias = matrix.weight.half().numpy(), matrix.bias.float().numpy(force=True)
        return pack_matrix(weight, bias, after, self._isa.lanes, self._arena, octets=octets)

    def discard(self, pages: Iterable[int]) -> None:
        for page in pages:
            with suppress(AttributeError, OSError):
                self._cache.madvise(mmap.MADV_DONTNEED, page * self._page_bytes, self._page_bytes)
