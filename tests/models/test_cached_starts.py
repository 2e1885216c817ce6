"""What is cached starts with no network call and never changes, whatever the hub does."""

import shutil
import time

import huggingface_hub
import pytest
from mock_hub import mock_hub

from legato.errors import ModelError
from legato.models.gpt_sovits import files as sovits
from legato.models.kokoro import files as kokoro
from legato.models.piper import files as piper
from legato.models.piper.published import published
from legato.runtime.checkpoints import hub as hub_client
from legato.runtime.checkpoints.files import fetch_checkpoint, fetch_folder
from legato.session.whisper import transcribe

AMY, RYAN = "en/en_US/amy/low/en_US-amy-low.onnx", "en/en_US/ryan/low/en_US-ryan-low.onnx"
NAMES = [AMY, f"{AMY}.json", "config.json", "tokenizer.json", "model.safetensors"]
NAMES += ["onnx/model.onnx", "voices/af_heart.bin", "voices/af_sky.bin", sovits.SPEAKER]
NAMES += ["s1v3.ckpt", "v2Pro/s2Gv2Pro.pth"]


def checkpoint():
    fetch_checkpoint("owner/speech", "absent")
    return [fetch_checkpoint("owner/speech") / "model.safetensors"]


def kokoro_files():
    files = kokoro.locate(kokoro.REPOSITORY)
    return [files.weights, *files.voices]


def sovits_files():
    files = sovits.locate("gpt-sovits-v2pro")
    return [files.gpt, files.sovits, files.shared(sovits.SPEAKER)]


STARTS = {
    "piper": lambda: [piper.locate("en_US-amy-low")],
    "kokoro": kokoro_files,
    "checkpoint": checkpoint,
    "whisper": lambda: [fetch_folder("owner/whisper", transcribe._FILES) / "model.safetensors"],
    "gpt-sovits": sovits_files,
}


def release(content, *more):
    return {"voices.json": b"{}"} | dict.fromkeys([*NAMES, *more], content)


def contents(paths):
    return {path.read_bytes() for path in paths}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with mock_hub(monkeypatch, tmp_path) as hub:
        hub.push(release(b"first"))
        yield hub


@pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
def test_a_restart_asks_nothing_and_only_removing_the_model_updates_it(hub, start, tmp_path):
    assert contents(start()) == {b"first"}
    hub.push(release(b"second"))
    for folder in tmp_path.glob("models--*"):  # Another program moves the cache's own ref.
        huggingface_hub.snapshot_download("/".join(folder.name.split("--")[1:]))
    hub.requests.clear()
    assert contents(start()) == {b"first"}
    assert not hub.requests

    cache = huggingface_hub.scan_cache_dir(tmp_path)  # as `hf cache rm` does
    assert not cache.warnings
    cache.delete_revisions(*hub.commits).execute()
    assert contents(start()) == {b"second"}


@pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
def test_a_cache_with_no_pins_needs_no_network_either(hub, start, tmp_path):
    start()
    for pins in tmp_path.glob("*/refs/legato"):
        shutil.rmtree(pins)
    hub.requests.clear()
    assert contents(start()) == {b"first"}
    assert not hub.requests


def test_missing_files_come_from_the_commit_of_the_others(hub):
    huggingface_hub.hf_hub_download(kokoro.REPOSITORY, "config.json")
    hub.push(release(b"second"))
    files = kokoro_files()
    files[-1].unlink()  # as after an interrupted download
    assert kokoro_files() == files and contents(files) == {b"first"}


def test_a_new_voice_and_a_search_leave_the_other_voices_alone(hub):
    amy = piper.locate("en_US-amy-low")
    hub.push(release(b"second", RYAN, f"{RYAN}.json"))
    published()
    assert piper.locate("en_US-ryan-low").read_bytes() == b"second"
    assert piper.locate("en_US-amy-low") == amy


def test_each_revision_is_kept_apart(hub):
    commit = hub.push(release(b"tagged"), "v2")
    sources = {"owner/speech": b"first", "owner/speech@v2": b"tagged"}
    sources[f"owner/speech@{commit}"] = b"tagged"
    for _ in range(2):
        hub.requests.clear()
        for source, content in sources.items():
            assert (fetch_checkpoint(source) / "config.json").read_bytes() == content
    assert not hub.requests


@pytest.mark.parametrize(
    ("start", "silent_on"), [("piper", "/"), ("kokoro", "/"), ("kokoro", "/tree/")]
)
def test_a_hub_that_never_answers_is_given_up_on(hub, monkeypatch, start, silent_on):
    monkeypatch.setattr(hub_client, "_ANSWER_SECONDS", 0.1)
    monkeypatch.setattr(time, "sleep", lambda _: None)  # between the client's tries
    hub.silent_on = silent_on
    with pytest.raises(ModelError, match="cannot be reached, and the cache"):
        STARTS[start]()
