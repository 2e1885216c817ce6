"""Work that a GPU does beside the rest of a step, and may go on with after it."""

from contextlib import AbstractContextManager
from functools import cache

import torch


class SideStream:
    """On a CPU, the work is simply done at once."""

    def __init__(self, device: torch.device) -> None:
        self._stream = _stream_of(device) if device.type == "cuda" else None
        self._last_step: torch.cuda.Event | None = None

    def current(self) -> AbstractContextManager[object]:
        """Tensors that are made under this must be used only under it, which keeps them safe."""
        return torch.cuda.stream(self._stream)

    def end_step(self, *, finish: bool) -> None:
        """Wait for earlier steps' work, so none piles up, and if ``finish`` for this one's."""
        if self._stream:
            earlier, self._last_step = self._last_step, self._stream.record_event()
            if awaited := self._last_step if finish else earlier:
                awaited.synchronize()


@cache
def _stream_of(device: torch.device) -> torch.cuda.Stream:
    """Models share it. Torch has few streams to hand out, and then hands out the same again."""
    return torch.cuda.Stream(device)
