"""Keeps the host one step ahead of the device, so that neither waits for the other."""

from collections.abc import Callable


class Overlap:
    """A step queues its work on the device, and then takes the results of the step before.

    The device has work while the host plans, and never more than two steps of it, so a newcomer or
    a cancel waits one step at most. If it is not ``enabled``, a step takes its own results.
    """

    def __init__(self, *, enabled: bool) -> None:
        self.enabled = enabled
        self._earlier: list[Callable[[], object]] = []
        self._current: list[Callable[[], object]] = []

    def defer(self, collect: Callable[[], object]) -> None:
        """``collect`` waits for some of this step's work, and takes its results."""
        self._current.append(collect)

    def end_step(self, *, finish: bool = False) -> None:
        """Collect the earlier step, and this one too if it must ``finish``."""
        due, self._earlier, self._current = self._earlier, self._current, []
        if finish or not self.enabled:
            due, self._earlier = due + self._earlier, []
        for collect in due:
            collect()
