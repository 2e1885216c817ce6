"""Fits a kernel into the shared memory that a card has: 227 KiB on Hopper, and 99 on a GeForce."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from triton import OutOfResources


class Fitted:
    """Decorates a kernel that loads its tiles in stages, ahead of their use.

    If the stages that a launch asks for do not fit, it takes fewer. That changes no result.
    """

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel

    def __getitem__(self, grid: tuple[int, ...]) -> Callable[..., None]:
        return partial(_launch, self.kernel[grid])


def _launch(launch: Callable[..., None], *given: object, num_stages: int, **named: object) -> None:
    for stages in range(num_stages, 1, -1):
        with suppress(OutOfResources):  # Triton raises it before anything has run.
            return launch(*given, num_stages=stages, **named)
    return launch(*given, num_stages=1, **named)
