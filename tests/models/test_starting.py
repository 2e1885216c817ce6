"""Starting on other people's hardware, and fetching from the hub. GPUs and the hub are faked."""

import json
import shutil
from collections import ChainMap
from dataclasses import replace
from types import SimpleNamespace

import huggingface_hub
import pytest
import seeded_gpt_sovits
import torch
from huggingface_hub.utils import filter_repo_objects
from safetensors.torch import load_file, save_file
from seeded_higgs import write_v2, write_v3
from seeded_kokoro import write_kokoro
from seeded_omnivoice import write_omnivoice
from seeded_piper import write_voice
from seeded_qwen import write_qwen

from legato.errors import ModelError
from legato.models.installed import families
from legato.models.piper.files import locate
from legato.models.registry import load_model
from legato.runtime.checkpoints.weights import Weights
from legato.runtime.devices.memory_plan import GIB
from legato.runtime.devices.placement import Placement
from legato.runtime.kernels import choice as kernels
from legato.runtime.transformer.loading import allow_float16, choose_dtype

CPU, GPU = Placement("cpu"), Placement("cuda")
WRITERS = {
    "gpt-sovits": lambda folder: seeded_gpt_sovits.write(folder, "v2"),
    "kokoro": write_kokoro,
    "omnivoice": lambda folder: folder.mkdir() or write_omnivoice(folder, ["Hello."]),
    "piper": write_voice,
    "qwen3-tts": write_qwen,
}


@pytest.fixture(scope="module")
def v2_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("v2")
    write_v2(folder)
    return folder


@pytest.fixture
def card(monkeypatch):
    card = SimpleNamespace(free=GIB, capability=(9, 0), is_integrated=False)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (card.free, 80 * GIB))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: card.capability)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    kernels._runs_triton.cache_clear()
    yield card
    kernels._runs_triton.cache_clear()


def test_a_model_that_cannot_fit_is_refused_before_it_is_read(card, tmp_path, monkeypatch):
    write_v3(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    config["text_config"] |= {
        "vocab_size": 151936,
        "hidden_size": 2560,
        "intermediate_size": 9728,
        "num_hidden_layers": 36,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "head_dim": 128,
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    monkeypatch.setattr(Weights, "__getitem__", lambda *_: pytest.fail("it was read"))
    card.free = 8 * GIB
    with pytest.raises(ModelError) as caught:
        load_model(str(tmp_path), GPU)
    assert caught.match(r"needs 9\.6 GiB on cuda \(bfloat16 weights 7\.5, codec 0\.0, workspace")
    assert caught.match(r"cache 0\.6\), which has 8\.0 GiB free: stop what else")
    assert caught.match("--quantization int8 halves the weights$")
    card.free = 5 * GIB
    with pytest.raises(
        ModelError, match=r"needs 5\.8 GiB on cuda \(int8 weights 3\.8, .*--device$"
    ):
        load_model(str(tmp_path), Placement("cuda", quantization_name="int8"))


def test_v2_is_checked_too(card, v2_folder):
    with pytest.raises(ModelError, match=r"needs 1\.5 GiB .* has 1\.0 GiB free"):
        load_model(str(v2_folder), GPU)


@pytest.mark.parametrize("family", WRITERS)
def test_every_family_is_checked_before_it_loads(card, family, tmp_path, monkeypatch):
    source = tmp_path / ("voice.onnx" if family == "piper" else "model")
    WRITERS[family](source)
    monkeypatch.setitem(families(), family, replace(families()[family], load=pytest.fail))
    card.free = GIB // 8
    with pytest.raises(ModelError, match=r"needs \d\.\d GiB on cuda .*workspace"):
        load_model(str(source), Placement("cuda", "float16"))


def during_a_capture():
    error = RuntimeError("CUDA error: operation failed due to a previous error during capture")
    error.__context__ = torch.OutOfMemoryError()
    return error


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("Tried to allocate\n96.00 MiB"),
        MemoryError(),
        RuntimeError("CUDA error: out of memory\nFor debugging consider passing"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        during_a_capture(),
    ],
)
def test_running_out_while_loading_is_one_line(v2_folder, monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(Weights, "__getitem__", fail)
    with pytest.raises(ModelError, match=r"^cpu ran out of memory while starting .*--device$"):
        load_model(str(v2_folder), CPU)


def test_only_a_shortage_is_called_one(v2_folder, monkeypatch):
    monkeypatch.setattr(Weights, "__getitem__", lambda *_: torch.empty(1 << 60, dtype=torch.int8))
    with pytest.raises(ModelError, match="ran out of memory"):
        load_model(str(v2_folder), CPU)
    monkeypatch.setattr(Weights, "__getitem__", lambda *_: torch.empty(-1))
    with pytest.raises(RuntimeError, match="negative"):
        load_model(str(v2_folder), CPU)


@pytest.mark.parametrize(
    ("capability", "safe"), [((7, 5), torch.float16), ((8, 0), torch.bfloat16)]
)
def test_every_gpu_gets_16_bits(card, capability, safe):
    card.capability = capability
    assert choose_dtype(GPU) == torch.bfloat16
    assert choose_dtype(allow_float16(GPU)) == safe
    assert choose_dtype(allow_float16(Placement("cuda", "float32"))) == torch.float32
    assert choose_dtype(allow_float16(CPU)) == torch.float32


@pytest.fixture
def hub(v2_folder, tmp_path, monkeypatch):
    """A repository that holds its weights twice, whole and in shards."""
    remote = shutil.copytree(v2_folder, tmp_path / "remote")
    shards = {shard.name: load_file(shard) for shard in remote.glob("*.safetensors")}
    save_file(dict(ChainMap(*shards.values())), remote / "model.safetensors")
    (remote / "adapter.safetensors").touch()
    hub = SimpleNamespace(remote=remote, shards=set(shards), weights=set(), asked=set())

    def download(repository, revision, allow_patterns):
        hub.asked.add((repository, revision))
        files = [str(path.relative_to(remote)) for path in remote.rglob("*.*")]
        for file in filter_repo_objects(files, allow_patterns=allow_patterns):
            (copy := tmp_path / "snapshot" / file).parent.mkdir(exist_ok=True)
            shutil.copy(remote / file, copy)
            hub.weights |= {file} if copy.suffix == ".safetensors" else set()
        return str(tmp_path / "snapshot")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    return hub


@pytest.mark.parametrize("whole", [True, False])
def test_only_the_weights_that_are_read_are_fetched(hub, whole):
    if not whole:
        (hub.remote / "model.safetensors").unlink()
    load_model("owner/speech", CPU)
    read = {"model.safetensors"} if whole else hub.shards
    assert hub.weights == {*read, "audio_tokenizer/model.safetensors"}
    assert hub.asked == {("owner/speech", None)}


def test_a_revision_pins_every_file_and_is_no_part_of_the_name(hub):
    assert load_model("owner/speech@refs/pr/3", CPU).description.name == "speech"
    assert hub.asked == {("owner/speech", "refs/pr/3")}


def test_a_folder_may_look_like_a_pinned_id(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(hub.remote, "owner/speech@2")
    assert load_model("owner/speech@2", CPU).description.name == "speech@2"
    assert not hub.asked


def test_a_piper_voice_can_be_pinned(monkeypatch):
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda _, file, revision: f"{revision}/{file}"
    )
    assert str(locate("en_US-ada-low@v1.0.0")) == "v1.0.0/en/en_US/ada/low/en_US-ada-low.onnx"
