"""A fault ends the stream that caused it, and no other."""

import asyncio
import math
from unittest.mock import patch

import pytest
from listening import audio_of, eventually, only, read_until, speak
from tone import ToneModel, tone_service

from legato.errors import GenerationError, ModelError, OverloadedError
from legato.session.events import Audio, Done, Segment
from legato.session.link import LocalLink
from legato.session.messages import Speak
from legato.session.scheduling.batched import BatchedPolicy

pytestmark = pytest.mark.anyio

TEXT = "A perfectly ordinary sentence. And then another one."


@pytest.fixture
def service():
    with tone_service(ToneModel(frames_per_step=10), max_streams=8) as service:
        yield service


async def together(service, texts, **options):
    """Hold the engine until it has a segment of each text, so that they share its first step."""
    engine, send, speakers = service.engine, LocalLink.send, set()

    def send_and_note(link, messages):
        send(link, messages)
        speakers.update(each.utterance for each in messages if isinstance(each, Speak))

    with (
        patch.object(LocalLink, "send", send_and_note),
        patch.object(engine.models[0], "step", wraps=engine.models[0].step) as step,
        # Or a slow moment would put some of them off until the next round.
        patch("legato.session.engine.round._BEGIN_TIME", math.inf),
    ):
        with engine.intermission(0):
            callers = [asyncio.create_task(speak(service, text, **options)) for text in texts]
            # One whose text cannot be read fails before it reaches the engine.
            await eventually(lambda: len(speakers) + sum(c.done() for c in callers) == len(texts))
        heard = await asyncio.gather(*callers, return_exceptions=True)
    assert len(step.call_args_list[0].args[0]) == len(speakers) > 1
    return heard


@pytest.mark.parametrize(
    ("word", "cause"),
    [("explode", "exploded"), ("exhaust", "out of memory"), ("unreadable", "cannot read")],
)
async def test_a_fault_in_a_batch_ends_one_stream(service, word, cause):
    expected = audio_of(await speak(service, TEXT, seed=1))
    before, failure, after = await together(service, [TEXT, f"Now {word}.", TEXT], seed=1)
    assert isinstance(failure, GenerationError)
    assert cause in str(failure)
    assert audio_of(before) == audio_of(after) == expected
    assert (service.healthy, service.active, service.stats.total("failed")) == (True, 0, 1)
    model = service.engine.models[0]
    await eventually(lambda: not model.open_generations and not model.open_narrators)


async def test_the_sentences_before_a_fault_are_spoken_in_full(service):
    expected = audio_of(await speak(service, TEXT, seed=1))
    events = []
    with await service.open(await service.resolve({"seed": 1})) as utterance:
        utterance.push(f"{TEXT} Now explode. Never said.")
        utterance.end()
        with pytest.raises(GenerationError):
            async for event in utterance:
                events.append(event)  # noqa: PERF401
    assert audio_of(events) == expected
    assert len(only(Segment, events)) == 2


@pytest.mark.parametrize("decoder", ["window", "ring"])
async def test_a_batch_too_large_to_decode_is_decoded_one_by_one(service, monkeypatch, decoder):
    expected = audio_of(await speak(service, TEXT, seed=1))
    model = service.engine.models[0]
    run, refused = model.decoder.backend.run, []

    def run_out_of_memory(reads):
        pending = run(reads)
        if len(reads) > 1:
            refused.append(len(reads))
            raise MemoryError
        return pending

    monkeypatch.setattr(model.decoder.backend, "run", run_out_of_memory)
    service.engine.policy = BatchedPolicy(service.engine.policy.costs)
    heard = await together(service, [TEXT] * 4, seed=1, decoder=decoder)
    assert refused
    assert [audio_of(events) for events in heard] == [expected] * 4


async def test_frames_that_the_decoder_refuses_end_their_stream(service, monkeypatch):
    model = service.engine.models[0]
    step = model.step

    def spoil(generations, most):
        progress = step(generations, most)
        for generation in generations:
            if "spoiled" in generation.words:
                generation.frames[-1] = generation.frames[-1][:, :1]
        return progress

    monkeypatch.setattr(model, "step", spoil)
    failure, events = await together(service, ["It is spoiled.", TEXT])
    assert "frames must be" in str(failure)
    assert isinstance(events[-1], Done)


async def test_the_log_names_a_fault_without_its_message(service, caplog):
    with pytest.raises(GenerationError, match="exploded"):
        await speak(service, "A secret will explode.")
    assert "RuntimeError" in caplog.text
    assert "secret" not in caplog.text
    assert "RuntimeError: the generator" not in caplog.text


async def test_a_dead_engine_fails_every_stream_and_the_health_check(service):
    settings = await service.resolve({})
    with await service.open(settings) as silent:
        with pytest.raises(GenerationError, match="restart"):
            await speak(service, "This is fatal.")
        with pytest.raises(GenerationError, match="restart"):
            await anext(silent)
    assert not service.healthy
    with pytest.raises(OverloadedError, match="restart"):
        await service.open(settings)


async def test_closing_the_service_fails_what_is_open(service):
    with await service.open(await service.resolve({})) as utterance:
        utterance.push("On forever. And on")
        await read_until(utterance, Audio)
        service.close()
        with pytest.raises(GenerationError, match="shut down"):
            await read_until(utterance, Done)
    assert not service.engine.models[0].open_generations


def test_a_model_that_cannot_speak_is_refused_at_start_up(monkeypatch):
    model = ToneModel("mute")
    monkeypatch.setattr(model, "step", lambda generations, most: 1 / 0)
    with pytest.raises(ModelError, match="mute loaded but cannot speak"), tone_service(model):
        pass
