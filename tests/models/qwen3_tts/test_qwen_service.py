"""A small seeded Qwen3-TTS, as callers meet it."""

import asyncio
import re
import threading
from contextlib import closing
from dataclasses import replace

import httpx
import numpy as np
import pytest
from listening import audio_of, only, speak
from recordings import hum, wav
from serving import running
from stepping import audible, begin, finish, narrate
from tone import ToneModel

from legato.codecs.convolutional import ConvStream
from legato.errors import BadOptionError
from legato.models.description import Reference
from legato.models.qwen3_tts.narrator import QwenNarrator
from legato.models.qwen3_tts.request import Sign
from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement
from legato.session.config import ServiceConfig
from legato.session.diagnostics.check import check
from legato.session.events import Done
from legato.session.service import Service
from legato.stream_server.client import Audio, BlockingClient
from legato.stream_server.dialects.wyoming import Wyoming

WIDE, DESIGN, BASE = "1.7B-CustomVoice", "1.7B-VoiceDesign", "0.6B-Base"
TEXT, HOP = "Hello there. How are you today?", 1920


def test_the_first_frame_leaves_before_the_second_is_made(serve, models, monkeypatch):
    model, has_audio, waited = models[WIDE], threading.Event(), []
    step = model.step

    def held_step(generations, most):
        if generations[0].sampled == 1:
            waited.append(has_audio.wait(30))
        return step(generations, most)

    expected = model.decoder.decode(np.array(finish(model, begin(model, "Hello.", max_frames=5))))
    monkeypatch.setattr(model, "step", held_step)
    chunks, options = [], {"seed": 0, "max_frames": 5, "encoding": "pcm_f32le"}
    with serve(WIDE) as service, running(service) as url, BlockingClient(url, **options) as client:
        for event in client.speak("Hello."):
            if isinstance(event, Audio):
                chunks.append(event.data)
                has_audio.set()
    assert waited == [True] and len(chunks[0]) == 4 * HOP
    tolerance = 0 if model.decoder.exact else 1e-5
    heard = np.frombuffer(b"".join(chunks), np.float32)
    np.testing.assert_allclose(heard, expected, rtol=0, atol=tolerance)


@pytest.mark.anyio
async def test_a_reported_seed_gives_the_same_bytes_in_a_crowd_of_every_kind(serve):
    long = "Speak in a calm, low voice, and say more of this in the morning."
    kinds = [{"voice": "eric", "instructions": long}, {"voice": f"design:{long}"}, {"voice": "ada"}]
    with serve(WIDE, DESIGN, BASE) as service:
        service.store.add("ada", wav(hum()), "The quick brown fox jumps over the lazy dog.")
        alone = [await speak(service, TEXT, max_frames=3, **kind) for kind in kinds]
        seeds = [only(Done, events)[0].seed for events in alone]
        crowd = await asyncio.gather(
            *(
                speak(service, TEXT, max_frames=3, seed=seed + other, **kind)
                for other in (0, 1)
                for seed, kind in zip(seeds, kinds, strict=True)
            )
        )
    assert [*map(audio_of, crowd[:3])] == [*map(audio_of, alone)]
    assert {*map(audio_of, crowd[3:])}.isdisjoint(map(audio_of, alone))


def test_a_voices_prefix_is_prefilled_once_and_never_for_another_voice(models, clone):
    model = models[BASE]
    features = {"speaker": -clone.features["speaker"]}
    other = Reference("other", clone.codes, clone.transcript, 0.1, features)
    model.batcher.cache.pages.forget(begin(model, "Hello.", clone).prefix)
    said, starts = [], []
    for voice in (clone, clone, other):
        generation = begin(model, "Hello.", voice, temperature=0, max_frames=3)
        assert model.batcher.cache.allocate(generation)
        starts.append(generation.position)
        said.append(finish(model, generation))
    assert starts == [0, generation.shared, 0] and generation.shared > 16
    assert said[0] == said[1] != said[2]


@pytest.mark.anyio
@pytest.mark.parametrize("speed", [0.5, 1.6])
async def test_speed_is_an_exact_factor(serve, speed):
    with serve(WIDE) as service:
        usual, changed = [
            only(Done, await speak(service, "Hello.", seed=0, max_frames=4, speed=each))[0].samples
            for each in (1, speed)
        ]
    assert changed == round(usual / speed)


def test_a_silent_segment_is_tried_again_and_never_becomes_the_voice(models):
    def sound(generation, code, level):
        generation.accept(np.full((6, 16), code), Sign.END)
        audible(generation, np.full(5 * HOP, level, np.float32))
        return generation.retry()

    say = narrate(models[DESIGN])
    tries = [say("One.")]
    while again := sound(tries[-1], 1, 0):
        tries.append(again)
    assert len({each.key for each in tries}) == 3
    assert (second := say("Two.")).primer is None
    assert sound(sound(second, 2, 0), 3, 0.5) is None
    assert say("Three.").primer.tolist() == [[3] * 16] * 5
    assert sound(begin(models[DESIGN], "One.", temperature=0), 1, 0) is None


@pytest.mark.parametrize("block", [1, 7, 25])
def test_four_seconds_of_room_tone_end_a_clones_segment(models, clone, block):
    model = models[BASE]
    silent = model.cloner.silent_codes()
    loud = next(code for code in range(2048) if code not in silent)
    frames = np.zeros((200, 16), np.int64)
    frames[:, 0] = np.resize(silent, 200)
    frames[[10, 60], 0] = loud
    generation = begin(model, "Hello.", clone, max_frames=200)
    while not generation.finished:
        generation.accept(frames[generation.received :][:block], 0)
    assert sum(map(len, generation.frames)) == 61 + 50 and generation.truncated


@pytest.mark.anyio
async def test_check_passes_in_a_clone_after_a_rehearsal(folders, tmp_path):
    model = load_model(str(folders[BASE]), Placement("cpu"))
    with closing(Service([model], ServiceConfig(max_streams=8, voices_dir=tmp_path))) as service:
        service.store.add("ada", wav(hum()), "Hello.")
        report = await check(service, "Hello there.", {"seed": 0, "max_frames": 4})
    assert report.voice == "ada" and all(each.passed for each in report.comparisons)
    assert report.repeats.same == report.repeats.spoken > 0


@pytest.mark.anyio
async def test_check_sees_a_stream_that_forgets_a_clones_clip(serve, monkeypatch):
    monkeypatch.setattr(ConvStream, "prime", lambda *_: None)
    with serve(BASE) as service:
        service.store.add("ada", wav(hum()), "Hello.")
        report = await check(service, "Hello there.", {"seed": 0, "max_frames": 2})
    assert not any(each.passed for each in report.comparisons)


@pytest.mark.anyio
async def test_a_checkpoint_of_presets_says_that_it_cannot_clone(serve):
    with serve(WIDE) as service:
        service.store.add("ada", wav(hum()))
        with pytest.raises(BadOptionError, match=f"a cloned voice, and {WIDE} cannot"):
            await service.resolve({"voice": "ada"})


def test_home_assistant_is_offered_only_the_ten_languages(serve):
    with serve(WIDE, BASE) as service:
        service.store.add("ada", wav(hum()))
        (reply,) = Wyoming(service.voices(), 1000).parse(b'{"type": "describe"}\n')
    offered = re.findall(rb'"languages": ?\[(.*?)\]', b"".join(reply.messages))
    assert len(offered) == 10 and len(set(offered)) == 1
    assert b'"pt-BR"' in offered[0] and b'"zh-Hans"' in offered[0] and b'"pl"' not in offered[0]


@pytest.mark.anyio
async def test_another_language_is_refused_at_once_or_goes_to_a_model_that_takes_it(models):
    with closing(Service([models[WIDE], ToneModel()], once=True)) as service:
        with pytest.raises(BadOptionError, match="speaks de, en, es, fr, it, ja, ko, pt, ru, zh;"):
            await service.resolve({"voice": "ryan", "language": "nl"})
        assert (await service.resolve({"language": "nl"})).model.name == "tone"
        assert (await service.resolve({"language": "German"})).voice == "ryan"


def test_vendors_requests_reach_presets_instructions_and_languages(serve, models, monkeypatch):
    prompts, start = [], QwenNarrator.begin

    def briefly(narrator, prompt):
        prompts.append(prompt)
        return start(narrator, replace(prompt, max_frames=1))

    monkeypatch.setattr(QwenNarrator, "begin", briefly)
    known, body = models[WIDE].description, {"output_format": {"container": "raw"}}
    body["output_format"] |= {"encoding": "pcm_s16le", "sample_rate": 24000}
    requests = [
        (
            "/v1/audio/speech",
            {"input": "Hi.", "voice": "Vivian", "instructions": "Whisper.", "model": "tts-1"},
            ("vivian", {"instructions": "Whisper."}),
        ),
        ("/v1/audio/speech", {"input": "Hi.", "voice": "alloy"}, ("ryan", {})),
        (
            "/tts/bytes",
            {"transcript": "Hi.", "voice": {"mode": "id", "id": "sohee"}, "language": "ko", **body}
            | {"model_id": "sonic-3", "generation_config": {"emotion": "angry"}},
            ("sohee", {"instructions": "angry", "language": "ko"}),
        ),
        ("/v1/text-to-speech/eric", {"text": "Hi.", "language_code": "nl"}, ("eric", {})),
        ("/v1/speak?model=aiden", {"text": "Hi."}, ("aiden", {})),
    ]
    with serve(WIDE) as service, running(service) as url:
        for path, request, (voice, options) in requests:
            answer = httpx.post(url + path, json=request, trust_env=False)
            assert answer.status_code == 200, (path, answer.text)
            expected = known.prompter(known.compose(voice), known.options(**options)).prompt("Hi.")
            assert prompts[-1] == expected
