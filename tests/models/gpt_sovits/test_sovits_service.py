"""Small seeded GPT-SoVITS models, as callers meet them."""

import asyncio
import io
from contextlib import closing, contextmanager
from dataclasses import replace
from unittest import mock

import gpt_sovits_models as seeded
import httpx
import pytest
import seeded_gpt_sovits
import soundfile
from listening import audio_of, eventually, only, speak
from serving import running

from legato.errors import ModelError, UnknownVoiceError
from legato.models.gpt_sovits.checkpoint import open_checkpoint
from legato.models.gpt_sovits.files import locate
from legato.models.gpt_sovits.model import SovitsModel
from legato.models.gpt_sovits.prompt import adapt
from legato.models.gpt_sovits.request import TokenRequest
from legato.models.hints import ClipHints
from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement
from legato.session.config import ServiceConfig
from legato.session.events import Done, Segment
from legato.session.service import Service

pytestmark = pytest.mark.anyio

CPU, TEXT = Placement("cpu"), "你好，欢迎使用语音合成系统。Good day to you."
WORDS = "这是我的声音。"


def serving(model, folder):
    return closing(Service([model], ServiceConfig(max_streams=64, voices_dir=folder)))


def wav():
    file = io.BytesIO()
    soundfile.write(file, seeded_gpt_sovits.speech(rate=44_100, seed=2), 44_100, format="WAV")
    return file.getvalue()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    model = load_model(str(seeded.folder("v2Pro")), CPU)
    with serving(model, tmp_path_factory.mktemp("voices")) as service:
        yield service


@pytest.fixture(scope="module")
def base_service(tmp_path_factory):
    """V5 with no voice of its own, as a base model is, and stepped as on a GPU."""
    checkpoint = replace(open_checkpoint(locate(str(seeded.folder("v5turbo")))), clips=())
    model = SovitsModel(checkpoint, CPU, batched=True)
    with serving(model, tmp_path_factory.mktemp("voices")) as service:
        yield service


async def test_a_seed_gives_the_same_bytes_under_load_and_any_chunking(service):
    alone = audio_of(await speak(service, TEXT, seed=1, max_frames=20))
    crowd = await asyncio.gather(
        speak(service, *TEXT, seed=1, max_frames=20),
        speak(service, TEXT, seed=1, max_frames=20, chunk_frames=3, decoder="ring"),
        speak(service, TEXT, seed=2, max_frames=20),
    )
    assert [audio_of(events) == alone for events in crowd] == [True, True, False]


async def test_done_tells_of_the_cap_and_of_each_stage(service):
    events = await speak(service, TEXT, max_frames=5)
    (done,) = only(Done, events)
    assert done.truncated and len(only(Segment, events)) == 2
    assert done.samples == 2 * 5 * 1280 + 9600
    assert min(done.timings[stage] for stage in ("ar", "cond", "vocoder")) > 0
    assert done.timings["dit"] == 0


async def test_a_long_chinese_sentence_is_cut_at_a_clause(service):
    clauses = ["今天的天气真的非常好，" * 7, "我们一起出去走走看看，" * 7 + "好不好呢。"]
    segments = only(Segment, await speak(service, "好的好的。", *clauses, max_frames=1))
    assert [segment.text for segment in segments] == ["好的好的。", *clauses]


async def test_a_very_short_sentence_is_spoken_with_its_neighbour(service):
    segments = only(
        Segment, await speak(service, *"好的。我们走吧。时间不早了。再见。", max_frames=1)
    )
    assert [segment.text for segment in segments] == ["好的。我们走吧。", "时间不早了。再见。"]


async def test_a_caller_who_leaves_frees_the_cache(service, monkeypatch):
    model = service.engine.models[0]
    monkeypatch.setattr("legato.models.gpt_sovits.sampling._SHORTEST", 1500)
    with await service.open(await service.resolve({})) as utterance:
        utterance.push(TEXT)
        utterance.end()
        await eventually(lambda: model.batcher.cache.running)
        (request,) = model.batcher.cache.running
    await eventually(lambda: not service.active and not model.batcher.cache.pages.lent)
    assert request.ended and not request.truncated


def test_its_own_api_speaks_in_a_folders_voice(service):
    query = {"text": "你好。", "text_lang": "zh", "prompt_lang": "en", "seed": 1}
    with running(service) as url:
        chosen = {"weights_path": f"GPT_weights_v2Pro/{seeded_gpt_sovits.GPT}"}
        httpx.get(f"{url}/set_gpt_weights", params=chosen).raise_for_status()
        reply = httpx.get(f"{url}/tts", params=query | {"ref_audio_path": "C:\\refs\\voice.wav"})
    samples, rate = soundfile.read(io.BytesIO(reply.raise_for_status().content))
    assert rate == 32_000 and len(samples) >= 11 * 1280 and abs(samples).max() > 0.01


@contextmanager
def asking(service):
    """``/tts`` on a store where one clip is both "bare" and, with its transcript, "told"."""
    service.store.add("bare", wav())
    service.store.add("told", wav(), WORDS)
    # The route has no field for a cap.
    brief = mock.patch.object(TokenRequest, "truncated", property(lambda it: len(it.tokens) == 4))

    def tts(voice, text="今天好。", **fields):
        fields = {"text_lang": "auto", "prompt_lang": "zh", "seed": 1} | fields
        reply = http.get("/tts", params={"text": text, "ref_audio_path": f"{voice}.wav"} | fields)
        return reply.raise_for_status().content

    try:
        with brief, running(service) as url, httpx.Client(base_url=url, timeout=60) as http:
            yield tts
    finally:
        service.store.delete("bare")
        service.store.delete("told")


def test_a_request_may_give_the_clips_words_their_language_and_more_clips(service):
    with asking(service) as tts:
        told, bare = tts("told"), tts("bare")
        assert tts("bare", prompt_text=WORDS) == told != bare
        assert tts("told", prompt_text="别的话。") == tts("bare", prompt_text="别的话。") != told
        # SillyTavern sends the voice's name.
        assert (tts("told", prompt_text="Told"), tts("bare", prompt_text="bare")) == (told, bare)
        fast = '<prosody rate="fast">今天好。</prosody>'
        assert tts("bare", fast, prompt_text=WORDS) == tts("told", fast) != tts("bare", fast)
        assert tts("told", aux_ref_audio_paths=["bare.wav", "/nobody.wav", ""]) == told
        assert tts("told", aux_ref_audio_paths=["D:\\voice.wav", "nobody.wav"]) != told
        pytest.importorskip("ToJyutping")
        in_cantonese = tts("told", prompt_lang="yue")
        assert in_cantonese == tts("told", prompt_lang="yue", text_lang="yue")
        assert in_cantonese != tts("told", text_lang="yue")


def test_other_clips_are_averaged_into_the_timbre_alone():
    model = seeded.model("v2")
    own = model.clips["voice"]
    other = replace(
        own, key="other", codes=own.codes[:5], features={"style": -own.features["style"] / 2}
    )
    mixed = model._reference(adapt(ClipHints(), [model.description.voices[0], other]))
    assert mixed.codes is own.codes
    assert mixed.features["style"] == pytest.approx(own.features["style"] / 4)


def test_v5_takes_a_transcript_from_the_request_and_runs_no_whisper(base_service):
    with asking(base_service) as tts:
        given = tts("bare", prompt_text=WORDS, sample_steps=1)
        assert given == tts("told", sample_steps=1)
        assert base_service.store.find("bare").transcript is None


async def test_a_base_model_speaks_once_a_voice_is_cloned_and_draws_ahead(
    base_service, monkeypatch
):
    with pytest.raises(UnknownVoiceError, match=r"only in cloned voices.*legato voices add"):
        await base_service.resolve({})
    with running(base_service) as url:
        async with httpx.AsyncClient(base_url=url, timeout=60) as client:
            assert (await client.get("/v1/voices")).json()["default"] is None
            form = {"name": "mine", "transcript": "这是我的声音。"}
            added = await client.post("/v1/voices", data=form, files={"file": wav()})
            added.raise_for_status()
            assert (await client.get("/v1/voices")).json()["default"] == "mine"

    model, overlaps = base_service.engine.models[0], []
    step = model.step

    def watched(generations, most=None):
        progress, (generation,) = step(generations, most), generations
        ahead = generation.narrator.ahead
        overlaps.append(generation.stage == "dit" and bool(ahead and ahead.tokens))
        return progress

    monkeypatch.setattr(model, "step", watched)
    # Until the first audio no later segment is sent, so the third is the first to be drawn ahead.
    text = f"{TEXT}\n\nBye for now."
    events = await speak(base_service, text, seed=1, max_frames=11)
    (done,) = only(Done, events)
    assert (
        any(overlaps)
        and done.timings["dit"] > 0
        and done.samples == 3 * 11 * 1920 + 2 * 9600 + 19_200
    )
    monkeypatch.setattr("legato.models.gpt_sovits.narrator.SovitsNarrator.foresee", lambda *_: None)
    assert audio_of(await speak(base_service, text, seed=1, max_frames=11)) == audio_of(events)


def test_a_clip_that_is_no_recording_is_named(tmp_path):
    for path in seeded.folder("v2").iterdir():
        (tmp_path / path.name).symlink_to(path)
    (tmp_path / "broken.mp3").write_text("not sound")
    with pytest.raises(ModelError, match=r"broken\.mp3 cannot be a voice"):
        load_model(str(tmp_path), CPU)
