"""The messages of Deepgram's websocket ``/v2/speak``, beside those that ``/v1/speak`` has too."""

from typing import Annotated, Literal

from pydantic import Field, FiniteFloat

from .base import Shape, optional, required

_TURN = "A random id of the turn."
_UNCOUNTED = "Always 0, since they are not counted."


class FluxControl(Shape):
    """`Flush` ends the turn, and `Close` hangs up once all has been spoken."""

    type: Literal["Flush", "Close"]


class FluxOffset(Shape):
    type: Literal["time_ms"] = "time_ms"
    value: Annotated[int, Field(ge=0, le=2**53)] = required(
        "Milliseconds of audio that have been played since the connection opened."
    )


class FluxInterrupt(Shape):
    """Drops every turn that has not been heard."""

    type: Literal["Interrupt"]
    playback_offset: FluxOffset | None = optional("Give it to learn which words were heard.")


class FluxSettings(Shape):
    speed: FiniteFloat | None = optional("How fast to speak, as a factor.")


class FluxConfigure(FluxSettings):
    """Sets the speed of the turns that begin after it."""

    type: Literal["Configure"]


class FluxConnected(Shape):
    """The first message."""

    type: Literal["Connected"]
    request_id: str = required("A random id.")
    model_name: str = required("The id of the voice that was chosen.")
    model_version: str = required("Always `legato`.")
    model_uuids: list[str] = required("Holds only `model_name`.")


class FluxProgress(Shape):
    """`SpeechStarted` comes before a turn's audio, and `Flushed` after it."""

    type: Literal["SpeechStarted", "Flushed"]
    speech_id: str = required(_TURN)


class FluxControls(Shape):
    pronunciations_applied: int = required(_UNCOUNTED)
    breaks_applied: int = required(_UNCOUNTED)
    pronunciation_warnings: int = required(_UNCOUNTED)


class FluxTurn(Shape):
    speech_id: str = required(_TURN)
    audio_duration_ms: int = required("How much of its audio was sent.")
    input_character_count: int = required("How long its text is.")
    billable_character_count: int = required("The same as `input_character_count`.")
    controls_applied: FluxControls = required("Counts of the controls in its text.")


class FluxSpeechMetadata(FluxTurn):
    """The last message of a turn."""

    type: Literal["SpeechMetadata"]


class FluxInterrupted(Shape):
    """Answers `Interrupt`. No more of the dropped turns' audio follows."""

    type: Literal["SpeechInterrupted"]
    audio_played_ms: int = required("The offset that was given, or else all the audio sent.")
    text_spoken: str = optional("The turn's text, up to the last whole word that was heard.")
    text_remaining: str = optional("The rest of its text.")
    metadata: FluxTurn = required("The turn that was interrupted.")


class FluxConfigured(Shape):
    """Answers a `Configure` that was taken."""

    type: Literal["ConfigureSuccess"]
    applied: FluxSettings = required("What it set.")


class FluxNotConfigured(Shape):
    """Answers a `Configure` that changed nothing."""

    type: Literal["ConfigureFailure"]
    code: Literal["SPEED_OUT_OF_RANGE"] = required("The cause.")
    field: Literal["speed"] = required("The field at fault.")
    value: float = required("The value that was refused.")
    description: str = required("The cause and the fix, in words.")


class FluxSessionMetadata(Shape):
    """The last message, which answers `Close`."""

    type: Literal["SessionMetadata"]
    total_audio_duration_ms: int = required("The audio sent, less what was interrupted unheard.")
    total_input_character_count: int = required("How long all the text was.")
    total_billable_character_count: int = required("The same as `total_input_character_count`.")
