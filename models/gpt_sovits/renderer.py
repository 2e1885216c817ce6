"""What lies between a segment's tokens and the vocoder, whichever version it is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...runtime.devices.transfers import Download
from ..description import Reference
from .canvas import Canvas
from .options import SovitsOptions
from .prompt import SovitsPrompt


class RenderInput(NamedTuple):
    """All that its frames depend on."""

    tokens: Sequence[int]
    prompt: SovitsPrompt
    voice: Reference
    options: SovitsOptions
    random: np.random.Generator


class Frames(NamedTuple):
    """The vocoder's next input."""

    values: Download
    last: bool


class Renderer(ABC):
    @abstractmethod
    def render(self, segment: RenderInput) -> Iterator[Frames | Canvas | None]:
        """``None`` is a pause. After a ``Canvas`` it must not be resumed until that is denoised."""

    @abstractmethod
    def warm_up(self) -> None: ...
