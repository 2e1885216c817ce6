import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
import tone
from recordings import hum, saved, wav
from serving import running
from tone import ToneModel, tone_service

from legato.session.voices.store import VoiceStore
from legato.stream_server.client import BlockingClient
from legato.stream_server.config import Limits, ServerConfig
from legato.stream_server.routes.voices import MAX_UPLOADS

CLIP = wav(hum())


@contextmanager
def serving(folder, clones=True):
    with (
        tone_service(ToneModel(clones=clones), voices_dir=folder) as service,
        running(service, ServerConfig(limits=Limits(upload_bytes=4 << 20))) as url,
        httpx.Client(base_url=url, timeout=60, trust_env=False) as http,
    ):
        yield http, service


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("voices")) as server:
        yield server


@pytest.fixture
def http(server):
    http, service = server
    yield http
    for voice in service.store.list():
        service.store.delete(voice.id)


def upload(http, name, clip=CLIP, **fields):
    return http.post("/v1/voices", data={"name": name, **fields}, files={"clip": ("a.wav", clip)})


def cloned(http):
    voices = http.get("/v1/voices").json()["voices"]
    return [voice["voice_id"] for voice in voices if voice["category"] == "cloned"]


def speak(http, voice):
    with BlockingClient(str(http.base_url), voice=voice, seed=1) as client:
        return client.synthesize("Hello there.")


def test_a_voice_is_added_listed_spoken_and_deleted(http):
    added = upload(http, "Zoë B", transcript="Hello.")
    assert (added.status_code, added.json()["voice_id"]) == (201, "zoë-b")
    listing = http.get("/v1/voices").json()
    assert (listing["default"], listing["can_clone"]) == ("tone", True)
    assert [voice["category"] for voice in listing["voices"]] == ["premade", "premade", "cloned"]
    assert listing["voices"][-1] == {
        "voice_id": "zoë-b",
        "name": "Zoë B",
        "category": "cloned",
        "language": None,
        "model": "tone",
        "sample_rate": 24_000,
        "is_owner": True,
    }
    assert speak(http, "zoë-b") == speak(http, "Zoë B") != speak(http, "tone")
    assert http.delete("/v1/voices/zoë-b").status_code == 204
    assert cloned(http) == []
    assert http.delete("/v1/voices/zoë-b").status_code == 404


def test_the_clip_is_read_by_content_and_the_transcript_may_be_a_file(http, server):
    files = {
        "file": (
            "../memo.wav",
            saved(hum(rate=48_000), 48_000, "webm", "libopus", 2),
            "text/plain",
        ),
        "transcript": ("words.txt", "Déjà\r\nvu.".encode("utf-16")),
    }
    assert http.post("/v1/voices", data={"name": "ada"}, files=files).status_code == 201
    assert server[1].store.find("ada").transcript == "Déjà vu."


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("Сегодня хорошая погода, и мы идём гулять в парк.", "cp1251"),
        ("今天天气很好，我们一起去公园散步吧。", "gbk"),
        ("It’s a café, isn’t it?", "cp1252"),
        ("Ã© is what mojibake looks like.", "utf-8"),
        ("é", "utf-8"),
    ],
)
def test_a_transcript_in_a_plain_field_is_read_as_a_file_is(http, server, words, encoding):
    files = {"clip": CLIP, "transcript": (None, words.encode(encoding))}
    assert http.post("/v1/voices", data={"name": "ada"}, files=files).status_code == 201
    assert server[1].store.find("ada").transcript == words


@pytest.mark.parametrize(
    ("name", "clip", "status", "cause"),
    [
        ("ada", wav(hum(level=0)), 400, "silent"),
        ("ada", wav(hum(0.5)), 400, "too short"),
        ("ada", wav(hum(60)), 413, "limit is 30 s"),
        ("ada", b"Dear diary", 400, "not audio"),
        ("ada", bytes(5 << 20), 413, "--max-upload-bytes"),
        ("", CLIP, 400, "name: "),
        ("../ada", CLIP, 400, "name: "),
        ("Tone 2", CLIP, 400, "built-in"),
    ],
    ids=["silent", "short", "long", "text", "huge", "unnamed", "path", "built-in"],
)
def test_a_refusal_says_why(http, name, clip, status, cause):
    response = upload(http, name, clip)
    assert response.status_code == status
    assert cause in response.json()["message"]
    assert cloned(http) == []


@pytest.mark.parametrize(
    "body",
    [
        {"json": {"name": "ada"}},
        {"content": CLIP},
        {"data": {"name": "ada", "clip": "/etc/hostname"}},
        {"data": {"name": "ada"}, "files": [("clip", CLIP), ("clip", CLIP)]},
        {"data": {"transcript": "a" * 70_000}, "files": {"clip": CLIP}},
        {"content": b"nonsense", "headers": {"content-type": "multipart/form-data; boundary=x"}},
        {"content": b"nonsense", "headers": {"content-type": "multipart/form-data"}},
    ],
)
def test_another_kind_of_body_is_told_what_to_send(http, body):
    response = http.post("/v1/voices", **body)
    assert response.status_code == 400
    assert "multipart/form-data with a file `clip`" in response.json()["message"]


def test_a_built_in_voice_cannot_be_deleted(http):
    response = http.delete("/v1/voices/tone")
    assert response.status_code == 400
    assert "built in" in response.json()["message"]


def test_a_server_that_cannot_clone_says_so(tmp_path):
    with serving(tmp_path, clones=False) as (http, _):
        assert http.get("/v1/voices").json()["can_clone"] is False
        response = upload(http, "ada")
    assert response.status_code == 400
    assert "no loaded model can clone" in response.json()["message"]


def test_slow_uploads_are_bounded_and_hold_up_nobody(http, server, monkeypatch):
    cloner, go_on = server[1].engine.models[0].cloner, threading.Event()
    upload(http, "old")
    encode = cloner.encode
    monkeypatch.setattr(cloner, "encode", lambda *clip: go_on.wait(60) and encode(*clip))
    with ThreadPoolExecutor(MAX_UPLOADS + 1) as pool:
        uploads = [pool.submit(upload, http, f"new {n}") for n in range(MAX_UPLOADS + 1)]
        try:
            refused = next(as_completed(uploads)).result()
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "5")
            assert http.get("/health").status_code == 200
            assert cloned(http) == ["old"]
            assert speak(http, "old")
        finally:
            go_on.set()
    assert len(cloned(http)) == MAX_UPLOADS + 1


# Stops for good with half of a new voice's bytes on the disk and the folder locked.
DOOMED_SERVER = """
import os, sys, threading
from pathlib import Path
from serving import running
from tone import ToneModel, tone_service

def stall(descriptor):
    os.truncate(descriptor, os.fstat(descriptor).st_size // 2)
    print("writing", flush=True)
    threading.Event().wait()

os.fsync = stall
with tone_service(ToneModel(clones=True), voices_dir=Path(sys.argv[1])) as service:
    with running(service) as url:
        print(url, flush=True)
        sys.stdin.read()
        os._exit(1)
"""


@contextmanager
def half_an_upload(http, name):
    request = http.build_request("POST", "/v1/voices", data={"name": name}, files={"clip": CLIP})
    headers = "".join(f"{key}: {value}\r\n" for key, value in request.headers.items())
    with socket.create_connection((request.url.host, request.url.port)) as connection:
        connection.sendall(f"POST /v1/voices HTTP/1.1\r\n{headers}\r\n".encode())
        connection.sendall(request.read()[: len(CLIP) // 2])
        yield


def test_kill_9_during_an_upload_leaves_old_voices_whole_and_no_half_voice(http, server):
    folder = server[1].store.folder
    upload(http, "old")
    speech, files = speak(http, "old"), set(folder.iterdir())
    with (
        subprocess.Popen(
            [sys.executable, "-c", DOOMED_SERVER, folder],
            cwd=Path(tone.__file__).parent,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process,
        httpx.Client(base_url=process.stdout.readline().strip(), timeout=60) as doomed,
        ThreadPoolExecutor(1) as pool,
        half_an_upload(doomed, "arriving"),
    ):
        writing = pool.submit(upload, doomed, "new")
        assert process.stdout.readline() == "writing\n"
        process.kill()
    assert isinstance(writing.exception(), httpx.TransportError)
    assert set(folder.iterdir()) > files, "it was not killed while writing"

    assert [voice.id for voice in VoiceStore(folder).list()] == ["old"]
    with serving(folder) as (restarted, _):
        assert speak(restarted, "old") == speech
        assert upload(restarted, "new").status_code == 201
        assert speak(restarted, "new")
    assert set(folder.iterdir()) - files == {folder / "new.safetensors"}


def test_stalled_uploads_hold_up_no_other(http):
    with ExitStack() as stalled:
        for _ in range(2 * MAX_UPLOADS):
            stalled.enter_context(half_an_upload(http, "stalled"))
        assert cloned(http) == []
        assert upload(http, "ada").status_code == 201


def test_abandoned_uploads_give_their_places_back(http):
    for _ in range(MAX_UPLOADS):
        with half_an_upload(http, "abandoned"):
            assert cloned(http) == []
    assert cloned(http) == []
    assert upload(http, "ada").status_code == 201
