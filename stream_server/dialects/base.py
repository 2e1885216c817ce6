"""What a dialect is to the drivers.

A dialect reads a client's messages as commands. Each command names a ``Turn``: one utterance as
that client sees it, which writes the utterance's events in the client's own shapes.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, TypeAlias

from ...codecs.audio.formats import AudioFormat, Container
from ...errors import BadInputError, LegatoError
from ...session.events import Audio, Event
from ..failures import close_code_of


class IdleError(BadInputError):
    """Nothing was sent or read for longer than the server allows."""

    code = "idle_timeout"


@dataclass(frozen=True, slots=True)
class Close:
    """The last message of a connection. The code is a websocket's."""

    code: int = 1000
    reason: str = ""

    @classmethod
    def because(cls, error: LegatoError) -> "Close":
        going_away = 1001
        return cls(going_away if isinstance(error, IdleError) else close_code_of(error), error.code)


Frame: TypeAlias = str | bytes
Messages: TypeAlias = Sequence[Frame | Close]


@dataclass(frozen=True, slots=True)
class SpeechRequest:
    """How a client wants to be spoken to. Options have their ``/v1/stream`` names."""

    options: Mapping[str, object] = field(default_factory=dict)
    container: Container = "raw"
    bit_rate: int | None = None
    # The voice looks like one of the vendor's own, so the default may stand in for it.
    stock_voice: bool = False
    # The vendor's languages are not the model's, so one that is refused is left out.
    loose_language: bool = False
    # The vendor's field for a model, which counts only if it names a loaded model or a voice.
    model: str | None = None
    # Seconds between sentences, in place of the model's own.
    pause: float | None = None


class Turn:
    """One utterance in a dialect's terms. This base gives bare audio.

    Turns with the same ``context`` are spoken one after another, and others side by side.
    """

    # Whether text past a limit is dropped alone. Most clients take any error as a turn's end.
    survives_overflow: ClassVar[bool] = False
    # Whether text with nothing to say must still give audio. LiveKit and Pipecat fail a turn
    # that gives none.
    needs_audio: ClassVar[bool] = True
    # How long it may stay open with no text, where clients are known to abandon turns.
    patience_seconds: ClassVar[float] = math.inf

    format: AudioFormat  # set by the driver before the first event

    def __init__(self, request: SpeechRequest, context: str | None = None) -> None:
        self.request = request
        self.context = context
        # Text to put before its own. It may be set until the turn before it is over.
        self.lead_in = ""
        # Set by the driver at the first command. Until then the turn costs nothing.
        self.begun = False
        self.has_text = False  # set by the driver
        # Set by the driver once the turn is done, cancelled or failed. Commands for it are then
        # ignored, so the rest of a refused text cannot start a new utterance.
        self.over = False

    def render(self, event: Event) -> Messages:
        """Write one event. Whatever this returns will be sent, even if a cancel comes next."""
        return [event.data] if isinstance(event, Audio) else []

    def heartbeat(self) -> Messages:
        """Write an audio message with no samples, for clients that give a quiet turn up."""
        return []

    def fail(self, error: LegatoError) -> Messages:
        """Write the error that ends this turn."""
        return []


@dataclass(frozen=True, slots=True)
class Say:
    """Add text. Empty text only keeps an open turn from expiring."""

    turn: Turn
    text: str
    # Flush if this many seconds pass with no more text.
    flush_after: float | None = None


@dataclass(frozen=True, slots=True)
class Flush:
    """Speak the buffered text now. The turn goes on, and sees ``Flushed`` if ``answered``."""

    turn: Turn
    answered: bool = False


@dataclass(frozen=True, slots=True)
class End:
    """The turn's text is complete."""

    turn: Turn


@dataclass(frozen=True, slots=True)
class Fail:
    """End a turn with an error."""

    turn: Turn
    error: LegatoError


@dataclass(frozen=True, slots=True)
class Cancel:
    """Drop every turn of a context, speaking or queued, without a word."""

    context: str | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    """Send these at once."""

    messages: Messages


@dataclass(frozen=True, slots=True)
class Propose:
    """Check a request before the next message is read. ``adopt`` is given a good one's voice."""

    request: SpeechRequest
    adopt: Callable[[str], Messages]


@dataclass(frozen=True, slots=True)
class Finish:
    """Close the connection once every turn is over."""


Command: TypeAlias = Say | Flush | End | Fail | Cancel | Reply | Propose | Finish


class SocketDialect(ABC):
    """The state of one connection. A constructor never raises, so that errors have a shape."""

    @property
    def awaits_text(self) -> bool:
        """Whether the client has announced a turn, which it could not send again if cut off."""
        return False

    def request(self) -> SpeechRequest | None:
        """The options that the handshake fixed, to be checked before any message is read."""
        return None

    def greet(self, voice: str, audio: AudioFormat) -> Messages:
        """Write what follows a good ``request``."""
        return []

    @abstractmethod
    def parse(self, frame: Frame) -> Sequence[Command]:
        """Read one message, or raise a ``LegatoError`` and stay as before."""

    @abstractmethod
    def error(self, error: LegatoError) -> Messages:
        """Write an error that belongs to no turn."""

    def farewell(self) -> Messages:
        """Write what comes between the last turn and the close that ``Finish`` asked for."""
        return []

    def refuse(self, frame: Frame, error: LegatoError) -> Sequence[Command]:
        """Answer a message that cannot be used."""
        return [Reply(self.error(error))]


@dataclass(frozen=True, slots=True)
class Call:
    """One HTTP request for speech. With no ``media_type`` the body has its audio format's."""

    turn: Turn
    text: str
    media_type: str | None = None
    # The client expects a whole file, so a WAV is held back until its header can state its length.
    whole: bool = False
