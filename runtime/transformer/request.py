"""One sequence that an autoregressive model is asked for, as the batcher keeps it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from numpy.typing import NDArray


# Slots, because the batcher reads these for every stream in every step.
@dataclass(slots=True, eq=False)
class Request(ABC):
    """A prompt, and the tokens that are sampled after it. A family adds the rule that stops it."""

    prompt_length: int
    # The most tokens to sample. It may be lowered at any time.
    limit: int
    # With a token's number, it decides that token's noise, whatever else is in the batch.
    key: int
    _: KW_ONLY
    # Requests with an equal ``prefix`` share the cache of their first ``shared`` tokens.
    shared: int = 0
    prefix: bytes = b""
    # Seconds of audio that its listener has in hand. Those with most are preempted first.
    lead: float = 0.0
    # The tokens that ``accept`` has kept, and those whose passes have been launched.
    received: int = 0
    sampled: int = 0

    # The rest is the batcher's. Slot 0 means that it has no place in the cache.
    slot: int = 0
    pages: list[int] = field(default_factory=list)
    page_end: int = 0  # the first position that its pages have no room for
    position: int = 0  # of the next token to launch
    decoding: bool = False  # its prefill is over, so each token is the one last sampled
    last_step: int = 0
    release: Callable[[Any], None] | None = None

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
