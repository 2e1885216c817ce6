"""The steps that every driver takes between a dialect and the front end."""

from collections.abc import Iterator
from dataclasses import replace

from ...codecs.audio import pcm
from ...errors import BadOptionError, UnknownVoiceError
from ...session.events import Audio, Done, Event
from ...session.frontend.front_end import FrontEnd
from ...session.frontend.settings import Settings
from ..dialects.base import SpeechRequest, Turn
from ..dialects.wire import DEFAULT_VOICE


async def resolve(front_end: FrontEnd, request: SpeechRequest, team: str | None = None) -> Settings:
    """Check a request. What a vendor's client sends only by habit gives way if it is refused."""
    options = _chosen(front_end, request, team)
    while True:
        try:
            settings = await front_end.resolve(options, request.container, request.bit_rate, team)
        except BadOptionError as error:
            habit = _habit(request, options, error)
            if habit is None or habit not in options:
                raise
            del options[habit]
        else:
            return replace(settings, fixed_pause=request.pause)


def _chosen(front_end: FrontEnd, request: SpeechRequest, team: str | None) -> dict[str, object]:
    """A vendor's voice that this server lacks means none, and then its model may name one."""
    options = dict(request.options)
    if request.stock_voice and not front_end.has_voice(str(options["voice"]), team):
        del options["voice"]
    if named := request.model:
        if any(model.name == named for model in front_end.models):
            options["model"] = named
        elif "voice" not in options and front_end.has_voice(named, team):
            options["voice"] = named
    return options


def _habit(request: SpeechRequest, options: dict[str, object], error: BadOptionError) -> str | None:
    """The option to try without. Menus offer every model's voices, so the voice comes first."""
    if not isinstance(error, UnknownVoiceError):
        return "language" if request.loose_language and error.option == "language" else None
    if request.model and "model" in options and options.get("voice") != DEFAULT_VOICE:
        return "model"
    return "voice" if request.stock_voice else None


def pieces(turn: Turn, event: Event, limit: int) -> Iterator[Event]:
    """What a turn is given for an event. ``limit`` is in bytes, a multiple of every sample size."""
    # Only raw audio can end with no samples, since a file is never empty.
    if isinstance(event, Done) and not event.samples and turn.has_text and turn.needs_audio:
        silence = pcm.brief_silence(turn.format)
        yield from _split(Audio(pcm.encode(silence, turn.format.encoding), len(silence)), limit)
    yield from _split(event, limit)


def _split(event: Event, limit: int) -> Iterator[Event]:
    if not isinstance(event, Audio) or len(event.data) <= limit:
        yield event
        return
    size = len(event.data)
    for start in range(0, size, limit):
        stop = min(start + limit, size)
        samples = event.samples * stop // size - event.samples * start // size
        yield Audio(event.data[start:stop], samples)
