"""What version 2 of a voice's file adds, and that version 1 loses nothing by it."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import soxr
from listening import audio_of, speak
from recordings import LevelCloner, SpectrumCloner, hum, wav
from safetensors import safe_open
from tone import ToneModel, tone_service

from legato.errors import BadInputError
from legato.models.description import Reference
from legato.session.voices import preparation
from legato.session.voices import store as voice_store
from legato.session.voices.store import StoredVoice, VoiceStore

# What the first release stored of ``bright(1, 44_100)``, for a LevelCloner. Never make it again.
RELEASED = Path(__file__).parent / "data" / "version-1-upload.safetensors"


def bright(seconds, rate):
    """A hum, and a whistle at 14 kHz that 24,000 samples a second cannot hold."""
    whistle = 0.1 * np.sin(2 * np.pi * 14_000 * np.arange(seconds * rate) / rate)
    return wav(hum(seconds, rate) + whistle, rate)


class Listener(LevelCloner):
    def encode(self, samples, transcript):
        self.heard = samples
        return super().encode(samples, transcript)


def metadata(path):
    with safe_open(path, "numpy") as file:
        return file.metadata()


@pytest.fixture
def store(tmp_path):
    return VoiceStore(tmp_path)


@pytest.mark.parametrize("way", ["added", "prepared", "inline"])
def test_features_have_the_whole_band_and_are_made_once(store, way):
    cloner, clip = SpectrumCloner("org/tuned"), bright(2, 44_100)
    if way == "inline":
        reference = store.encode(store.read("ada", clip, None), cloner)
    else:
        store.add("ada", clip, cloners=[cloner] if way == "added" else [])
        key = store.prepare("ada", cloner).key
        reference = VoiceStore(store.folder).prepare("ada", cloner)
        assert reference.key == key
    bands, mean = reference.features["bands"], reference.features["mean"]
    assert mean[14] == pytest.approx(0.1, rel=0.05)
    assert (bands.shape, bands.dtype, cloner.calls) == ((17, 2000), np.float32, 1)
    np.testing.assert_allclose(bands.mean(1), mean, rtol=1e-4)


@pytest.mark.parametrize("rate", [4_000, 16_000, 44_100, 192_000])
def test_a_stored_clip_is_resampled_once_from_its_own_rate(store, rate):
    cloner, samples = Listener(), hum(1, rate)
    store.add("ada", wav(samples, rate, "FLOAT"))
    VoiceStore(store.folder).prepare("ada", cloner)
    np.testing.assert_array_equal(cloner.heard, soxr.resample(samples, rate, 24_000))


def test_a_24_khz_model_gets_of_an_upload_what_it_got_in_version_1(store):
    shutil.copy(RELEASED, store.folder / "old.safetensors")
    store.add("new", bright(1, 44_100), cloners=[cloner := Listener()])
    old, new = (store.reference(voice, "levels") for voice in ("old", "new"))
    np.testing.assert_array_equal(new.codes, old.codes)
    assert new.rms == pytest.approx(old.rms, rel=1e-6)
    released = safetensors.numpy.load_file(RELEASED)["audio"]
    np.testing.assert_allclose(cloner.heard, released, atol=1e-6)


def test_a_version_1_file_gains_recipes_and_loses_nothing(store):
    path = shutil.copy(RELEASED, store.folder / "ada.safetensors")
    key = store.reference("ada", "levels").key
    store.prepare("ada", LevelCloner("other"))
    assert metadata(path)["version"] == "2"

    assert store.prepare("ada", SpectrumCloner()).features["bands"].shape == (17, 1000)
    assert metadata(path)["voice"] == metadata(RELEASED)["voice"]
    tensors = safetensors.numpy.load_file(path)
    for name, tensor in safetensors.numpy.load_file(RELEASED).items():
        np.testing.assert_array_equal(tensors[name], tensor, strict=True)
    later = VoiceStore(store.folder)
    assert later.list() == [StoredVoice("ada", "Ada", "你好, Ada.", 1.0)]
    assert later.reference("ada", "levels").key == key
    assert later.reference("ada", "other").features == {}


def test_a_released_version_2_file_opens_whole(store):
    """The file stands for every voice that users have stored: never make it again."""
    shutil.copy(RELEASED.with_name("version-2.safetensors"), store.folder)
    assert store.list() == [StoredVoice("version-2", "Version 2", "Где это?", 1.0)]
    styled = store.reference("version-2", "styled")
    assert styled.key == "a054da5dfcde107de222deaaa49770bce91e2a5fb24d8a5f595ff486a6357011"
    assert styled.features["style"].tolist() == [[0, 1, 2], [3, 4, 5]]
    assert styled.rms == pytest.approx(0.3 / 2**0.5, rel=1e-4)
    np.testing.assert_array_equal(store.reference("version-2", "levels").codes, styled.codes)
    store.prepare("version-2", cloner := Listener("new", 8_000))
    np.testing.assert_allclose(cloner.heard, hum(1, 8_000), atol=1e-4)


def test_the_oldest_features_make_way_and_plain_codes_never_do(store, monkeypatch):
    monkeypatch.setattr(preparation, "FEATURE_BYTES", 150_000)  # two of these
    store.add("ada", wav(hum(1)), cloners=[LevelCloner()])
    for recipe in "cab":
        VoiceStore(store.folder).prepare("ada", SpectrumCloner(recipe))
    assert [r for r in ("levels", *"cab") if store.reference("ada", r)] == ["levels", "a", "b"]
    assert store.prepare("ada", SpectrumCloner("c")).features


def test_large_references_are_cached_by_their_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(voice_store, "_CACHED_BYTES", 150_000)
    store, cloner = VoiceStore(tmp_path), SpectrumCloner()
    for name in "abc":
        store.add(name, wav(hum(1)))
        store.lend(f"lent-{name}", "spectrum", store.prepare(name, cloner))
    for prefix in ("", "lent-"):
        assert [n for n in "abc" if store.cached_reference(prefix + n, "spectrum")] == ["b", "c"]
    huge = Reference("key", np.ones((1, 1), int), None, 0.1, {"x": np.ones(50_000, "f")})
    store.lend("huge", "spectrum", huge)
    assert store.cached_reference("huge", "spectrum") is huge


def test_features_that_are_not_finite_never_spoil_the_file(store):
    class Overflowing(SpectrumCloner):
        def features(self, samples):
            return {"x": np.array([np.inf], "f")}

    store.add("ada", wav(hum()), cloners=[LevelCloner()])
    with pytest.raises(BadInputError, match="another clip"):
        store.prepare("ada", Overflowing())
    assert VoiceStore(store.folder).reference("ada", "levels")


def test_a_voice_is_added_unless_every_cloner_refuses_it(store):
    picky = SpectrumCloner(longest=1.5)
    with pytest.raises(BadInputError, match=r"1\.5 s at most"):
        store.add("ada", wav(hum(2)), cloners=[picky])
    store.add("ada", wav(hum(2)), cloners=[picky, LevelCloner()])
    assert store.reference("ada", "levels") and not store.reference("ada", "spectrum")


@pytest.mark.anyio
async def test_a_model_that_refuses_a_clip_gives_way_to_the_next(tmp_path):
    picky = SpectrumCloner(longest=1.5)
    models = ToneModel("picky", cloner=picky), ToneModel("easy", clones=True)
    with tone_service(*models, voices_dir=tmp_path) as service:
        service.store.add("ada", wav(hum(2)))
        assert audio_of(await speak(service, "Hello.", voice="ada"))
        assert (await service.resolve({"voice": "ada"})).model.name == "easy"
        assert picky.calls == 1
        with pytest.raises(BadInputError, match=r"1\.5 s at most"):
            await service.resolve({"voice": "ada", "model": "picky"})

        service.store.delete("ada")
        service.store.add("ada", wav(hum(1)))
        settings = await service.resolve({"voice": "ada"})
        assert (settings.model.name, set(settings.source.features)) == ("picky", {"bands", "mean"})
