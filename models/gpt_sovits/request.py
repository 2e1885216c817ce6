"""One segment's tokens: what they depend on, and when they stop."""

import numpy as np
from numpy.typing import NDArray

from ...errors import GenerationError
from ...runtime.transformer.request import Request
from ...runtime.transformer.sampler_constants import FAILED, is_greedy
from .options import MOST_TOKENS, SovitsOptions
from .prompt import SovitsPrompt

# On the host, in place of the class that ends a segment.
END = -2
# The cap is three seconds and then about twice an ordinary pace, which is 2 or 3 tokens a phone.
_SPARE_TOKENS, _TOKENS_A_PHONE = 75, 6
# Nothing has been heard when a segment reaches that cap, so it is sampled again, this often.
_REDRAWS = 2


class TokenRequest(Request):
    def __init__(
        self, prompt: SovitsPrompt, clip: NDArray[np.int64], options: SovitsOptions, key: int
    ) -> None:
        """The sequence goes on from ``clip``, the voice's tokens."""
        self.prompt, self.clip, self.options = prompt, clip, options
        self.phones = sum(len(each.phones) for each in (prompt.transcript, prompt.segment) if each)
        by_length = min(_SPARE_TOKENS + _TOKENS_A_PHONE * len(prompt.segment.phones), MOST_TOKENS)
        self._cap = options.max_frames or by_length
        super().__init__(self.phones + len(clip), self._cap, key)
        # A caller's own cap is no sign of a fault, and greedy sampling would only repeat one.
        greedy = is_greedy(options.temperature, options.top_k)
        self._redraws = 0 if options.max_frames or greedy else _REDRAWS
        self.tokens: list[int] = []
        self.ended = False
        self.error: Exception | None = None

    @property
    def truncated(self) -> bool:
        return len(self.tokens) == self._cap

    def accept(self, outputs: NDArray[np.int64], sign: int) -> None:
        for token in outputs.ravel().tolist():
            if token == FAILED:
                fix = "check the weights, or use --dtype float32"
                self.error = GenerationError(f"the model's output is not finite; {fix}")
            elif token != END:
                self.tokens.append(token)
                self.received += 1
            if self.truncated and self._redraws:
                self._redraw()
                return
            if token < 0 or self.truncated:
                self.stop()
                return

    def stop(self) -> None:
        self.ended = True
        super().stop()

    def _redraw(self) -> None:
        super().stop()
        self._redraws -= 1
        self.tokens, self.received, self.sampled, self.limit = [], 0, 0, self._cap
        self.key = int(np.random.SeedSequence(self.key).generate_state(1)[0])
