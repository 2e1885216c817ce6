"""A function of tensors that is a CUDA graph on a GPU, and pauses on a CPU."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .graphs import Graphs
from .transfers import upload_into
from .work import Work, complete


class Graphed:
    """A graph's arguments are padded with zeros, which the function must take for padding.

    The first arguments and the result have a row for each token, and are padded to one of
    ``sizes``. Those that follow are always padded to their full length.
    """

    def __init__(
        self,
        function: Callable[..., Work[Tensor]],
        by_token: Sequence[Tensor],
        others: Sequence[Tensor],
        sizes: Sequence[int],
        *,
        captured: bool,
    ) -> None:
        """``by_token`` shows one row of each first argument, and ``others`` the rest in full."""
        self._function = function
        self._device, self._captured = by_token[0].device, captured
        self._most = max(sizes) if captured else 0
        self._by_token = [row.new_zeros(self._most, *row.shape) for row in by_token]
        self._others = [torch.zeros_like(other) for other in others]
        self._result: Tensor | None = None
        self._is_warm = False
        self._graphs = Graphs(self._fill_result, sizes, self._device if captured else None)

    def __call__(self, *arguments: Tensor) -> Work[Tensor]:
        """The arguments may be on the host. It never waits for the device."""
        if not self._captured:
            placed = zip(arguments, [*self._by_token, *self._others], strict=True)
            work = self._function(*(given.to(like) for given, like in placed))
            return (yield from work) if self._device.type == "cpu" else complete(work)
        tokens = len(arguments[0])
        size = self._graphs.padded(tokens)
        for given, buffer in zip(arguments, self._buffers(size), strict=True):
            upload_into(buffer[: len(given)], given)
            if len(given) < len(buffer):
                buffer[len(given) :].zero_()
        self._graphs.run(size)
        assert self._result is not None
        return self._result[:tokens].clone()

    def warm_up(self) -> None:
        if self._is_warm:
            return  # Another model shares it, and may be speaking through these buffers.
        self._is_warm = True
        for buffer in self._buffers(self._most):
            buffer.zero_()
        self._graphs.warm_up()

    def _buffers(self, size: int) -> list[Tensor]:
        return [*(buffer[:size] for buffer in self._by_token), *self._others]

    def _fill_result(self, size: int) -> None:
        result = complete(self._function(*self._buffers(size)))
        if self._result is None:
            self._result = result.new_empty(self._most, *result.shape[1:])
        self._result[:size] = result
