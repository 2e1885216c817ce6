import os
import random
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fuzz_voices
import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from recordings import LevelCloner, hum, wav

from legato.errors import BadInputError, BadOptionError, LegatoError, UnknownVoiceError
from legato.session.voices import file as voice_file
from legato.session.voices.names import voice_id
from legato.session.voices.store import StoredVoice, VoiceStore

CLIP = wav(hum())


@pytest.fixture
def store(tmp_path):
    return VoiceStore(tmp_path / "voices")


def ids(store):
    return [voice.id for voice in store.list()]


def test_a_voice_is_encoded_once_and_outlives_the_process(store):
    cloner = LevelCloner()
    voice = store.add(
        "Ada Byron", CLIP, " Hello\r\n\x1b[32mthere\x1b[0m. ", cloners=[cloner, cloner]
    )
    assert voice == StoredVoice("ada-byron", "Ada Byron", "Hello there.", 2.0)
    later = VoiceStore(store.folder)
    reference = later.reference("Ada Byron", cloner.recipe)
    assert later.list() == [voice] == [later.find("ADA BYRON")]
    assert later.find("grace") is None
    assert np.array_equal(reference.codes, np.full((50, 8), 300))
    assert reference.codes.dtype == np.int64
    assert reference.transcript == "Hello there."
    assert reference.rms == pytest.approx(0.3 / 2**0.5, rel=1e-3)
    assert later.prepare("ada-byron", cloner) is reference
    assert cloner.calls == 1


def test_a_model_loaded_later_encodes_once_from_the_stored_audio(store):
    first, second = LevelCloner(), LevelCloner("other", 48_000)
    store.add("ada", CLIP, cloners=[first])
    key = store.prepare("ada", first).key
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: store.prepare("ada", second), range(8)))
    assert {len(reference.codes) for reference in found} == {100}
    later = VoiceStore(store.folder)
    assert later.prepare("ada", first).key == key != later.prepare("ada", second).key
    assert (first.calls, second.calls) == (1, 1)


def test_a_reader_needs_no_torch_and_sees_what_another_process_prepared(store):
    reader = VoiceStore(store.folder)
    store.add("ada", CLIP)
    assert reader.reference("ada", "levels") is None
    prepared = store.prepare("ada", LevelCloner())
    assert reader.reference("ada", "levels").key == prepared.key
    assert reader.reference("ada", "levels", needs_transcript=True) is None
    front_end = f"""
import sys
from legato.session.voices.store import VoiceStore
assert VoiceStore(sys.argv[1]).reference("ada", "levels").key == {prepared.key!r}
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", front_end, store.folder], check=True)


def test_a_warm_lookup_is_one_stat_and_never_stale(store, monkeypatch):
    store.add("Ada", CLIP, cloners=[LevelCloner()])
    assert store.cached_reference("Ada", "levels") is None
    reference = store.reference("ada", "levels")
    with monkeypatch.context() as patch:
        stats, stat = [], os.stat
        patch.delattr(voice_file, "safe_open")
        patch.setattr(os, "stat", lambda path, **how: stats.append(path) or stat(path, **how))
        assert store.cached_reference("ADA", "levels") is reference
        assert store.cached_reference("ada", "other") is None
        assert store.cached_reference("../ada", "levels") is None
    assert len(stats) == 1
    VoiceStore(store.folder).delete("ada")
    assert store.cached_reference("ada", "levels") is None


def test_another_process_s_changes_show_at_once(store):
    other, cloner = VoiceStore(store.folder), LevelCloner()
    assert store.list() == []
    other.add("ada", CLIP)
    assert ids(store) == ["ada"]
    old = store.prepare("ada", cloner)
    other.delete("ada")
    assert store.list() == []
    with pytest.raises(UnknownVoiceError, match="no 'ada'"):
        store.prepare("ada", cloner)
    other.add("ada", wav(hum(level=0.1)))
    new = store.prepare("ada", cloner)
    assert new.key != old.key
    assert new.codes.max() == 100


def test_a_voice_deleted_while_it_is_encoded_stays_deleted(store):
    class Interrupted(LevelCloner):
        def encode(self, samples, transcript):
            VoiceStore(store.folder).delete("ada")
            return super().encode(samples, transcript)

    store.add("ada", CLIP)
    store.prepare("ada", Interrupted())
    assert store.list() == []


def test_of_two_writers_of_one_name_only_one_wins(store):
    both_checked = threading.Barrier(2, timeout=60)

    class Waiting(LevelCloner):
        def encode(self, samples, transcript):
            both_checked.wait()
            return super().encode(samples, transcript)

    with ThreadPoolExecutor(2) as pool:
        adds = [
            pool.submit(VoiceStore(store.folder).add, "ada", CLIP, words, cloners=[Waiting()])
            for words in ("one", "two")
        ]
    assert store.list() == [add.result() for add in adds if not add.exception()]
    assert "already exists" in str(adds[0].exception() or adds[1].exception())


def test_nothing_is_made_until_a_voice_is_added(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    store = VoiceStore()
    assert store.list() == []
    with pytest.raises(UnknownVoiceError):
        store.delete("ada")
    with pytest.raises(BadInputError):
        store.add("ada", b"not audio")
    assert list(tmp_path.iterdir()) == []
    store.add("ada", CLIP)
    assert len(list(tmp_path.glob("**/legato/voices/ada.safetensors"))) == 1


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Zoe\u0308", "zoë"),
        ("山田 さん", "山田-さん"),
        ("प्रिया", "प्रिया"),
        ("Mum's voice (take #2)?", "mum-s-voice-take-2"),
        ("..hidden", "hidden"),
        ("語" * 64, "語" * 64),
    ],
)
def test_names_in_any_script_work(store, name, expected):
    assert store.add(name, CLIP).id == expected
    assert ids(store) == [expected]
    store.delete(name)
    assert store.list() == []


@pytest.mark.parametrize(
    "name",
    ["", " ", "..", "../ada", "/ada", "a\\b", "a\0b", "a\nb", "\ud800a", "a\u202eb", "a" * 65],
)
def test_a_name_cannot_leave_the_folder(store, tmp_path, name):
    VoiceStore(tmp_path).add("ada", CLIP)
    with pytest.raises(BadOptionError, match=r"^name: "):
        store.add(name, CLIP)
    with pytest.raises(UnknownVoiceError):
        store.prepare(name, LevelCloner())
    with pytest.raises(UnknownVoiceError):
        store.delete(name)
    assert store.find(name) is None
    assert not store.folder.exists()
    assert ids(VoiceStore(tmp_path)) == ["ada"]


@given(st.text())
def test_an_id_is_a_plain_file_name_and_its_own_id(name):
    if found := voice_id(name):
        assert voice_id(found) == found
        assert not set(found) & set("./\\:%?# ")
        assert len(f"{found}.safetensors".encode()) <= 255


def test_a_name_that_is_taken_is_refused(store):
    first = store.add("Ada", CLIP, "first")
    with pytest.raises(BadOptionError, match="'ada' already exists"):
        store.add("ADA", CLIP, "second")
    with pytest.raises(BadOptionError, match="built-in"):
        store.add("en_us-amy-low", CLIP, reserved=["en_US-amy-low"])
    assert store.list() == [first]


def test_a_transcript_has_a_limit(store):
    with pytest.raises(BadOptionError, match=r"^transcript: .*2000"):
        store.add("ada", CLIP, "word " * 500)


def newer(data):
    return data.replace(b'"version":"2"', b'"version":"3"')


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda data: data[:-100], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: data.replace(b"sample_rate", b"sample_ra__"), "damaged"),
        (lambda data: safetensors.numpy.save({"x": np.ones(1)}), "not a Legato voice"),
        (newer, "version '3'.*upgrade Legato"),
    ],
)
def test_a_bad_file_is_skipped_with_one_warning(store, caplog, spoil, reason):
    store.add("ada", CLIP)
    bad = store.folder / "bad.safetensors"
    bad.write_bytes(spoil((store.folder / "ada.safetensors").read_bytes()))
    assert ids(store) == ids(store) == ["ada"]
    (warning,) = caplog.messages
    assert str(bad) in warning
    with pytest.raises(UnknownVoiceError, match=reason):
        store.reference("bad", "levels")
    with pytest.raises(UnknownVoiceError, match=reason):
        store.find("bad")
    with pytest.raises(BadOptionError, match="already exists"):
        store.add("bad", CLIP)
    store.delete("bad")
    assert not bad.exists()


def test_a_flipped_bit_never_reaches_a_model(store):
    store.add("ada", CLIP, cloners=[LevelCloner()])
    path = store.folder / "ada.safetensors"
    path.write_bytes(path.read_bytes()[:-1] + b"\x40")
    with pytest.raises(UnknownVoiceError, match="damaged"):
        store.prepare("ada", LevelCloner())


def test_a_damaged_file_is_read_or_refused_and_nothing_else(tmp_path):
    outcomes = {fuzz_voices.attempt(random.Random(seed), tmp_path) for seed in range(400)}
    assert outcomes == {"read", "refused"}


def test_a_full_disk_leaves_nothing_behind_and_old_voices_usable(store, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    store.add("ada", CLIP)
    before = set(store.folder.iterdir())
    monkeypatch.setattr(voice_file.os, "fsync", full)
    with pytest.raises(LegatoError, match=r"No space left.*--voices-dir"):
        store.add("grace", CLIP)
    cloner = LevelCloner()
    reference = store.prepare("ada", cloner)
    assert store.prepare("ada", cloner) is store.cached_reference("ada", "levels") is reference
    assert (len(reference.codes), cloner.calls) == (50, 1)
    assert set(store.folder.iterdir()) == before


def test_listing_reads_each_file_once(store, monkeypatch):
    store.add("ada", CLIP)
    listed = store.list()
    monkeypatch.delattr(voice_file, "safe_open")
    assert store.list() == listed


def test_a_version_1_file_can_still_be_read(tmp_path):
    """The file stands for every voice that users have stored: never make it again."""
    shutil.copy(Path(__file__).parent / "data" / "version-1.safetensors", tmp_path)
    store, cloner = VoiceStore(tmp_path), LevelCloner()
    assert store.list() == [StoredVoice("version-1", "Version 1", "Où est-ce ?", 0.08)]
    reference = store.prepare("version-1", cloner)
    assert reference.codes.tolist() == [list(range(8)), list(range(1016, 1024))]
    assert (reference.transcript, reference.rms, cloner.calls) == ("Où est-ce ?", 0.125, 0)
    assert store.prepare("version-1", LevelCloner("new")).codes.tolist() == [[300] * 8] * 2
