"""Copies between the host and a GPU that make neither wait for the other."""

import torch
from torch import Tensor

# Up to this size, CUDA takes a copy of ordinary memory at once. Past it, it waits for the stream.
_INLINE_BYTES = 64 << 10


def upload(values: Tensor, device: torch.device) -> Tensor:
    return sendable(values, device).to(device, non_blocking=True)


def sendable(values: Tensor, device: torch.device) -> Tensor:
    """The values, in memory from which a ``non_blocking`` copy to the device really is so."""
    if device.type != "cuda" or values.is_cuda or values.nbytes < _INLINE_BYTES:
        return values
    pinned = torch.empty(values.shape, dtype=values.dtype, pin_memory=True)
    pinned.numpy()[...] = values.numpy()  # A torch copy would wake its pool of threads.
    return pinned


class Download:
    """A tensor on its way to the host, behind all that the current stream has yet to do."""

    def __init__(self, values: Tensor) -> None:
        self._values = values.to("cpu", non_blocking=True)
        stream = torch.cuda.current_stream(values.device) if values.is_cuda else None
        self._arrival = stream.record_event() if stream else None

    def done(self) -> bool:
        return self._arrival is None or self._arrival.query()

    def result(self) -> Tensor:
        if self._arrival:
            self._arrival.synchronize()
        return self._values
