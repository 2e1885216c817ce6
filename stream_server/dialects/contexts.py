"""The turns that a client addresses by id."""

from collections.abc import Iterator
from typing import Generic, TypeVar

from ...errors import BadMessageError
from .base import Frame, Turn
from .wire import Fields, optional, read_frame

TurnT = TypeVar("TurnT", bound=Turn)

MAX_ID_CHARS = 256
# Failed turns are kept, so that the rest of their text is dropped, until there are this many.
_REMEMBERED = 1024


class Contexts(Generic[TurnT]):
    """A bounded map: the driver limits the turns being spoken, and the others are forgotten."""

    def __init__(self) -> None:
        self._turns: dict[str | None, TurnT] = {}

    def __iter__(self) -> Iterator[TurnT]:
        return iter(list(self._turns.values()))

    def get(self, context: str | None) -> TurnT | None:
        return self._turns.get(context)

    def add(self, turn: TurnT) -> TurnT:
        if len(self._turns) >= _REMEMBERED:
            silent = (old for old in self._turns.values() if old.over or not old.begun)
            if (oldest := next(silent, None)) is not None:
                self.remove(oldest.context)
        self._turns[turn.context] = turn
        return turn

    def remove(self, context: str | None) -> None:
        self._turns.pop(context, None)


def context_id(message: Fields) -> str | None:
    context = optional(message, "context_id", str)
    if context is not None and len(context) > MAX_ID_CHARS:
        raise BadMessageError(f'"context_id" may have {MAX_ID_CHARS} characters')
    return context


def salvage(frame: Frame) -> tuple[str, Fields] | None:
    """Find the context of a refused message: clients drop an error that names none."""
    try:
        message = read_frame(frame)
        context = context_id(message)
    except BadMessageError:
        return None
    return None if context is None else (context, message)
