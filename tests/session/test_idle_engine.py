"""An engine that falls idle gives the heap that its work freed back to the system."""

import pytest
from listening import eventually, read_until, speak
from tone import ToneModel, tone_service

from legato.session.engine import engine
from legato.session.events import Audio

pytestmark = pytest.mark.anyio


async def test_the_heap_is_trimmed_after_long_work_once_no_utterance_is_open(monkeypatch):
    trims = []
    monkeypatch.setattr(engine, "_TRIM_AFTER", float("inf"))
    monkeypatch.setattr(engine, "trim_heap", lambda: trims.append(True))
    with tone_service(ToneModel(), max_streams=2) as service:
        await speak(service, "Too little work.")
        with await service.open(await service.resolve({})) as utterance:
            utterance.push("This one stays open. And")
            await read_until(utterance, Audio)
            monkeypatch.setattr(engine, "_TRIM_AFTER", 0.0)
            await speak(service, "Enough work.")
            assert not trims
        await eventually(lambda: trims)


async def test_a_turn_that_follows_at_once_does_not_wait_for_a_trim(monkeypatch):
    trims = []
    monkeypatch.setattr(engine, "_TRIM_AFTER", 0.0)
    monkeypatch.setattr(engine, "_TRIM_DELAY", 60.0)
    monkeypatch.setattr(engine, "trim_heap", lambda: trims.append(True))
    with tone_service(ToneModel()) as service:
        for _ in range(3):
            await speak(service, "One turn after another.")
    assert not trims
