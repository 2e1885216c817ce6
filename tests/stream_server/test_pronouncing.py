"""A caller's pronunciations, and text that a voice cannot read, on every way in."""

import json

import httpx
import pytest
from click.testing import CliRunner
from peers import peer, say, speak
from wyoming.client import AsyncTcpClient
from wyoming.error import Error
from wyoming.tts import Synthesize
from wyoming_listener import listening

from legato import Synthesizer
from legato.errors import BadOptionError
from legato.session.service import Service
from legato.stream_server.cli import main
from legato.stream_server.client import BlockingClient
from legato.stream_server.config import Limits

JAPANESE, VOICE = "今日は3時に会いましょう。", "--model ja_JP-hi_fi_captain-medium"
ELEVEN = "/v1/text-to-speech/default"
CARTESIA = {"voice": "default", "output_format": {"container": "raw", "sample_rate": 24000}}
POSTS = [
    ("/v1/audio/speech", "input", {"response_format": "pcm"}),
    (f"{ELEVEN}/stream?output_format=pcm_24000", "text", {}),
    ("/tts/bytes", "transcript", CARTESIA),
]
LIST = {"Nguyen": "/wɪn/", "sql": "sequel"}


def test_what_cannot_be_read_is_skipped_with_one_warning(piper_url):
    speech = speak(piper_url, "Say 你好 now. Да. Bye.", seed=1)
    assert [segment["spoken"] for segment in speech.of("segment")] == ["Say now.", "", "Bye."]
    assert [word["text"] for word in speech.words] == ["Say", "now.", "Bye."]
    (warning,) = speech.of("warning")
    assert warning["control"] == "script" and "Chinese" in warning["message"]


@pytest.mark.parametrize(("path", "field", "body"), [*POSTS, ("/v1/speak", "text", {})])
def test_a_post_with_nothing_else_is_refused(piper_url, path, field, body):
    answer = httpx.post(piper_url + path, json={field: JAPANESE, **body}, timeout=60)
    assert answer.status_code in (400, 422) and VOICE in answer.text


@pytest.mark.parametrize(
    ("path", "messages"),
    [
        ("/v1/stream", [{"type": "text", "text": JAPANESE}, {"type": "end"}]),
        ("/v1/speak", [{"type": "Speak", "text": JAPANESE}, {"type": "Flush"}]),
        ("/tts/websocket", [{"context_id": "a", "transcript": JAPANESE, **CARTESIA}]),
        (f"{ELEVEN}/stream-input", [{"text": JAPANESE}, {"text": ""}]),
        (
            f"{ELEVEN}/multi-stream-input",
            [{"text": JAPANESE, "flush": True}, {"close_context": True}],
        ),
    ],
)
def test_a_socket_with_nothing_else_is_told(piper_url, path, messages):
    with peer(piper_url, path) as socket:
        for message in messages:
            socket.send(**message)
        *before, _ = socket.until(
            lambda got: "nothing was spoken" in str(got) and VOICE in str(got)
        )
    assert not any(isinstance(message, bytes) for message in before)


@pytest.mark.anyio
async def test_wyoming_is_told(piper_service):
    async with listening(piper_service, Limits()) as port, AsyncTcpClient("127.0.0.1", port) as c:
        await c.write_event(Synthesize(JAPANESE).event())
        assert VOICE in Error.from_event(await c.read_event()).text


def test_say_warns_or_fails(piper_url, tmp_path):
    def run(text, name):
        return CliRunner().invoke(
            main, ["say", "--url", piper_url, text, "-o", str(tmp_path / name)]
        )

    some, none = run("Say 你好.", "some.wav"), run(JAPANESE, "none.wav")
    assert some.exit_code == 0 and "cannot read Chinese" in some.stderr
    assert none.exit_code == 1 and VOICE in " ".join(none.stderr.split())
    assert [file.name for file in tmp_path.iterdir()] == ["some.wav"]


def test_a_list_in_the_query_gives_words_and_phonemes(piper_url):
    speech = speak(piper_url, "Ask Nguyen's SQL.", pronunciations=json.dumps(LIST), phonemes="true")
    said = ["".join(each["ipa"] for each in word["phonemes"]) for word in speech.words]
    assert said[1] == "wˈɪnz" and said[2].startswith("sˈiːkw")


@pytest.mark.parametrize(("path", "field", "body"), POSTS)
def test_a_list_in_a_body(piper_url, path, field, body):
    def audio(text, **more):
        fields = {field: text, "seed": 1, **body, **more}
        return httpx.post(piper_url + path, json=fields, timeout=60).raise_for_status().content

    assert audio("SQL", pronunciations=LIST) == audio("sequel") != audio("SQL")


def test_the_client_takes_a_list_too_long_for_a_url(piper_url):
    long = {f"name {n}": "a longer way to say it" for n in range(498)} | LIST
    with BlockingClient(piper_url, seed=1, pronunciations=long) as client:
        listed = client.synthesize("SQL")
        client.configure(pronunciations=None)
        assert listed == client.synthesize("sequel") != client.synthesize("SQL")
        with pytest.raises(BadOptionError, match="500 entries"):
            client.configure(pronunciations=long | {"one": "more"})


def test_the_library_lays_a_list_over_a_file(piper_model, monkeypatch, tmp_path):
    monkeypatch.setattr(Service, "load", lambda config: Service([piper_model], config))
    (file := tmp_path / "list").write_text("SQL = squeal\nnginx = engine X")
    with Synthesizer(pronunciations=file, seed=1) as synthesizer:
        synthesizer.configure(pronunciations=LIST)
        both = synthesizer.synthesize("SQL nginx")
    with Synthesizer(pronunciations={"both": "sequel engine X"}, seed=1) as synthesizer:
        assert synthesizer.synthesize("both") == both


@pytest.mark.parametrize(
    "bad", ["[1]", "{", '{"a": 1}', '{" ": "b"}', json.dumps({"a": "b" * 201})]
)
def test_a_bad_list_is_named(piper_url, bad):
    with peer(piper_url, "/v1/stream", pronunciations=bad) as native:
        assert native.receive()["message"].startswith("pronunciations: ")


def test_a_code_is_slow_enough_to_write_down(piper_url):
    with peer(piper_url, "/v1/stream", seed=1) as native:
        say(native, "<spell>AB12CD</spell>")
        *messages, done = native.until_type("done")
    assert done["samples"] / messages[0]["sample_rate"] > 6 * 0.35
