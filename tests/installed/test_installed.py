import io
import json
from base64 import b64decode

import httpx
import numpy as np
import pytest
import soundfile
from peers import peer, speak
from recordings import assert_sounds_like, saved
from wyoming.client import AsyncTcpClient
from wyoming.tts import Synthesize

TEXT = "Your order of $18.40 ships at noon."
PIPER = "en_US-ljspeech-medium"
# Seeded weights never stop by themselves, and gain nothing from more steps.
BRIEF = {
    PIPER: {},
    "higgs-v2": {"max_frames": 30},
    "higgs-v3": {"max_frames": 30},
    "omnivoice": {"steps": 2},
    "qwen": {"max_frames": 6},
    "seeded-kokoro": {},
    "pocket": {"max_frames": 6},
    "sovits": {"max_frames": 30},
}
CLIPS = {
    "wav": ("wav", "pcm_s24le"),
    "flac": ("flac", "flac"),
    "mp3": ("mp3", "libmp3lame"),
    "m4a": ("ipod", "aac"),
    "ogg": ("ogg", "libopus"),
    "webm": ("webm", "libopus"),
}


def samples_of(pcm):
    return np.frombuffer(pcm, "<i2").astype("f") / 32768


@pytest.fixture(scope="module")
def speech(server):
    """What every route must give for ``TEXT`` with seed 1, at 24 kHz."""
    return speak(server.url, TEXT, seed=1, sample_rate=24_000).audio


@pytest.fixture
def http(server):
    with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as client:
        yield client


@pytest.mark.parametrize("model", BRIEF)
def test_each_family_streams_its_one_shot_decode_on_the_fused_kernel(install, checkpoints, model):
    options = [f"--option={name}={value}" for name, value in BRIEF[model].items()]
    source = checkpoints.get(model, model)
    report = install.run("check", "--model", source, "--text", TEXT, "--no-words", *options)
    assert "fused CPU kernel" in report
    assert report.count("identical to the one-shot decode") == 2


def test_gpt_sovits_reads_chinese_and_english_together(server):
    audio = speak(server.url, "你好，Legato 有3个声音。", model="sovits", max_frames=12).audio
    assert samples_of(audio).std() > 1e-3


def test_piper_can_be_understood(speech, whisper):
    assert whisper.error_rate(samples_of(speech), 24_000, TEXT) < 0.2


class TestCloning:
    @pytest.mark.parametrize("kind", CLIPS)
    def test_each_kind_of_clip_is_read(self, http, speech, kind):
        clip = saved(samples_of(speech), 24_000, *CLIPS[kind])
        added = http.post(
            "/v1/voices", files={"clip": clip}, data={"name": kind, "transcript": TEXT}
        )
        assert added.status_code == 201, added.text
        assert added.json()["seconds"] == pytest.approx(len(speech) / 48_000, abs=0.15)
        assert http.delete(f"/v1/voices/{kind}").status_code == 204

    def test_each_family_speaks_in_a_voice_that_the_command_added(
        self, install, checkpoints, server, speech
    ):
        soundfile.write(install.home / "ada.flac", samples_of(speech), 24_000)
        assert install.run("voices", "add", "ada.flac", "--transcript", TEXT).split() == ["ada"]
        assert "ada" in install.run("voices", "list")
        for model in sorted(set(checkpoints) - {"qwen", "seeded-kokoro"}):  # which do not clone
            options = {"model": model, "seed": 1, **BRIEF[model]}
            cloned = speak(server.url, TEXT, voice="ada", **options).audio
            assert samples_of(cloned).std() > 1e-3, model
            assert cloned != speak(server.url, TEXT, **options).audio, model


class TestFormats:
    @pytest.mark.parametrize("container", ["wav", "flac", "mp3", "opus", "aac"])
    def test_containers(self, http, speech, container):
        request = {"input": TEXT, "seed": 1, "response_format": container}
        assert_sounds_like(http.post("/v1/audio/speech", json=request).content, speech, 24_000)

    @pytest.mark.parametrize(
        ("encoding", "subtype"), [("pcm_f32le", "FLOAT"), ("mulaw", "ULAW"), ("alaw", "ALAW")]
    )
    def test_encodings(self, server, speech, encoding, subtype):
        raw = speak(server.url, TEXT, seed=1, sample_rate=24_000, encoding=encoding).audio
        heard, _ = soundfile.read(
            io.BytesIO(raw), format="RAW", subtype=subtype, samplerate=24_000, channels=1
        )
        np.testing.assert_allclose(heard, samples_of(speech), rtol=1 / 16, atol=1e-3)


class TestDialects:
    def test_openai(self, http, speech):
        request = {"input": TEXT, "voice": "alloy", "seed": 1, "response_format": "pcm"}
        assert http.post("/v1/audio/speech", json=request).content == speech

    def test_cartesia(self, server, http, speech):
        raw = {"container": "raw", "encoding": "pcm_s16le", "sample_rate": 24_000}
        request = {"transcript": TEXT, "voice": PIPER, "seed": 1, "output_format": raw}
        assert http.post("/tts/bytes", json=request).content == speech
        with peer(server.url, "/tts/websocket") as socket:
            socket.send(context_id="a", **request)
            *chunks, _ = socket.until_type("done")
        assert b"".join(b64decode(chunk["data"]) for chunk in chunks) == speech

    def test_deepgram(self, server, http, speech):
        query = {"encoding": "linear16", "sample_rate": 24_000, "seed": 1}
        posted = http.post("/v1/speak", params=query | {"container": "none"}, json={"text": TEXT})
        assert posted.content == speech
        with peer(server.url, "/v1/speak", **query) as socket:
            socket.send(type="Speak", text=TEXT)
            socket.send(type="Flush")
            replies = socket.until_type("Flushed")
        assert b"".join(reply for reply in replies if isinstance(reply, bytes)) == speech

    def test_elevenlabs(self, server, http, speech):
        path, query = f"/v1/text-to-speech/{PIPER}", {"output_format": "pcm_24000"}
        assert http.post(path, params=query, json={"text": TEXT, "seed": 1}).content == speech
        with peer(server.url, f"{path}/stream-input", seed=1, **query) as socket:
            for text in (" ", TEXT, ""):
                socket.send(text=text)
            replies = socket.until(lambda reply: reply.get("isFinal"))
        assert b"".join(b64decode(reply.get("audio") or "") for reply in replies) == speech

    @pytest.mark.anyio
    async def test_wyoming(self, server, speech):
        audio = b""
        async with AsyncTcpClient("127.0.0.1", server.wyoming_port) as client:
            await client.write_event(Synthesize(TEXT).event())
            while (event := await client.read_event()).type != "audio-stop":
                audio += event.payload or b""
        # Wyoming has no way to send a seed.
        assert len(audio) / 22_050 == pytest.approx(len(speech) / 24_000, rel=0.3)
        assert samples_of(audio).std() == pytest.approx(samples_of(speech).std(), rel=0.5)


def test_say_writes_a_file(install, server, speech):
    (install.home / "order.txt").write_text(TEXT, "utf-16")
    flags = ["--seed=1", "--sample-rate=24000", f"--url={server.url}"]
    install.run("say", "--file", "order.txt", "-o", "order.mp3", *flags)
    assert_sounds_like((install.home / "order.mp3").read_bytes(), speech, 24_000)


def test_bench_measures_the_server(install, server):
    flags = [server.url, "--requests=1"]
    assert json.loads(install.run("bench", *flags, "--json"))["errors"] == 0
    assert "first audio" in install.run("bench", *flags).lower()


def test_the_page_health_and_metrics_are_served(http):
    assert "<title>" in http.get("/").text
    assert http.get("/health").status_code == 200
    assert "legato_" in http.get("/metrics").text
