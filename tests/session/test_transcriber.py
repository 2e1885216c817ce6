"""Clips that come without their words."""

import sys
from concurrent.futures import ThreadPoolExecutor

import jiwer
import numpy as np
import pytest
from listener import MODEL
from recordings import LevelCloner, hum, wav

from legato.errors import BadOptionError
from legato.session.voices.store import VoiceStore
from legato.session.whisper import transcribe as whisper
from legato.stream_server.client import BlockingClient

CLIP = wav(hum())


class WordyCloner(LevelCloner):
    needs_transcript = True


@pytest.fixture
def store(tmp_path):
    return VoiceStore(tmp_path / "voices")


@pytest.fixture
def no_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)


@pytest.fixture
def whisper_hears(monkeypatch):
    """Sets what Whisper hears, and returns a list with an item for each of its runs."""

    def hears(words):
        runs = []
        monkeypatch.setattr(whisper, "transcribe", lambda *_: runs.append(words) or words)
        return runs

    return hears


def test_quiet_speech_is_transcribed_and_the_words_are_stored(store, piper_url, monkeypatch):
    monkeypatch.setenv(whisper.VARIABLE, MODEL)
    text = "Then he sat by the window and watched the ships come home."
    with BlockingClient(piper_url, sample_rate=24_000, encoding="pcm_f32le", seed=1) as client:
        clip = wav(np.frombuffer(client.synthesize(text), "<f4") / 100)
    heard = store.add("ada", clip, cloners=[WordyCloner()]).transcript
    assert jiwer.wer(text, heard) < 0.2
    later = VoiceStore(store.folder)
    assert later.reference("ada", "levels", needs_transcript=True).transcript == heard


def test_whisper_runs_only_for_a_model_that_lacks_words_it_needs(store, whisper_hears):
    runs = whisper_hears("Wrong.")
    assert store.add("ada", CLIP).transcript is None
    assert store.prepare("ada", LevelCloner()).transcript is None
    assert store.add("bea", CLIP, cloners=[LevelCloner()]).transcript is None
    assert store.add("cleo", CLIP, "Right.", cloners=[WordyCloner()]).transcript == "Right."
    assert not runs


def test_a_stored_voice_is_transcribed_once_and_encoded_afresh(store, whisper_hears):
    store.add("ada", CLIP, cloners=[LevelCloner()])
    runs, cloner, key = whisper_hears("Hello."), WordyCloner(), store.reference("ada", "levels").key
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: store.prepare("ada", cloner), range(8)))
    found.append(VoiceStore(store.folder).prepare("ada", cloner))
    assert {reference.transcript for reference in found} == {"Hello."}
    assert key not in {reference.key for reference in found}
    assert (len(runs), cloner.calls) == (1, 1)


@pytest.mark.usefixtures("no_extra")
def test_without_the_extra_the_error_gives_both_ways_out(store):
    advice = r"^transcript: .*'ada'.*words spoken in its clip.*legato\[whisper\]"
    with pytest.raises(BadOptionError, match=advice):
        store.add("ada", CLIP, cloners=[WordyCloner()])
    assert store.list() == []

    # One model that can speak the voice is reason enough to keep it.
    voice = store.add("ada", CLIP, cloners=[WordyCloner("wordy"), LevelCloner()])
    with pytest.raises(BadOptionError, match=advice):
        store.prepare("ada", WordyCloner("wordy"))
    assert store.list() == [voice] and store.reference("ada", "levels")


@pytest.mark.parametrize("heard", ["", "♪ ...", "la " * 700], ids=["nothing", "music", "loop"])
def test_a_clip_with_no_words_is_refused_and_retries_cost_nothing(store, whisper_hears, heard):
    runs = whisper_hears(heard)
    for _ in range(3):
        with pytest.raises(BadOptionError, match="could not make out the words"):
            store.add("ada", CLIP, cloners=[WordyCloner()])
    assert len(runs) == 1


@pytest.mark.parametrize(
    ("script", "cause"),
    [("kill -9 $$", "signal 9 ended it"), ("echo one >&2; echo two >&2; exit 1", "failed: two;")],
)
def test_a_worker_that_dies_gives_its_cause_in_one_line(
    store, tmp_path, monkeypatch, script, cause
):
    (python := tmp_path / "python").write_text(f"#!/bin/sh\n{script}")
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.setenv(whisper.VARIABLE, str(tmp_path))
    with pytest.raises(BadOptionError, match=f"{cause}.*{whisper.VARIABLE}"):
        store.add("ada", CLIP, cloners=[WordyCloner()])
