"""What the engine needs of a device itself, for an engine that never imports torch."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext


class Monitor:
    """Make it once the models are loaded. If none of them has loaded torch, it does nothing."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._torch = sys.modules.get("torch")
        self._cuda = self._torch.cuda if self._torch and device.startswith("cuda") else None

    def check(self) -> None:
        """Raise if the device is lost for good, as after an illegal access."""
        if self._cuda:
            self._cuda.synchronize(self._device)

    @contextmanager
    def range(self, name: str) -> Iterator[None]:
        """Name a stretch of work for Nsight Systems on a GPU, and for torch's profiler."""
        # A range of torch's takes 10 µs even if nobody is profiling.
        profiler = self._torch and self._torch.autograd.profiler
        is_profiled = getattr(profiler, "_is_profiler_enabled", True)
        with (
            self._cuda.nvtx.range(name) if self._cuda else nullcontext(),
            profiler.record_function(name) if profiler and is_profiled else nullcontext(),
        ):
            yield
