"""What one request says of its voice's clip, for a model that can adapt a voice to it."""

from dataclasses import dataclass

# Among a request's options. Only a dialect can give it, since no wire carries such a value.
HINTS = "hints"


@dataclass(frozen=True, slots=True)
class ClipHints:
    transcript: str | None = None
    # Whether it serves only for a voice that has none of its own.
    is_fallback: bool = False
    language: str | None = None
    # The ids of voices whose timbre is mixed in. One that the model cannot speak is left out.
    others: tuple[str, ...] = ()
