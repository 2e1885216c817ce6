"""A service gains and loses models while it speaks."""

import asyncio
import gc
import threading
import weakref
from contextlib import closing
from dataclasses import replace

import pytest
import tone_files
from anyio import to_thread
from listening import audio_of, eventually, only, read_until, speak
from tone import SAMPLE_RATE
from tone_files import write_tone

from legato.errors import BadOptionError, ModelError, UnknownVoiceError
from legato.models import registry
from legato.session.config import ServiceConfig
from legato.session.events import Audio, Done, Ignored
from legato.session.service import Service

pytestmark = pytest.mark.anyio

TEXT = "Onward rolls the endless river. " * 12


@pytest.fixture
def service(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_find", tone_files.find)
    models = write_tone(tmp_path, "a"), write_tone(tmp_path, "b")
    with closing(Service.load(ServiceConfig(models, aliases=(("desk", "a"),)))) as service:
        yield service


async def reload(service, *models, **changes):
    def run():
        try:
            config = replace(service.config, **{"models": models, "aliases": (), **changes})
            service.switch(service.prepare(config))
        finally:
            service.settle()

    await to_thread.run_sync(run)


def loaded(service):
    return sorted(model.description.name for model in list(service.engine.models.values()))


async def begun(service, text, **options):
    utterance = await service.open(await service.resolve({"seed": 1, **options}))
    utterance.push(text)
    utterance.end()
    return utterance, await read_until(utterance, Audio)


async def test_a_removed_model_finishes_its_utterances_and_is_then_freed(service, tmp_path):
    expected = audio_of(await speak(service, TEXT, seed=1))
    first = weakref.ref(service.engine.models[0])
    gc.freeze()  # as a server does
    try:
        utterance, events = await begun(service, TEXT)
        other, _ = await begun(service, TEXT, voice="b")
        await reload(service, str(tmp_path / "b.tone"), write_tone(tmp_path, "c"))
        assert [model.name for model in service.models] == ["b", "c"]
        assert loaded(service) == ["a", "b", "c"]
        with pytest.raises(UnknownVoiceError):
            await service.resolve({"voice": "a"})
        assert audio_of(events + await read_until(utterance, Done)) == expected
        await eventually(lambda: first() is None)  # though another model's utterance is open
        assert audio_of(await read_until(other, Done))
    finally:
        gc.unfreeze()
    await reload(service, write_tone(tmp_path, "d"))
    assert service.models[0].number == 0
    assert audio_of(await speak(service, "Hello.", voice="d"))


async def test_markup_keeps_the_voices_and_lists_that_its_utterance_began_with(service, tmp_path):
    text = f'{TEXT}<voice name="desk">SQL is here.</voice>'
    expected = audio_of(await speak(service, text, seed=1, voice="b"))
    utterance, events = await begun(service, text, voice="b")
    (words := tmp_path / "words.txt").write_text("SQL = structured query language")
    await reload(service, str(tmp_path / "b.tone"), pronunciations=words)
    events += await read_until(utterance, Done)
    assert audio_of(events) == expected
    assert not only(Ignored, events)


async def test_a_connections_next_turn_moves_to_the_model_that_took_its_place(service, tmp_path):
    by_alias = await service.resolve({"voice": "desk", "sample_rate": 8000})
    by_name = await service.resolve({"voice": "a"})
    await reload(service, write_tone(tmp_path, "c"), aliases=(("desk", "c-2"),))
    await eventually(lambda: loaded(service) == ["c"])
    with await service.open(by_alias) as utterance:
        utterance.push("Hello.")
        utterance.end()
        heard = audio_of(await read_until(utterance, Done))
    assert len(heard) == len(audio_of(await speak(service, "Hello.", sample_rate=8000)))
    with pytest.raises(UnknownVoiceError):
        await service.open(by_name)


async def test_only_a_model_whose_files_changed_is_loaded_again(service, tmp_path):
    before = service.models
    await reload(service, write_tone(tmp_path, "a", pause=0.25), str(tmp_path / "b.tone"))
    assert (service.models[0].pause, service.models[1]) == (0.25, before[1])


async def test_a_reload_that_fails_changes_nothing_and_keeps_nothing(service, tmp_path):
    before = service.lineup
    with pytest.raises(ModelError, match="mute loaded but cannot speak"):
        await reload(service, write_tone(tmp_path, "c"), write_tone(tmp_path, "mute", mute=True))
    with pytest.raises(BadOptionError, match="--alias desk"):
        await reload(service, write_tone(tmp_path, "c"), aliases=(("desk", "a"),))
    await eventually(lambda: loaded(service) == ["a", "b"])
    assert service.lineup is before
    assert audio_of(await speak(service, "Hello.", voice="desk"))


async def test_a_caller_who_starts_during_a_load_gets_enough_to_outlast_a_stall(
    service, tmp_path, monkeypatch
):
    loading, go_on = threading.Event(), threading.Event()

    def find_slowly(source):
        loading.set()
        go_on.wait(30)
        return tone_files.find(source)

    monkeypatch.setattr(registry, "_find", find_slowly)
    usual = await speak(service, TEXT, seed=1)
    reloading = asyncio.ensure_future(reload(service, write_tone(tmp_path, "c")))
    await eventually(loading.is_set)
    cushioned = await speak(service, TEXT, seed=1)
    go_on.set()
    await reloading
    assert only(Audio, usual)[0].samples < SAMPLE_RATE / 2 < only(Audio, cushioned)[0].samples
    assert audio_of(cushioned) == audio_of(usual)


async def test_an_intermission_waits_until_listeners_are_ahead_and_then_stops_the_engine(service):
    model = service.engine.models[0]
    model.frames_per_step, model.step_seconds = 5, 0.002
    utterance, _ = await begun(service, "On forever.")

    def sit_out():
        with service.engine.intermission(1.0):
            (track,), steps = service.engine._runnable, model.steps
            threading.Event().wait(0.05)
            return track.dry_at, model.steps - steps

    dry_at = utterance.place.dry_at
    ahead_until, steps = await to_thread.run_sync(sit_out)
    assert ahead_until > dry_at + 0.5
    assert steps == 0
    utterance.cancel()
