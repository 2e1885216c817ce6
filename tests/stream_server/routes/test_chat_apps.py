"""The requests of chat apps and of vLLM-Omni's and SGLang-Omni's clients, as they send them."""

import io
import json
import wave
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import httpx
import pytest
from peers import speak, wait_for
from recordings import decode, hum, wav
from serving import running
from tone import ToneCloner, ToneModel, tone_service

from legato.errors import BadOptionError
from legato.models.description import Voice
from legato.session.frontend.rehearsal import check_aliases
from legato.stream_server.config import ServerConfig
from legato.stream_server.drivers import sized

KEY, TEXT = "the-key", "Hello there. Bye."
HUB = "maker/hub-model"
ALIASES = (("nova", "tone-2"), ("narrator", f"{HUB}-2"))
VOICES = ["tone", "tone-2", HUB, f"{HUB}-2", "nova", "narrator"]
SPEECH = "/v1/audio/speech"
BEARER = {"authorization": f"Bearer {KEY}"}


@pytest.fixture(scope="module")
def _server(tmp_path_factory):
    models, folder = (ToneModel(), ToneModel(HUB, clones=True)), tmp_path_factory.mktemp("voices")
    with (
        tone_service(*models, aliases=ALIASES, voices_dir=folder, max_streams=64) as service,
        running(service) as url,
        running(service, ServerConfig(api_key=KEY)) as locked,
        httpx.Client(base_url=url, timeout=60, trust_env=False) as http,
    ):
        yield SimpleNamespace(service=service, url=url, locked=locked, http=http, folder=folder)


@pytest.fixture
def server(_server):
    yield _server
    wait_for(lambda: not _server.service.active)
    for voice in _server.service.store.list():
        _server.service.store.delete(voice.id)


def native(server, voice, text=TEXT):
    return speak(server.url, text, voice=voice, seed=1).audio


def pcm(server, **fields):
    body = {"input": TEXT, "response_format": "pcm", "seed": 1, **fields}
    return server.http.post(SPEECH, json=body).raise_for_status().content


def data_url(clip):
    return f"data:audio/wav;base64,{b64encode(clip).decode()}"


def assert_is_mp3(response):
    assert response.headers["content-type"] == "audio/mpeg"
    assert len(decode(response.content, 8000)) > 4000


def test_open_webui_with_its_openai_engine(server):
    models = server.http.get("/v1/audio/models").json()["models"]
    assert [model["id"] for model in models] == ["tone", HUB]
    assert server.http.get("/v1/models").json()["data"] == models  # its second try
    menu = {v["id"]: v["name"] for v in server.http.get("/v1/audio/voices").json()["voices"]}
    assert (list(menu), menu["tone-2"]) == (VOICES, "Second")
    for voice in menu:
        assert_is_mp3(server.http.post(SPEECH, json={"input": TEXT, "voice": voice, "model": HUB}))


def test_open_webui_with_its_elevenlabs_engine_and_a_key(server):
    def ask(method, path, **more):
        return server.http.request(
            method, server.locked + path, headers={"xi-api-key": KEY}, **more
        )

    assert [(m["name"], m["model_id"]) for m in ask("GET", "/v1/models").json()][1] == (HUB, HUB)
    assert [voice["voice_id"] for voice in ask("GET", "/v1/voices").json()["voices"]] == VOICES
    settings = {"stability": 0.5, "similarity_boost": 0.5}
    body = {"text": TEXT, "model_id": "tone", "voice_settings": settings}
    assert_is_mp3(ask("POST", f"/v1/text-to-speech/{HUB}", json=body))


@pytest.mark.parametrize(
    "body",
    [
        {"input": TEXT, "response_format": "mp3", "voice": " tone-2", "speed": 1, "model": "tts-1"},
        {"input": TEXT, "model": "tts-1", "voice": "alloy"},
        {"input": TEXT, "model": "tone-2", "backend": "piper"},
    ],
    ids=["SillyTavern", "LibreChat openai", "LibreChat localai"],
)
def test_an_app_that_is_told_its_voices(server, body):
    assert_is_mp3(server.http.post(server.locked + SPEECH, json=body, headers=BEARER))


@pytest.mark.parametrize(
    ("model", "voice", "meant"),
    [
        (HUB, "alloy", HUB),
        (HUB, "default", HUB),
        (HUB, None, HUB),
        ("tts-1", "default", "tone"),
        ("tone-2", "alloy", "tone-2"),
        ("narrator", None, f"{HUB}-2"),
        (HUB, "tone-2", "tone-2"),
        (f"{HUB}-2", "tone-2", "tone-2"),
        (HUB, "nova", "tone-2"),
        (["not a name"], "echo", "tone"),
    ],
)
def test_a_named_voice_comes_first_and_then_a_model_that_is_here(server, model, voice, meant):
    assert pcm(server, model=model, voice=voice) == native(server, meant)


def test_other_vendors_models_choose_too(server):
    cartesia = {"model_id": HUB, "transcript": TEXT, "seed": 1}
    eleven = {"model_id": HUB, "text": TEXT, "seed": 1}
    path = "/v1/text-to-speech/JBFqnCBsd6RMkjVDRZzb?output_format=pcm_24000"
    assert server.http.post("/tts/bytes", json=cartesia).content == native(server, HUB)
    assert server.http.post(path, json=eleven).content == native(server, HUB)


def test_a_model_does_not_hide_a_mistyped_voice(server):
    response = server.http.post(SPEECH, json={"input": TEXT, "model": HUB, "voice": "tnoe"})
    assert (response.status_code, response.json()["error"]["code"]) == (404, "unknown_voice")


def test_an_alias_is_its_voice_on_the_socket_and_in_markup_and_is_no_clones_name(server):
    assert native(server, "nova") == native(server, "tone-2") != native(server, "tone")
    marked = 'One. <voice name="{}">Two.</voice>'.format
    assert native(server, "tone", marked("nova")) == native(server, "tone", marked("tone-2"))
    added = server.http.post("/v1/voices", data={"name": "Nova"}, files={"clip": wav(hum())})
    assert added.status_code == server.http.delete("/v1/voices/nova").status_code == 400


def test_an_alias_puts_a_blend_in_the_menus():
    model = ToneModel()
    blends = {"tone+tone-2": Voice("tone+tone-2", "Both", "en-GB")}
    model.description = replace(model.description, compose=blends.get)
    with tone_service(model, aliases=(("duet", "tone+tone-2"),)) as service:
        assert (service.voices()[-1].id, service.voices()[-1].language) == ("duet", "en-GB")


@pytest.mark.parametrize(
    ("aliases", "words"),
    [
        ({"a": "tonne"}, "--alias a: there is no 'tonne'"),
        ({"a": "b", "b": "tone"}, "alias itself"),
        ({"tone": "tone-2"}, "own voice"),
    ],
)
def test_an_alias_that_cannot_work_is_refused_at_the_start(server, aliases, words):
    check_aliases(server.service)
    with pytest.raises(BadOptionError, match=words), tone_service(aliases=aliases) as service:
        check_aliases(service)


class TestInlineClips:
    def test_it_speaks_as_a_clone_and_is_encoded_once_and_never_stored(self, server, monkeypatch):
        calls, encode = [], ToneCloner.encode
        monkeypatch.setattr(ToneCloner, "encode", lambda *a: calls.append(1) or encode(*a))
        clip = data_url(wav(hum(level=0.21)))
        with ThreadPoolExecutor(4) as pool:
            asks = [{"voice": "default", "ref_audio": clip, "ref_text": "Hum."}] * 3
            asks.append({"model": HUB, "references": [{"audio_path": clip, "text": "Hum."}]})
            [heard] = set(pool.map(lambda fields: pcm(server, **fields), asks))
        assert len(calls) == 1
        assert heard not in (native(server, HUB), pcm(server, ref_audio=data_url(wav(hum()))))
        assert not list(server.folder.glob("*.safetensors"))
        assert [voice.id for voice in server.service.voices()] == VOICES
        slow = f'<prosody rate="50%">{TEXT}</prosody>'
        assert len(pcm(server, ref_audio=clip, input=slow)) > 1.8 * len(heard)

    def test_only_the_clip_may_pass_the_body_limit(self, server):
        clip = data_url(wav(hum(15, 48_000), 48_000))
        assert len(clip) > 1 << 20 and pcm(server, ref_audio=clip)
        for extra in ({}, {"ref_audio": clip}):
            body = {"input": TEXT, "padding": "x" * (1 << 20), **extra}
            assert server.http.post(SPEECH, json=body).status_code == 413

    def test_an_address_is_neither_fetched_nor_opened(self, server, tmp_path):
        (path := tmp_path / "clip.wav").write_bytes(wav(hum()))
        for address in (f"{server.url}/health", str(path), path.as_uri()):
            for fields in ({"ref_audio": address}, {"references": [{"audio_path": address}]}):
                error = server.http.post(SPEECH, json={"input": TEXT, **fields}).json()["error"]
                assert error["param"] == "ref_audio" and "fetches no URL" in error["message"]

    @pytest.mark.parametrize(
        ("fields", "words"),
        [
            ({"ref_audio": "data:audio/wav;base64,é!"}, "base64"),
            ({"ref_audio": data_url(b"not audio")}, "clip"),
            ({"ref_audio": data_url(b""), "ref_text": 7}, "ref_text"),
            ({"references": [{}, {}]}, "one clip"),
            ({"ref_audio": data_url(wav(hum())), "model": "tone"}, "tone cannot clone"),
        ],
    )
    def test_a_bad_one_is_explained(self, server, fields, words):
        response = server.http.post(SPEECH, json={"input": TEXT, **fields})
        assert response.status_code == 400 and words in response.json()["error"]["message"]

    def test_a_token_cannot_bring_one(self, server):
        token = server.http.post(f"{server.locked}/v1/tokens", headers=BEARER).json()["token"]
        body = {"input": TEXT, "ref_audio": data_url(wav(hum()))}
        response = server.http.post(server.locked + SPEECH, json=body, headers={"x-api-key": token})
        assert response.status_code == 403


ELEVEN = "/v1/text-to-speech/tone{}?output_format=wav_24000".format
WAV = {"input": TEXT, "text": TEXT, "transcript": TEXT, "seed": 1, "response_format": "wav"}


@pytest.mark.parametrize(
    ("path", "fields", "is_whole"),
    [
        (ELEVEN(""), {}, True),
        (ELEVEN("/with-timestamps"), {}, True),
        ("/tts/bytes", {"output_format": {"container": "wav"}}, True),
        ("/v1/speak?encoding=linear16&seed=1", {}, True),
        (SPEECH, {"stream": False}, True),
        (SPEECH, {}, True),
        (SPEECH, {"stream": True}, False),
        (SPEECH, {"stream_format": "audio"}, False),
        (ELEVEN("/stream"), {}, False),
    ],
)
def test_a_whole_wav_states_its_length(server, path, fields, is_whole):
    reply = server.http.post(path, json=WAV | fields)
    file = reply.content
    if "timestamps" in path:
        file = b64decode(json.loads(file)["audio_base64"])
    else:
        assert reply.headers.get("content-length") == (str(len(file)) if is_whole else None)
    expected = native(server, "tone")
    assert file[44:] == expected
    if is_whole:
        assert int.from_bytes(file[4:8], "little") == len(file) - 8
        with wave.open(io.BytesIO(file)) as opened:
            assert opened.getnframes() == len(expected) // 2
    else:
        assert file[40:44] == b"\xff" * 4


@pytest.mark.parametrize("limit", ["FILE_BYTES", "SERVER_BYTES"])
def test_a_wav_too_long_to_hold_is_streamed_and_frees_its_room(server, monkeypatch, limit):
    expected = native(server, "tone")
    monkeypatch.setattr(sized, limit, len(expected) // 2)
    assert server.http.post(ELEVEN(""), json=WAV).content[40:] == b"\xff" * 4 + expected
    with server.http.stream("POST", ELEVEN(""), json={"text": "forever"}) as abandoned:
        assert abandoned.status_code == 200
    wait_for(lambda: not server.service.active)
    short = server.http.post(ELEVEN(""), json={"text": "Hi."}).content
    assert int.from_bytes(short[40:44], "little") == len(short) - 44


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/v1/voices/tnoe", 404),
        ("/voices/tnoe", 404),
        ("/v1/models/tts-1", 404),
        ("/voices?limit=many", 400),
        ("/voices?starting_after=gone", 400),
        ("/v2/voices?page_size=0", 400),
    ],
)
def test_a_bad_look_up_is_refused(server, path, status):
    assert server.http.get(path).status_code == status
