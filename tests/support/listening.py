"""Reading a service's utterances in tests."""

import anyio

from legato.session.events import Audio


async def speak(service, *fragments, **options):
    """Every event of one utterance."""
    with await service.open(await service.resolve(options)) as utterance:
        for fragment in fragments:
            utterance.push(fragment)
        utterance.end()
        return [event async for event in utterance]


async def read_until(utterance, kind):
    """The events up to and including the next one of that kind."""
    events = []
    with anyio.fail_after(30):
        while not events or not isinstance(events[-1], kind):
            events.append(await anext(utterance))
    return events


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def audio_of(events):
    return b"".join(event.data for event in only(Audio, events))


async def eventually(condition):
    """Wait for something that another thread brings about and does not announce."""
    with anyio.fail_after(30):
        while not condition():  # noqa: ASYNC110
            await anyio.sleep(0.002)
