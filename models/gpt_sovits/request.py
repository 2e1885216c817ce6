"""One segment's tokens: what they depend on, and when they stop."""

import numpy as np
from numpy.typing import NDArray

from ...errors import GenerationError
from ...runtime.transformer.request import Request
from ...runtime.transformer.sampler_constants import FAILED
from .options import SovitsOptions
from .prompt import SovitsPrompt

# On the host, in place of the class that ends a segment.
END = -2


class TokenRequest(Request):
    def __init__(
        self, prompt: SovitsPrompt, clip: NDArray[np.int64], options: SovitsOptions, key: int
    ) -> None:
        """The sequence goes on from ``clip``, the voice's tokens."""
        self.prompt, self.clip, self.options = prompt, clip, options
        self.phones = sum(len(each.phones) for each in (prompt.transcript, prompt.segment) if each)
        super().__init__(self.phones + len(clip), options.max_frames, key)
        self.tokens: list[int] = []
        self.ended = False
        self.error: Exception | None = None

    @property
    def truncated(self) -> bool:
        return len(self.tokens) == self.options.max_frames

    def accept(self, outputs: NDArray[np.int64], sign: int) -> None:
        for token in outputs.ravel().tolist():
            if token == FAILED:
                fix = "check the weights, or use --dtype float32"
                self.error = GenerationError(f"the model's output is not finite; {fix}")
            elif token != END:
                self.tokens.append(token)
                self.received += 1
            if token < 0 or self.truncated:
                self.stop()
                return

    def stop(self) -> None:
        self.ended = True
        super().stop()
