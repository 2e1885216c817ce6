"""A stretch of V5's mel on its way from noise, a step at a time."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ...runtime.devices.work import Work

# Of a canvas with its prompt.
MOST_FRAMES = 1000

# With a cache threshold, so many first steps are still whole, and one frame in so many is compared.
_WHOLE_STEPS, _COMPARED = 8, 4


class _Added(NamedTuple):
    """What the early and the late blocks added at a whole step."""

    early: Tensor
    late: Tensor
    allowed_change: Tensor


@dataclass(slots=True, eq=False)
class Branch:
    """One of the DiT's views of a canvas: with the prompt's mel, or for guidance without it."""

    canvas: "Canvas"
    # The part of the DiT's input that no step changes: [frames, width].
    condition: Tensor
    _last_whole: _Added | None = None

    def steadiness(self, entered: Tensor, early: Tensor) -> Tensor | None:
        """Whether the early blocks add much what they did before. ``None`` is a sure no."""
        if self._last_whole is None:
            return None
        change = early[::_COMPARED] - entered[::_COMPARED] - self._last_whole.early
        return change.abs().mean() < self._last_whole.allowed_change

    def guess(self, early: Tensor) -> Tensor:
        """What the late blocks would give, if it is steady."""
        assert self._last_whole is not None
        return early + self._last_whole.late

    def remember(self, entered: Tensor, early: Tensor, late: Tensor) -> None:
        canvas = self.canvas
        if canvas.threshold and canvas.step + 1 >= _WHOLE_STEPS:
            added = early[::_COMPARED] - entered[::_COMPARED]
            self._last_whole = _Added(added, late - early, canvas.threshold * added.abs().mean())


class Canvas:
    def __init__(
        self, noise: Tensor, conditions: list[Tensor], steps: int, guidance: float, threshold: float
    ) -> None:
        """``noise`` covers the new frames, and each of ``conditions`` the prompt's before them."""
        self.noisy = noise.new_zeros(len(conditions[0]), noise.shape[1])
        # The prompt's frames stay zero.
        self.mel = self.noisy[-len(noise) :].copy_(noise)
        self.branches = [Branch(self, condition) for condition in conditions]
        self.step, self.steps = 0, steps
        self.threshold = threshold
        self._guidance = guidance
        # The step that is under way, on a device where one pauses.
        self.work: Work[None] | None = None

    @property
    def done(self) -> bool:
        return self.step == self.steps

    @property
    def footprint(self) -> int:
        """The frames of a pass that it takes."""
        return len(self.noisy) * len(self.branches)

    def advance(self, velocities: Tensor) -> None:
        """One step of Euler's method, from its branches' velocities end to end."""
        prompted, *others = velocities.float().chunk(len(self.branches))
        velocity = torch.lerp(prompted, others[0], -self._guidance) if others else prompted
        self.mel.add_(velocity[-len(self.mel) :], alpha=1 / self.steps)
        self.step += 1

    def close(self) -> None:
        """Its branches and its work refer back to it, and would wait for the garbage collector."""
        self.branches, self.work = [], None
