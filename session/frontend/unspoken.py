"""The text that a caller has sent and that has not been looked at yet."""

import time
from collections import deque
from enum import Enum

from ...errors import TooLargeError

# Characters that may wait to be spoken: some three hours of speech.
MAX_TEXT = 200_000
# Fragments are joined up to this length, since a short one takes far more memory than its text.
JOINED_CHARS = 1024


class Mark(Enum):
    """A place in the text that is answered once the speech before it is out."""

    FLUSH = "flush"
    END = "end"


class Unspoken:
    """A bounded queue of fragments and marks, for the event loop alone."""

    def __init__(self) -> None:
        self._items: deque[str | Mark] = deque()
        self._taken = 0  # of the first fragment
        self.chars = 0
        self.last_text_at = 0.0

    def __bool__(self) -> bool:
        return bool(self._items)

    def add(self, item: str | Mark) -> None:
        size = len(item) if isinstance(item, str) else 0
        if self.chars + size > MAX_TEXT or len(self._items) > 2 * MAX_TEXT:
            raise TooLargeError(
                f"at most {MAX_TEXT:,} characters may wait to be spoken, and this text was "
                "dropped; send it in parts as the audio arrives"
            )
        self.chars += size
        self.last_text_at = time.perf_counter()
        match self._items[-1] if self._items else None, item:
            case str(last), str(text) if len(last) + size <= JOINED_CHARS:
                self._items[-1] = last + text
            case _:
                self._items.append(item)

    def take(self, most: int) -> tuple[str, Mark | None]:
        """Remove up to ``most`` characters, and the mark that comes right after them, if any."""
        text = ""
        while len(text) < most and self._items and isinstance(head := self._items[0], str):
            part = head[self._taken : self._taken + most - len(text)]
            text += part
            self._taken += len(part)
            if self._taken == len(head):
                self._items.popleft()
                self._taken = 0
        self.chars -= len(text)
        if self._items and isinstance(mark := self._items[0], Mark):
            self._items.popleft()
            return text, mark
        return text, None
