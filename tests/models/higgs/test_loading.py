import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from seeded_higgs import heard
from stepping import begin, finish

from legato.errors import ModelError
from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement

CODEC = "tied.embedding.modality_embeddings.0.model."


@pytest.fixture
def folder(endless_folder, tmp_path):
    return shutil.copytree(endless_folder, tmp_path / "copy")


@pytest.fixture
def tensors(endless_folder):
    return load_file(endless_folder / "model.safetensors")


def speak(model):
    return heard(finish(model, begin(model, "Hello.", max_frames=3)))


def test_shards_and_unused_tensors_change_nothing(load, endless, folder, tensors):
    tensors["tied.head.text_head.weight"] = torch.zeros(3)
    tensors[f"{CODEC}semantic_model.masked_spec_embed"] = torch.zeros(3)
    places = {name: f"model-{n % 2}.safetensors" for n, name in enumerate(tensors)}
    for shard in set(places.values()):
        save_file({k: v for k, v in tensors.items() if places[k] == shard}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    (folder / "model.safetensors").unlink()
    assert speak(load(folder)) == speak(endless)


def test_every_missing_or_misshapen_tensor_is_listed(load, folder, tensors):
    del tensors["body.layers.1.self_attn.k_norm.weight"]
    tensors["tied.embedding.text_embedding.weight"] = torch.zeros(299, 48)
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(ModelError, match=r"text_embedding.* \[299, 48\].*1.self_attn.k_norm"):
        load(folder)


def test_a_codec_with_no_encoder_speaks_but_one_with_half_is_refused(load, folder, tensors):
    del tensors[f"{CODEC}fc.weight"]
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(ModelError, match=r"fc\.weight is missing"):
        load(folder)
    save_file(
        {k: v for k, v in tensors.items() if "encoder" not in k}, folder / "model.safetensors"
    )
    assert load(folder).cloner is None


def test_a_codec_for_other_codes_is_refused(load, folder, tensors):
    tensors[f"{CODEC}quantizer.quantizers.0.codebook.embed"] = torch.zeros(512, 8)
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(ModelError, match="reads 8 of 512"):
        load(folder)


@pytest.mark.parametrize("dtype", [None, "bfloat16"])
def test_bfloat16_weights_run_in_either_precision(folder, tensors, dtype):
    save_file({k: v.bfloat16() for k, v in tensors.items()}, folder / "model.safetensors")
    model = load_model(str(folder), Placement("cpu", dtype))
    assert model.runner.network.head.dtype == getattr(torch, dtype or "float32")
    assert len(speak(model)) == 3
