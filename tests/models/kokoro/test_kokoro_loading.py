"""Files as people have them, and what they are told about the wrong ones."""

import json
import shutil

import numpy as np
import onnx
import pytest

from legato.errors import ModelError
from legato.models.kokoro import files
from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement


@pytest.fixture
def folder(small_folder, tmp_path):
    return shutil.copytree(small_folder, tmp_path / "copy")


def load(source):
    return load_model(str(source), Placement("cpu"))


def rewrite(folder, change):
    export = onnx.load(path := folder / "onnx" / "model.onnx")
    change(export.graph.initializer)
    onnx.save(export, path)


@pytest.mark.parametrize("source", ["kokoro", "Kokoro@v1", files.REPOSITORY])
def test_the_hub_is_asked_for_no_more_than_is_read(source, folder, monkeypatch):
    asked = []

    def download(repository, revision, allow_patterns, **_):
        asked.append((repository, revision, allow_patterns))
        return folder

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(folder / "empty"))
    description = load(source).description
    assert description.name == "kokoro" and description.voices[0].id == "af_heart"
    repository, revision, patterns = asked[-1]
    assert (repository, revision) == (files.REPOSITORY, source.partition("@")[2] or None)
    assert [name for name in patterns if "onnx" in name] == ["onnx/model.onnx"]


def test_the_export_itself_may_be_named_and_other_files_are_left_alone(folder):
    (folder / "voices" / "af.bin").write_bytes(b"an older format")
    (folder / "voices" / "._af_heart.bin").write_bytes(b"from a Mac")
    voices = load(folder / "onnx" / "model.onnx").description.voices
    assert [voice.id for voice in voices][:4] == ["af_heart", "af_bella", "af_sky", "bf_emma"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-4],
        lambda data: b"",
        lambda data: b"version https://git-lfs.github.com/spec/v1\n",
        lambda data: bytes(len(data)),
        lambda data: data[:4000] + np.float32("nan").tobytes() + data[4004:],
    ],
)
def test_a_damaged_voice_is_named(folder, damage):
    voice = folder / "voices" / "af_sky.bin"
    voice.write_bytes(damage(voice.read_bytes()))
    with pytest.raises(ModelError, match=r"af_sky\.bin is damaged.*download it again"):
        load(folder)


@pytest.mark.parametrize("kind", [np.int8, np.uint8, np.float16])
def test_a_quantised_export_is_refused(folder, kind):
    rewrite(folder, lambda tensors: tensors.append(onnx.numpy_helper.from_array(np.ones(3, kind))))
    with pytest.raises(ModelError, match=r"quantised.*onnx/model\.onnx"):
        load(folder)
    quantised = (folder / "onnx" / "model.onnx").rename(folder / "onnx" / "model_quantized.onnx")
    with pytest.raises(ModelError, match=r"quantised.*onnx/model\.onnx"):
        load(quantised)
    with pytest.raises(ModelError, match=r"no onnx/model\.onnx.*model_quantized\.onnx"):
        load(folder)


@pytest.mark.parametrize("keep", [0, 1, 40, 100_000, -1])
def test_a_truncated_export_is_named(folder, keep):
    path = folder / "onnx" / "model.onnx"
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(ModelError, match=r"model\.onnx is truncated"):
        load(folder)


def test_another_model_in_the_export_is_refused(folder):
    rewrite(folder, lambda tensors: tensors.pop(0))
    with pytest.raises(ModelError, match=r"has no bert\.embeddings\.word_embeddings"):
        load(folder)


def test_missing_parts_are_named(folder):
    (folder / "tokenizer.json").write_text(json.dumps({"model": {"vocab": {" ": 9999}}}))
    with pytest.raises(ModelError, match="not Kokoro's tokenizer"):
        load(folder)
    shutil.rmtree(folder / "voices")
    with pytest.raises(ModelError, match=r"no voice.*af_heart\.bin"):
        load(folder)
    (folder / "config.json").write_text(json.dumps({"istftnet": {}}))
    with pytest.raises(ModelError, match=r"pickle.*--model kokoro"):
        load(folder)
