"""One utterance from models in this process or from a server, behind the same two calls."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, NamedTuple

from ...session.events import Event
from ..client import Client
from ..client.remote import Option

if TYPE_CHECKING:
    from ...session.frontend.front_end import FrontEnd

_FLOATS = {"encoding": "pcm_f32le"}


class Speech(NamedTuple):
    """The events of an utterance whose audio is float32."""

    sample_rate: int
    events: AsyncIterator[Event]


@asynccontextmanager
async def remote_speech(
    url: str, api_key: str | None, options: Mapping[str, Option], text: AsyncIterable[str]
) -> AsyncIterator[Speech]:
    async with Client(url, api_key=api_key, **{**options, **_FLOATS}) as client:
        yield Speech(client.ready.sample_rate, client.speak(text))


@asynccontextmanager
async def local_speech(
    front_end: "FrontEnd", options: Mapping[str, Option], text: AsyncIterable[str]
) -> AsyncIterator[Speech]:
    settings = await front_end.resolve({**options, **_FLOATS})
    with await front_end.open(settings) as utterance:

        async def feed() -> None:
            try:
                async for block in text:
                    utterance.push(block)
            except Exception:
                utterance.cancel()  # ends the reader's loop, after which the error is raised
                raise
            utterance.end()

        feeder = asyncio.create_task(feed())
        try:
            yield Speech(settings.format.sample_rate, aiter(utterance))
            await feeder
        finally:
            feeder.cancel()
