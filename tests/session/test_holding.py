"""A slow model's first chunk waits for the next segment, and the audio stays what it was."""

import asyncio

import pytest
from listening import eventually, read_until, speak
from tone import tone_service

from legato.errors import GenerationError
from legato.session.events import Audio, Done
from legato.session.frontend import dispatcher
from legato.session.scheduling.forecast import Due, Forecast

pytestmark = pytest.mark.anyio

OPENING, REST = "Sure. And", " here is the rest."


@pytest.fixture
async def service(monkeypatch):
    """No segment that is still to be made would be in time."""

    def dues(_, lane, now):
        return [Due(now, 1.0)] if lane.expects or lane.jobs else []

    with tone_service() as service:
        monkeypatch.setattr(Forecast, "is_slow", True)
        monkeypatch.setattr(Forecast, "dues", dues)
        monkeypatch.setattr(dispatcher, "TEXT_WAIT", 30)
        await speak(service, "Measured.")
        await eventually(lambda: service._admission.capacities[0].holds)
        yield service


async def start(service, **options):
    settings = await service.resolve({"seed": 1, "idle_ms": 60_000, **options})
    utterance = await service.open(settings)
    utterance.push(OPENING)
    return utterance


async def until_held(service):
    await eventually(lambda: any(track.held for track in list(service.engine._runnable)))


def audio(events):
    return b"".join(event.data for event in events if isinstance(event, Audio))


async def test_it_waits_while_the_next_sentence_is_arriving(service, monkeypatch):
    with await start(service) as utterance:
        reading = asyncio.create_task(read_until(utterance, Done))
        await until_held(service)
        assert utterance.place.is_starting
        utterance.push(REST)
        utterance.end()
        held = audio(await reading)
    monkeypatch.setattr(Forecast, "is_slow", False)
    assert held == audio(await speak(service, OPENING + REST, seed=1))


@pytest.mark.parametrize("options", [{"idle_ms": 50}, {"eager": True}])
async def test_it_does_not_wait_for_a_caller_who_pauses_or_is_eager(service, options):
    with await start(service, **options) as utterance:
        await asyncio.wait_for(read_until(utterance, Audio), 20)


async def test_it_does_not_wait_long_for_a_slow_writer(service, monkeypatch):
    monkeypatch.setattr(dispatcher, "TEXT_WAIT", 0.05)
    with await start(service) as utterance:
        await asyncio.wait_for(read_until(utterance, Audio), 20)


async def test_held_speech_is_heard_before_a_later_segments_fault(service, monkeypatch):
    with await start(service) as utterance:
        await until_held(service)
        monkeypatch.setattr("tone.ToneNarrator.begin", lambda *_: 1 / 0)
        utterance.push(REST)
        utterance.end()
        assert audio(await read_until(utterance, Audio))
        with pytest.raises(GenerationError):
            await read_until(utterance, Done)


async def test_a_cancel_frees_what_is_held(service):
    with await start(service):
        await until_held(service)
    await eventually(lambda: not service.engine._runnable)
    assert audio(await speak(service, "The engine goes on."))
