"""The steps that every driver takes between a dialect and the service."""

from collections.abc import Iterator

from ...errors import UnknownVoiceError
from ...session.events import Audio, Event
from ...session.service import Service
from ...session.settings import Settings
from ..dialects.base import Request


async def resolve(service: Service, request: Request) -> Settings:
    """Check a request. A vendor's voice that this server lacks means the default voice."""
    try:
        return await service.resolve(request.options, request.container, request.bit_rate)
    except UnknownVoiceError:
        if not request.stock_voice:
            raise
    options = {name: value for name, value in request.options.items() if name != "voice"}
    return await service.resolve(options, request.container, request.bit_rate)


def split(event: Event, limit: int) -> Iterator[Event]:
    """Cut audio into pieces of at most ``limit`` bytes, a multiple of every sample size."""
    if not isinstance(event, Audio) or len(event.data) <= limit:
        yield event
        return
    size = len(event.data)
    for start in range(0, size, limit):
        stop = min(start + limit, size)
        samples = event.samples * stop // size - event.samples * start // size
        yield Audio(event.data[start:stop], samples)
