"""One sequence that an autoregressive model is asked for, as the batcher keeps it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray


class Request(ABC):
    """A prompt, and the tokens that are sampled after it. A family adds the rule that stops it."""

    def __init__(
        self, prompt_length: int, limit: int, key: int, *, shared: int = 0, prefix: bytes = b""
    ) -> None:
        self.prompt_length = prompt_length
        # The most tokens to sample. It may be lowered at any time.
        self.limit = limit
        # With a token's number, it decides that token's noise, whatever else is in the batch.
        self.key = key
        # Requests with an equal ``prefix`` share the cache of their first ``shared`` tokens.
        self.shared, self.prefix = shared, prefix
        # Seconds of audio that its listener has in hand. Those with most are preempted first.
        self.lead = 0.0
        # The tokens that ``accept`` has kept, and those whose passes have been launched.
        self.received = self.sampled = 0

        # The rest is the batcher's. Slot 0 means that it has no place in the cache.
        self.slot = 0
        self.pages: list[int] = []
        self.page_end = 0  # the first position that its pages have no room for
        self.position = 0  # of the next token to launch
        self.decoding = False  # its prefill is over, so each token is the one last sampled
        self.last_step = 0
        self.release: Callable[[Any], None] | None = None

    @property
    def length(self) -> int:
        """The tokens to prefill: the prompt, and after a preemption all that was received."""
        return self.prompt_length + self.received

    @property
    def next_block(self) -> int:
        """The outputs that may gather before the next ``accept``. Blocks cost the host less."""
        return 1

    @abstractmethod
    def accept(self, outputs: NDArray[Any], sign: int) -> None:
        """Take a block of outputs, count its tokens in ``received``, and ``stop`` at the end.

        ``sign`` is the last output's. The array is used again, so copy what is to be kept.
        """

    def prefilled(self, tokens: int) -> None:
        """The runner has launched so many more of its ``length``."""
        self.position += tokens
        self.decoding = self.position == self.length

    def stop(self) -> None:
        """Sample no more, and free its place in the cache."""
        self.limit = 0
        if self.release:
            self.release(self)
