"""A pass on the C kernel, for which it is one table of jobs."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..devices.cores import kernel_threads
from ..devices.work import Work
from ..kernels.cpu import _kernel
from ..kernels.cpu.records import Arena, address, choose_isa, numbered
from ..kernels.cpu.rowwise import ACTIVATIONS, KINDS, OPERATION, by_column, pack_matrix
from ..networks.layers import Floats
from ..networks.whole.kernels import CORE_GRAIN
from .host_cache import HostCache
from .pages import PAGE
from .rowwise import After, Rowwise, Sequences, Value

_WORD = numbered(OPERATION)[0]
_ROWS, _PLACES = _WORD["rows"], _WORD["paged"]["places"]
_TABLE, _TABLE_STRIDE = _WORD["paged"]["table"], _WORD["paged"]["table_stride"]
_LINE = 16  # floats


class CpuRowwise(Rowwise[NDArray[Any]]):
    def __init__(self, cache: HostCache | None = None, turns: Floats | None = None) -> None:
        super().__init__(cache, turns)
        self._isa, self._arena = choose_isa(), Arena()
        self._cache_at = address(cache.floats) if cache else 0
        self._turns_at = 0 if turns is None else self._arena.keep(turns)
        self._jobs: list[NDArray[Any]] = []
        # For each job, the values that it reads and writes, by its field.
        self._operands: list[dict[str, Value]] = []
        # How many jobs are for all the rows.
        self._wide = 0

    def matrix(self, weight: NDArray[Any], *, octets: bool = False) -> NDArray[Any]:
        return pack_matrix(weight, self._isa.lanes, self._arena, octets=octets)

    def product(
        self,
        x: Value,
        matrix: NDArray[Any],
        bias: Floats | None = None,
        after: After = "nothing",
        add: Value | None = None,
    ) -> Value:
        y = self._new(int(matrix["columns"]))
        job = self._add("product", x=x, y=y, **({"addend": add} if add else {}))
        bias = np.zeros(y.width, np.float32) if bias is None else bias
        job["matrix"] = matrix
        job["matrix"]["bias"] = self._arena.keep(by_column(bias, self._isa.lanes))
        job["matrix"]["activation"] = ACTIVATIONS.index(after)
        return y

    def norm(self, x: Value, gain: Floats, bias: Floats, epsilon: float) -> Value:
        job = self._add("norm", x=x, y=(y := self._new(x.width)))
        job["gamma"], job["beta"] = self._arena.keep(gain), self._arena.keep(bias)
        job["epsilon"] = epsilon
        return y

    def multiply_add(self, x: Value, factor: Value, addend: Value) -> Value:
        y = self._new(x.width)
        job = self._add("multiply_add", x=x, factor=factor, addend=addend, y=y)
        job["factor_stride"] = self._widths[factor.number]
        job["addend_stride"] = self._widths[addend.number]
        return y

    def store(self, qkv: Value, layer: int) -> None:
        self._point_to_cache(self._add("store", x=qkv), qkv, layer)

    def attend(self, qkv: Value, layer: int) -> Value:
        cache, heads = self._heads(qkv)
        y = self._new(heads * cache.head_width)
        self._point_to_cache(self._add("attend", x=qkv, y=y), qkv, layer)
        return y

    def finish(self, *outputs: Value) -> None:
        super().finish(*outputs)
        jobs = np.stack(self._jobs)
        self._words = jobs.view(np.int64).reshape(len(jobs), -1)
        # The multiplications of a row, up to each job.
        self._costs = np.cumsum(jobs["matrix"]["depth"] * jobs["matrix"]["columns"])
        self._offsets, self._row_floats = self._lay_out()
        # For each pointer: its word in the table, and its bytes into the scratch, a row and in all.
        self._pointers = np.array(
            [
                (n * self._words.shape[1] + _WORD[field], 4 * self._offsets[v.number], 4 * v.first)
                for n, operands in enumerate(self._operands)
                for field, v in operands.items()
            ]
        ).T.copy()

    def run(
        self,
        inputs: Sequence[NDArray[Any]],
        sequences: Sequences | None = None,
        kept: int | None = None,
    ) -> Work[list[Floats]]:
        rows = len(inputs[0])
        kept = rows if kept is None else kept
        scratch = np.empty(rows * self._row_floats + _LINE, np.float32)
        scratch = scratch[-scratch.ctypes.data // 4 % _LINE :]

        def held(value: Value, count: int) -> Floats:
            first = rows * self._offsets[value.number]
            return scratch[first : first + count * value.width].reshape(count, value.width)

        for value, given in zip(self._inputs, inputs, strict=True):
            held(value, len(given))[...] = given
        words, (pointers, strides, firsts) = self._words.copy(), self._pointers
        words.ravel()[pointers] = address(scratch) + rows * strides + firsts
        words[: self._wide, _ROWS], words[self._wide :, _ROWS] = rows, kept
        if sequences:
            table, places = sequences
            if (places[:, 2] + -places[:, 3] % PAGE).max() > table.shape[1] * PAGE:
                raise ValueError("a sequence is longer than its pages")
            words[:, _TABLE], words[:, _TABLE_STRIDE] = address(table), table.shape[1]
            words[:, _PLACES] = address(places)
        threads, first = kernel_threads(), 0
        while first < len(words):
            if first:
                yield
            due = self._costs[first] + CORE_GRAIN * threads / rows
            stop = int(self._costs.searchsorted(due, "right"))
            _kernel.transform(self._isa.number, words[first:stop], threads)
            first = stop
        return [held(value, kept) for value in self._outputs]

    def _add(self, kind: str, **operands: Value) -> NDArray[Any]:
        job = np.zeros((), OPERATION)
        job["kind"], job["width"] = KINDS.index(kind), operands["x"].width
        self._jobs.append(job)
        self._operands.append(operands)
        self._wide += not self._narrowed
        return job

    def _point_to_cache(self, job: NDArray[Any], qkv: Value, layer: int) -> None:
        (cache, heads), paged = self._heads(qkv), job["paged"]
        paged["cache"] = self._cache_at + layer * cache.keys.strides[1]
        paged["turns"], paged["page_stride"] = self._turns_at, cache.page_bytes // 4
        paged["heads"], paged["kv_heads"] = heads, cache.kv_heads
        paged["head_width"] = cache.head_width

    def _lay_out(self) -> tuple[dict[int, int], int]:
        """Each value's place in a row's share of the scratch, and that share.

        A value takes the place of one that is no longer read, which is still in a core's cache.
        """
        last = {v.number: n for n, operands in enumerate(self._operands) for v in operands.values()}
        last |= {value.number: len(self._jobs) for value in self._outputs}
        offsets: dict[int, int] = {}
        free: defaultdict[int, list[int]] = defaultdict(list)
        size = 0
        steps = [self._inputs, *(list(operands.values()) for operands in self._operands)]
        for n, values in enumerate(steps, start=-1):
            numbers = dict.fromkeys(value.number for value in values)
            for number in (number for number in numbers if number not in offsets):
                if not free[width := self._widths[number]]:
                    free[width].append(size)
                    size += width + -width % _LINE
                offsets[number] = free[width].pop()
            for number in (number for number in numbers if last[number] == n):
                free[self._widths[number]].append(offsets[number])
        return offsets, size
