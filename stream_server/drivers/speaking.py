"""The steps that every driver takes between a dialect and the front end."""

from collections.abc import Iterator
from dataclasses import replace

from ...codecs.audio import pcm
from ...errors import BadOptionError, UnknownVoiceError
from ...session.events import Audio, Done, Event
from ...session.frontend.front_end import FrontEnd
from ...session.frontend.settings import Settings
from ..dialects.base import Request, Turn


async def resolve(front_end: FrontEnd, request: Request) -> Settings:
    """Check a request. A vendor's voice that this server lacks means the default voice."""
    try:
        return await front_end.resolve(request.options, request.container, request.bit_rate)
    except BadOptionError as error:
        stock = request.stock_voice and isinstance(error, UnknownVoiceError)
        loose = request.loose_language and error.option == "language"
        if not (stock or loose) or error.option not in request.options:
            raise
        options = {name: value for name, value in request.options.items() if name != error.option}
    return await resolve(front_end, replace(request, options=options))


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
