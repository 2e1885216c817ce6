"""Copies between the host and a GPU that make neither wait for the other.

Each is queued on the current CUDA stream. Torch does not reuse pinned memory until the copies that
touch it have run, so a caller may drop a buffer as soon as it has been handed over.
"""

from typing import Any, TypeAlias

import torch
from numpy.typing import NDArray
from torch import Tensor

Values: TypeAlias = Tensor | NDArray[Any]

# Up to this size, CUDA takes a copy of ordinary memory at once. Past it, it waits for the stream.
_INLINE_BYTES = 64 << 10


def staging(shape: int | tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """Host memory to fill in place and upload with no further copy. Never write it after that."""
    return torch.empty(shape, dtype=dtype, pin_memory=device.type == "cuda")


def upload(values: Values, device: torch.device) -> Tensor:
    """On a CPU nothing is copied, so the result shares the memory of ``values``."""
    return _sendable(values, device).to(device, non_blocking=True)


def upload_into(target: Tensor, values: Values) -> None:
    target.copy_(_sendable(values, target.device), non_blocking=True)


def _sendable(values: Values, device: torch.device) -> Tensor:
    if not isinstance(values, Tensor):
        values = torch.from_numpy(values if values.flags.writeable else values.copy())
    if values.nbytes < _INLINE_BYTES or device.type != "cuda":
        return values
    if values.is_cuda or values.is_pinned():
        return values
    pinned = staging(values.shape, values.dtype, device)
    pinned.numpy()[...] = values.numpy()  # A torch copy would wake its pool of threads.
    return pinned


class Fence:
    """Stands behind all the work that the device's current stream has been given so far."""

    def __init__(self, device: torch.device) -> None:
        on_gpu = device.type == "cuda"
        self._event = torch.cuda.current_stream(device).record_event() if on_gpu else None

    def done(self) -> bool:
        return self._event is None or self._event.query()

    def wait(self) -> None:
        if self._event:
            self._event.synchronize()


class Download(Fence):
    """A copy of a tensor on its way to the host. Later work on the stream may overwrite the tensor.

    From a GPU it lands in pinned memory, which is scarce: copy what must be kept for long.
    """

    def __init__(self, values: Tensor) -> None:
        self._values = values.to(
            "cpu", non_blocking=values.is_cuda, copy=True, memory_format=torch.contiguous_format
        )
        super().__init__(values.device)

    def numpy(self) -> NDArray[Any]:
        """Wait for it."""
        self.wait()
        return self._values.numpy()
