"""One request's cells, from all masked to all known."""

from collections import deque

import torch
from torch import Tensor

from ...runtime.devices.transfers import Download, upload
from .options import OmniVoiceOptions
from .schedule import reveal_bias, reveal_counts


class Canvas:
    """``prompt`` and ``cells`` are [tokens, codebooks] rows of the embedding table.

    They move to the device with the first pass and stay there, and the schedule is known in
    advance, so the host queues a step without seeing the result of the last.
    """

    def __init__(
        self, prompt: Tensor, cells: Tensor, options: OmniVoiceOptions, noise: torch.Generator
    ) -> None:
        self.prompt = prompt
        self.cells = cells
        self.guidance = options.guidance
        self.frames, self._codebooks = cells.shape
        # Guidance compares the whole prompt with a second document: the canvas alone.
        self.documents = [len(prompt) + self.frames] + [self.frames] * bool(self.guidance)
        # How many cells each of the remaining steps reveals.
        self.counts = deque(reveal_counts(cells.numel(), options.steps))
        self.steps = len(self.counts)
        self._temperature = options.position_temperature
        self._noise = noise
        self.bias = reveal_bias(self.frames, self._codebooks, self._temperature, noise)
        # The cells on the host, once the device has finished the last step.
        self.result: Tensor | None = None

    def rows(self, device: torch.device) -> list[Tensor]:
        """Its documents' tokens, in order."""
        if self.cells.is_cpu:
            self.prompt, self.cells = upload(self.prompt, device), upload(self.cells, device)
        return [self.prompt] + [self.cells] * len(self.documents)

    def advance(self, cells: Tensor) -> None:
        """Take the outcome of a step, which the device may not have computed yet."""
        self.cells = cells
        self.counts.popleft()
        if self.counts:
            self.bias = reveal_bias(self.frames, self._codebooks, self._temperature, self._noise)

    def finish(self, cells: Download) -> None:
        self.result = torch.from_numpy(cells.numpy())
