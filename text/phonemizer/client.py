"""What a model family calls. Each process has its own workers, started on first use."""

import atexit
import os
from collections.abc import Sequence
from typing import NamedTuple

from .pool import Limits, Pool

_ESPEAK = Limits(workers=4, answer_seconds=5, start_seconds=60)
# The other engines are larger and slower, and one downloads its model when it first starts.
_NEURAL = Limits(workers=2, answer_seconds=30, start_seconds=1800)

_pools: dict[str, Pool] = {}


class Transcription(NamedTuple):
    phonemes: list[str]
    # Each word's phonemes out of context, if they were asked for.
    alone: list[str]


def transcribe(engine: str, voice: str, words: Sequence[str], *, each_alone: bool) -> Transcription:
    """One round trip to a worker of one of ``engines``. Any thread may call this."""
    request = {"voice": voice, "words": words, "each_alone": each_alone}
    return Transcription(**_pool(engine).ask(request))


def _pool(engine: str) -> Pool:
    if engine not in _pools:
        _pools.setdefault(engine, Pool(engine, _ESPEAK if engine == "espeak" else _NEURAL))
    return _pools[engine]


@atexit.register
def end_workers() -> None:
    """A later ``transcribe`` starts new ones."""
    while _pools:
        _pools.popitem()[1].close()


if hasattr(os, "register_at_fork"):
    # A forked child must not talk on its parent's pipes.
    os.register_at_fork(after_in_child=_pools.clear)
