import argparse
import os
import pathlib
import pickle

import pytest
import torch
from seeded_gpt_sovits import HParams, modules, save

from legato.errors import ModelError
from legato.runtime.checkpoints.pickles import open_weights, read_pickle, setting

TAGS = [b"PK", b"06"]
VALUES = torch.arange(50_000.0)


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.makedirs, (str(self.path),)


@pytest.mark.parametrize("tag", TAGS)
def test_tensors_and_a_trainers_settings_are_read(tmp_path, tag):
    config = HParams(model={"head": 16}, args=argparse.Namespace(seed=3), logs=pathlib.Path("logs"))
    save({"values": VALUES, "config": config}, tmp_path / "模型.pth", tag)
    content = read_pickle(tmp_path / "模型.pth")
    assert content["values"].equal(VALUES)
    assert setting(content, "config", "model", "head") == 16
    assert setting(content, "config", "args", "seed") == 3
    assert setting(content, "config", "data", "rate") is None


def test_a_saved_parameter_records_no_gradient(tmp_path):
    save({"values": torch.nn.Parameter(VALUES)}, tmp_path / "a.pth")
    assert not open_weights(tmp_path / "a.pth")["values"].requires_grad


def test_lightnings_settings_are_read(tmp_path):
    settings = type("AttributeDict", (dict,), {"__module__": "lightning_fabric.utilities.data"})
    with modules({"lightning_fabric": {}, settings.__module__: {"AttributeDict": settings}}):
        save({"config": settings(head=16)}, tmp_path / "a.ckpt")
    assert setting(read_pickle(tmp_path / "a.ckpt"), "config", "head") == 16


def test_a_file_from_before_torch_saved_zips_is_read_if_torch_can_do_so_safely(tmp_path):
    path = tmp_path / "pytorch_model.bin"
    torch.save({"a": VALUES}, path, _use_new_zipfile_serialization=False)
    try:
        torch.load(path, weights_only=True)
    except pickle.UnpicklingError:
        with pytest.raises(ModelError, match=r"before PyTorch 1\.6.*save it again"):
            open_weights(tmp_path)
    else:
        assert open_weights(tmp_path)["a"].equal(VALUES)


@pytest.mark.parametrize("tag", TAGS)
def test_a_file_that_would_run_code_is_refused_by_name(tmp_path, monkeypatch, tag):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    save({"config": HParams(x=MakesFolder(tmp_path / "ran"))}, tmp_path / "a.pth", tag)
    with pytest.raises(ModelError, match=r"a\.pth is refused: loading it would run os\.makedirs,"):
        read_pickle(tmp_path / "a.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("tag", TAGS)
@pytest.mark.parametrize("length", [4, 100, 100_000, -10])
def test_a_truncated_file_is_named(tmp_path, tag, length):
    save({"values": VALUES}, path := tmp_path / "a.pth", tag)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ModelError, match=r"a\.pth is truncated"):
        read_pickle(path)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
        (b"<!DOCTYPE html>", "not a PyTorch checkpoint"),
        (b"", "not a PyTorch checkpoint"),
    ],
)
def test_what_a_failed_download_leaves_is_named(tmp_path, content, problem):
    (tmp_path / "a.pth").write_bytes(content)
    with pytest.raises(ModelError, match=problem):
        read_pickle(tmp_path / "a.pth")
