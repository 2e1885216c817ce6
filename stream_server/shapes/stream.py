"""What a client sends on ``/v1/stream``."""

from typing import Literal

from .base import Shape, required


class Text(Shape):
    """Adds text to the utterance, and starts one if none is open."""

    type: Literal["text"]
    text: str = required("Any fragment, down to one character.")


class Flush(Shape):
    """Speaks the text that is waiting. The utterance goes on."""

    type: Literal["flush"]


class End(Shape):
    """Says that the utterance's text is complete."""

    type: Literal["end"]


class Cancel(Shape):
    """Drops the utterance being spoken and all that wait behind it."""

    type: Literal["cancel"]


class Configure(Shape):
    """Changes options for the utterances that start after it. `null` restores a default."""

    type: Literal["configure"]
