"""GPT-SoVITS's API, asked as its clients ask. What is heard is compared with /v1/stream."""

import io
import logging
import sys
import wave
from dataclasses import replace
from types import SimpleNamespace

import httpx
import pytest
from peers import speak, wait_for
from recordings import SpectrumCloner, assert_sounds_like, hum, wav
from serving import running
from tone import ToneModel, tone_service
from tone_text import ToneOptions

from legato.models.description import Voice
from legato.models.gpt_sovits.options import SovitsOptions
from legato.stream_server import preferences
from legato.stream_server.config import ServerConfig

TEXT = "Hello there. Bye."
LEAST = {"text": TEXT, "text_lang": "en", "prompt_lang": "zh", "ref_audio_path": "tone.wav"}
HUB, FRIEND, STRANGER = "maker/hub-model", "http://localhost:8000", "https://stranger.test"
LONG_NAME = "Well, " * 12 + "Hello"


class TunedOptions(SovitsOptions, ToneOptions):
    pass


class Tuned(ToneModel):
    """Described as a fine-tune is. It notes what it was last asked for."""

    def __init__(self, name, clips, weight_files):
        super().__init__(name, cloner=SpectrumCloner(name))
        self.description = replace(
            self.description,
            voices=[Voice(clip, clip) for clip in clips],
            options=TunedOptions,
            weight_files=weight_files,
        )

    def open(self, voice, options, seed):
        Tuned.last = SimpleNamespace(
            model=self.description.name, options=options.model_dump(exclude_unset=True)
        )
        return super().open(voice, options, seed)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    models = (
        ToneModel(),
        ToneModel(HUB),
        Tuned("base", ["plain"], ["s1v3.ckpt", "s2Gv2Pro.pth"]),
        Tuned("Alice", ["ref", "Happy_Alice", LONG_NAME], ["Ali-e15.ckpt", "sovits.pth"]),
        Tuned("bob", ["ref"], ["s1v3.ckpt", "sovits.pth", "bob_e8_s200.pth"]),
    )
    config = {"voices_dir": tmp_path_factory.mktemp("v"), "aliases": (("Nova", "tone-2"),)}
    with (
        tone_service(*models, max_streams=4, **config) as service,
        running(service, ServerConfig(allowed_origins=(FRIEND,))) as url,
        httpx.Client(base_url=url, timeout=60, trust_env=False) as http,
    ):
        service.store.add("派蒙 Calm", wav(hum()), "Hello.")
        yield SimpleNamespace(service=service, url=url, http=http, tone=models[0])


def tts(server, headers=None, **fields):
    return server.http.get("/tts", params={**LEAST, "seed": 1, **fields}, headers=headers)


def raw(server, **fields):
    return tts(server, media_type="raw", **fields).raise_for_status().content


def native(server, voice, **options):
    return speak(server.url, TEXT, voice=voice, seed=1, **options).audio


def frames_of(response):
    assert (response.status_code, response.headers["content-type"]) == (200, "audio/wav")
    with wave.open(io.BytesIO(response.content)) as file:
        assert file.getparams()[:3] == (1, 2, 24_000)
        return file.readframes(file.getnframes())


def from_address(number):
    """As a proxy on this machine reports its client."""
    return {"x-forwarded-for": f"192.0.2.{number}"}


def set_weights(server, kind, path, caller):
    return server.http.get(f"/set_{kind}_weights", params={"weights_path": path}, headers=caller)


def model_for(server, caller, path="派蒙 calm.wav"):
    tts(server, caller, ref_audio_path=path).raise_for_status()
    return Tuned.last.model


def test_open_llm_vtuber(server):
    fields = {
        "text_lang": "zh",
        "ref_audio_path": "D:\\GPT-SoVITS\\voices\\派蒙 Calm.wav",
        "prompt_text": "",
        "text_split_method": "cut5",
        "batch_size": "1",
        "media_type": "wav",
        "streaming_mode": "ture",
    }
    assert frames_of(tts(server, **fields)) == native(server, "派蒙-calm", language="zh")


def test_astrbot(server):
    caller = from_address(1)
    for kind, path in (("gpt", "GPT_weights_v2/Ali-e15.ckpt"), ("sovits", "C:\\x\\sovits.pth")):
        assert set_weights(server, kind, path, caller).json() == {"message": "success"}
    settings = {
        **{
            "ref_audio_path": "C:\\Clips\\派蒙 Calm.WAV",
            "prompt_text": "Hello.",
            "text_lang": "zh",
        },
        **{"aux_ref_audio_paths": "", "top_k": 5, "top_p": 1.0, "temperature": 1.0, "seed": -1},
        **{"text_split_method": "cut3", "batch_size": 1, "batch_threshold": 0.75},
        **{"split_bucket": True, "speed_factor": 1, "fragment_interval": 0.3},
        **{"streaming_mode": False, "parallel_infer": True, "repetition_penalty": 1.35},
    }
    response = tts(server, caller, **{name: str(v).lower() for name, v in settings.items()})
    assert len(frames_of(response)) == len(native(server, "tone"))
    assert vars(Tuned.last) == {"model": "Alice", "options": {"top_k": 5, "language": "zh"}}


def test_sillytavern_can_use_every_voice_that_it_lists(server):
    page = {"origin": FRIEND, "sec-fetch-site": "same-site"}
    voices = server.http.get("/speakers", headers=page).json()
    assert {voice["name"] for voice in voices} >= {HUB, "Nova", "派蒙-calm", LONG_NAME}
    for voice in voices:
        body = {
            **{"text": TEXT, "prompt_text": voice["voice_id"], "text_lang": "zh", "seed": 1},
            **{"ref_audio_path": f"./参考音频/{voice['voice_id']}.wav", "prompt_lang": "zh"},
            **{"text_split_method": "cut5", "batch_size": 1},
            **{"media_type": "ogg", "streaming_mode": "true"},
        }
        response = server.http.post("/", json=body, headers=page)
        assert response.headers["access-control-allow-origin"] == FRIEND
        assert (response.headers["content-type"], response.content[:4]) == ("audio/ogg", b"OggS")
        assert_sounds_like(response.content, native(server, voice["voice_id"]), 24_000)


@pytest.mark.parametrize("mode", [True, 1, 2, 3, "True"])
def test_a_streamed_wav_starts_with_the_header_of_an_empty_file(server, mode):
    with wave.open(empty := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 24_000, 0, "NONE", ""))
    response = server.http.post("/tts", json={**LEAST, "seed": 1, "streaming_mode": mode})
    assert response.content == empty.getvalue() + native(server, "tone")


@pytest.mark.parametrize("mode", [False, 0, None, "", "flase", 7, [True]])
def test_any_other_streaming_mode_gives_a_whole_file(server, mode):
    response = server.http.post("/tts", json={**LEAST, "seed": 1, "streaming_mode": mode})
    assert frames_of(response) == native(server, "tone")


def test_raw_and_aac(server):
    plain, aac = (tts(server, media_type=kind) for kind in ("raw", "aac"))
    assert (plain.headers["content-type"], plain.content) == ("audio/raw", native(server, "tone"))
    assert aac.headers["content-type"] == "audio/aac"
    assert_sounds_like(aac.content, plain.content, 24_000)


def test_options_take_the_models_names_and_are_dropped_where_it_has_none(server):
    given = {"speed_factor": 2, "top_p": 0.5, "sample_steps": 8, "cfg_rate": 0, "seed": 2**62 + 1}
    raw(server, ref_audio_path="plain.wav", text_lang="ALL_JA", **given)
    expected = {"speed": 2, "top_p": 0.5, "steps": 8, "guidance": 0, "seed": 2**62 + 1}
    assert Tuned.last.options == {**expected, "language": "ja"}
    raw(server, ref_audio_path="plain.wav", text_lang="auto", sample_steps=32, seed=-1, top_k="")
    assert Tuned.last.options == {}
    assert raw(server, **{**given, "seed": 1}) == native(server, "tone", speed=2)


def test_a_voice_of_one_language_keeps_to_it(server):
    assert raw(server, text="It is 21.", text_lang="zh") == raw(server, text="It is twenty-one.")


@pytest.mark.parametrize("text", [TEXT, 'Hello there. <prosody volume="soft">Bye.</prosody>'])
def test_fragment_interval_is_the_pause_between_sentences(server, text):
    none, long = (raw(server, text=text, fragment_interval=seconds) for seconds in (0, 1.5))
    assert len(long) - len(none) == 1.5 * 24_000 * 2


@pytest.mark.parametrize(
    ("path", "voice"),
    [
        ("happy_alice.wav", "Happy_Alice"),
        ('"E:\\a b\\HAPPY_ALICE.Mp3"', "Happy_Alice"),
        (f"/clips/{LONG_NAME.lower()}.wav", LONG_NAME),
        ("../../nova.flac", "Nova"),
        ("tone-2", "tone-2"),
        (f"{HUB}-2", f"{HUB}-2"),
    ],
)
def test_a_path_names_a_voice(server, path, voice):
    assert raw(server, ref_audio_path=path) == native(server, voice)


def test_a_path_is_never_opened(server, tmp_path):
    (clip := tmp_path / "on-disk.wav").write_bytes(wav(hum()))
    touched = []
    sys.addaudithook(
        lambda event, args: event == "open" and args[0] == str(clip) and touched.append(1)
    )
    responses = [
        tts(server, ref_audio_path=str(clip)),
        server.http.get("/set_refer_audio", params={"refer_audio_path": str(clip)}),
        set_weights(server, "gpt", str(clip), {}),
    ]
    for response in responses:
        assert response.status_code == 400 and "'on-disk" in response.json()["message"]
    assert raw(server, aux_ref_audio_paths=str(clip)) == native(server, "tone")
    assert not touched


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *((field, "") for field in LEAST),
        ("text_lang", "fr"),
        ("prompt_lang", "fr"),
        ("prompt_text", "long " * 2000),
        ("aux_ref_audio_paths", ["a.wav"] * 17),
        ("media_type", "silk"),
        ("text_split_method", "cut9"),
        ("speed_factor", "9"),
        ("top_k", "many"),
        ("sample_steps", "0"),
        ("fragment_interval", "1e9"),
        *(("ref_audio_path", path) for path in ("/", "..", "nobody.wav", "a" * 300, "a/" * 3000)),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mistake_is_a_400_whose_message_names_the_field(server, field, value):
    response = tts(server, **{"ref_audio_path": "plain.wav", field: value})
    assert response.status_code == 400
    assert response.json()["message"].startswith(field)


@pytest.mark.parametrize(
    ("number", "paths", "model"),
    [
        (10, ["pretrained/s1v3.ckpt", "SoVITS_weights_v2/BOB_e8_s200.pth"], "bob"),
        (11, ["bob_e8_s200.pth", "s1v3.ckpt"], "bob"),
        (12, ["bob_e8_s200.pth", "s2gv2pro.pth"], "base"),
        (13, ["voices\\bob\\sovits.pth"], "bob"),
        (14, ["GPT_weights_v2/alice-e10.ckpt"], "Alice"),
        (15, ["bob"], "bob"),
    ],
)
def test_weights_choose_among_the_loaded_models(server, number, paths, model):
    for path in paths:
        set_weights(server, "sovits", path, from_address(number)).raise_for_status()
    assert model_for(server, from_address(number)) == model


def test_a_choice_of_weights_is_the_callers_own_and_takes_no_voice_away(server):
    chooser, other = from_address(20), from_address(21)
    set_weights(server, "gpt", "bob.ckpt", chooser).raise_for_status()
    refusal = set_weights(server, "gpt", "carol-e15.ckpt", chooser)
    assert refusal.status_code == 400 and "Ali-e15.ckpt" in refusal.json()["message"]
    assert (model_for(server, chooser), model_for(server, other)) == ("bob", "base")
    assert [model_for(server, who, "ref.wav") for who in (chooser, other)] == ["bob", "Alice"]
    assert model_for(server, other, "voices/bob/ref.wav") == "bob"
    assert model_for(server, chooser, "happy_alice.wav") == "Alice"


def test_the_table_of_choices_is_bounded_and_never_gives_anothers(monkeypatch):
    monkeypatch.setattr(preferences, "_SETS", 2)
    table = preferences.Preferences(shared=False)
    for caller in range(200):
        table.put(str(caller), caller)
        assert table.get(str(caller)) == caller
    kept = {caller: model for caller in range(200) if (model := table.get(str(caller))) is not None}
    assert len(kept) == 16 and list(kept) == list(kept.values())


def test_set_refer_audio_prepares_the_voice(server):
    store = server.service.store
    store.add("fresh", wav(hum()))
    response = server.http.get("/set_refer_audio", params={"refer_audio_path": "x/fresh.wav"})
    assert response.json() == {"message": "success"}
    assert store.reference("fresh", "base").features


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"sec-fetch-site": "same-site", "referer": "http://localhost:9/"}, 403),
        ({"referer": f"{STRANGER}/page"}, 403),
        ({"origin": STRANGER}, 403),
        ({"sec-fetch-site": "cross-site", "referer": f"{FRIEND}/chat?a=b"}, 200),
        ({"sec-fetch-site": "same-origin"}, 200),
        ({"sec-fetch-site": "none"}, 200),
    ],
)
def test_another_page_cannot_speak_by_embedding_the_url(server, headers, status):
    before = server.service.stats.total("opened")
    assert tts(server, headers).status_code == status
    assert server.service.stats.total("opened") - before == (status == 200)
    assert set_weights(server, "gpt", "base", headers | from_address(30)).status_code == status


def test_there_is_no_control_route_and_head_does_not_speak(server):
    assert server.http.get("/control", params={"command": "exit"}).status_code == 404
    assert server.http.head("/tts", params=LEAST).status_code == 405


def test_audio_streams_and_leaving_stops_the_work_and_the_log_has_no_text(server, caplog):
    query = {**LEAST, "text": "A secret forever.", "streaming_mode": 1}
    cancelled = server.service.stats.total("cancelled")
    with caplog.at_level(logging.DEBUG, "legato"):
        with server.http.stream("GET", "/tts", params=query) as response:
            assert next(response.iter_raw()).startswith(b"RIFF")
        wait_for(lambda: server.service.stats.total("cancelled") > cancelled)
        wait_for(lambda: not server.tone.open_generations and "request" in caplog.messages)
    records = [vars(record) for record in caplog.records if record.name.startswith("legato")]
    assert "/tts" in str(records) and "secret" not in str(records)
