"""A generation's primer reaches the decoder, and is not heard."""

import asyncio

import numpy as np
import pytest
from listening import audio_of, speak
from tone import PITCHES, ToneGeneration, ToneModel, ToneNarrator, tone_decoder, tone_service

from legato.codecs.convolutional import ConvStream
from legato.errors import BadInputError
from legato.session.diagnostics.compare import decode_both_ways
from legato.session.frontend.callers import Caller

pytestmark = pytest.mark.anyio


def prime_with(primer, monkeypatch):
    begin, generations = ToneNarrator.begin, []

    def primed(narrator, words):
        generations.append(begin(narrator, words))
        generations[-1].primer = primer
        return generations[-1]

    monkeypatch.setattr(ToneNarrator, "begin", primed)
    return generations


async def test_speech_is_what_follows_the_primer_in_one_decode(monkeypatch):
    primer = np.full((7, len(PITCHES)), 0.2, np.float32)
    with tone_service() as service:
        generations = prime_with(primer, monkeypatch)
        heard = np.frombuffer(audio_of(await speak(service, "Hello.")), np.int16) / 32768
    frames, decoder = generations[-1].all_frames, tone_decoder()
    expected = decoder.decode(np.concatenate([primer, frames]))[7 * decoder.hop :]
    assert abs(heard - expected).max() < 1e-4 < 1e-2 < abs(heard - decoder.decode(frames)).max()


async def test_a_segment_that_is_tried_again_is_primed_again(monkeypatch):
    primer, tries = np.full((7, len(PITCHES)), 0.2, np.float32), []

    def retry(generation):
        if tries:
            return None
        tries.append(ToneGeneration(generation.model, generation.words, generation.all_frames))
        tries[0].primer = primer
        return tries[0]

    with tone_service() as service:
        prime_with(primer, monkeypatch)
        once = audio_of(await speak(service, "Hello.", seed=1))
        monkeypatch.setattr(ToneGeneration, "retry", retry)
        assert audio_of(await speak(service, "Hello.", seed=1)) == once * 2


async def test_callers_who_are_begun_together_are_each_primed(monkeypatch):
    model = ToneModel()
    with tone_service(model, max_streams=8) as service:
        prime_with(np.full((7, len(PITCHES)), 0.2, np.float32), monkeypatch)
        alone = audio_of(await speak(service, "Hello.", seed=1))
        model.running.clear()
        calls = asyncio.gather(*(speak(service, "Hello.", seed=1) for _ in range(6)))
        await asyncio.sleep(0.1)
        model.running.set()
        assert [audio_of(events) for events in await calls] == [alone] * 6


async def test_the_first_step_does_not_wait_for_the_primer(monkeypatch):
    model, prime, steps_before = ToneModel(), ConvStream.prime, []

    def noted(stream, frames):
        steps_before.append(model.steps)
        prime(stream, frames)

    with tone_service(model) as service:
        prime_with(np.zeros((7, len(PITCHES)), np.float32), monkeypatch)
        monkeypatch.setattr(ConvStream, "prime", noted)
        model.steps = 0
        await speak(service, "Hello.")
    assert steps_before == [1]


async def test_the_pages_comparison_is_of_the_speech_that_was_heard(monkeypatch):
    with tone_service() as service:
        prime_with(np.full((7, len(PITCHES)), 0.2, np.float32), monkeypatch)
        options = {"seed": 1, "encoding": "pcm_f32le"}
        heard = np.frombuffer(audio_of(await speak(service, "Hello there.", **options)), np.float32)
        settings = await service.resolve(options)
        decodes = await decode_both_ways(service, settings, "Hello there.", Caller.new())
    assert decodes.whole.tolist() == decodes.exact.tolist() == heard.tolist()
    assert decodes.usual[:100].tolist() == heard[:100].tolist() != [0] * 100
    assert len(decodes.usual) == len(heard)


async def test_a_primer_that_is_refused_frees_its_generation(monkeypatch):
    with tone_service() as service:
        generations = prime_with(np.zeros((7, 1), np.float32), monkeypatch)
        with pytest.raises(BadInputError, match="frames must be"):
            await speak(service, "Hello.")
        assert not generations[-1].model.open_generations
