"""Checkpoints as the hub and people's folders hold them."""

import json
import shutil

import pytest
import torch
from mock_hub import mock_hub
from safetensors.torch import load_file, save_file
from seeded_qwen import FULL_17B
from stepping import begin, finish

from legato.errors import ModelError
from legato.models.qwen3_tts.family import FAMILY
from legato.models.qwen3_tts.files import locate
from legato.models.qwen3_tts.sampling import Sampling
from legato.models.qwen3_tts.tokenizer import QwenTokenizer
from legato.models.registry import load_model
from legato.runtime.devices.memory_plan import GIB
from legato.runtime.devices.placement import Placement

WIDE, CODEC = "1.7B-CustomVoice", "speech_tokenizer/config.json"


@pytest.fixture
def folder(folders, tmp_path):
    return shutil.copytree(folders[WIDE], tmp_path / "mine")


def load(source, *precision):
    return load_model(str(source), Placement("cpu", *precision))


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def says(model, **options):
    return finish(model, begin(model, "Hello there.", max_frames=3, **options))


def test_the_short_name_downloads_only_what_is_read_and_only_once(
    folders, models, tmp_path, monkeypatch
):
    paths = filter(lambda path: path.is_file(), folders[WIDE].rglob("*"))
    files = {path.relative_to(folders[WIDE]).as_posix(): path.read_bytes() for path in paths}
    with mock_hub(monkeypatch, tmp_path) as hub:
        hub.push(files | {"README.md": b"", "training.bin": b""})
        model = load("Qwen3-TTS")
        assert all("/Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice/" in path for path in hub.requests)
        assert not any(path.endswith((".md", ".bin")) for path in hub.requests)
        assert FAMILY.offers()[0].downloaded
        hub.requests.clear()
        assert locate("Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice").name.endswith("1.7B-CustomVoice")
        assert not hub.requests
    assert model.description.name == "qwen3-tts" and says(model) == says(models[WIDE])


def test_a_missing_codec_is_the_one_beside_the_folder_or_the_published_one(folder, monkeypatch):
    beside = (folder / "speech_tokenizer").rename(folder.parent / "Qwen3-TTS-Tokenizer-12Hz")
    assert locate(str(folder)).codec == beside
    with mock_hub(monkeypatch, folder.parent / "cache") as hub:
        hub.push({path.name: path.read_bytes() for path in beside.iterdir()})
        shutil.rmtree(beside)
        assert "models--Qwen--Qwen3-TTS-Tokenizer-12Hz" in locate(str(folder)).codec.parts


def test_a_fine_tune_speaks_in_its_own_preset_and_language(folders, tmp_path):
    """The makers' script copies a Base folder, renames its kind, and drops the speaker encoder."""
    folder = shutil.copytree(folders["0.6B-Base"], tmp_path / "checkpoint-epoch-2")

    def tune(config):
        config["tts_model_type"] = "custom_voice"
        config["talker_config"] |= {"spk_id": {"Ada": 3000}, "spk_is_dialect": {"Ada": False}}
        config["talker_config"]["codec_language_id"]["polish"] = 2075

    edit(folder / "config.json", tune)
    tensors = load_file(folder / "model.safetensors")
    talker = {name: each.float() for name, each in tensors.items() if name.startswith("talker.")}
    save_file(talker, folder / "tuned.safetensors")
    (folder / "model.safetensors").unlink()
    index = {"weight_map": dict.fromkeys(talker, "tuned.safetensors")}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    (folder / "generation_config.json").unlink()
    model = load(folder)
    assert [voice.id for voice in model.description.voices] == ["Ada"] and not model.cloner
    generation = begin(model, "Dzień dobry.", model.description.compose("ada"), language="pl")
    assert {3000, 2075} < {*generation.prompt[:, 1].tolist()} and generation.sampling == Sampling()


def test_the_checkpoints_own_sampling_is_the_default(folder):
    changes = {"top_k": 7, "subtalker_dosample": False, "max_new_tokens": 5, "eos_token_id": [1]}
    changes["temperature"] = None
    edit(folder / "generation_config.json", lambda config: config.update(changes))
    generation = begin(load(folder), "Hello.", top_p=0.5)
    assert generation.sampling == Sampling(top_k=7, top_p=0.5, subtalker_temperature=0)
    assert generation.cap == 4


def test_a_tokenizer_is_read_as_windows_saves_it_or_from_tokenizer_json(folder):
    text, clean = "Hello there, 你好 <think> cafe\u0301's 12.", QwenTokenizer(folder, 640)
    merges = folder / "merges.txt"
    merges.write_bytes(b"\xef\xbb\xbf" + merges.read_bytes().replace(b"\n", b"\r\n"))
    assert QwenTokenizer(folder, 640).encode(text) == clean.encode(text)
    (folder / "tokenizer.json").write_text(json.dumps(clean.read_spec(folder / "vocab.json")))
    (folder / "vocab.json").unlink()
    assert QwenTokenizer(folder, 640).encode(text) == clean.encode(text)


@pytest.mark.parametrize("file", ["tokenizer.json", "added_tokens.json", "tokenizer_config.json"])
def test_added_tokens_are_read_from_whichever_file_has_them(folder, file):
    clean = QwenTokenizer(folder, 640)
    spec, ids = clean.read_spec(folder / "vocab.json"), clean.structural
    contents = {
        "tokenizer.json": spec,
        "added_tokens.json": ids,
        "tokenizer_config.json": {"added_tokens_decoder": {ids[t]: {"content": t} for t in ids}},
    }
    edit(folder / "tokenizer_config.json", dict.clear)
    (folder / file).write_text(json.dumps(contents[file]))
    assert QwenTokenizer(folder, 640).structural == ids


def test_eight_bit_weights_speak(folder, models):
    model = load(folder, None, "int8")
    assert model.runner.network.stack.layers[0].qkv.values.dtype == torch.int8
    assert says(model, temperature=0)[0][0] == says(models[WIDE], temperature=0)[0][0]


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", {"tokenizer_type": "qwen3_tts_tokenizer_25hz"}, "tokenizer_type: Input"),
        ("config.json", {"tts_model_type": "base"}, "speaker_encoder.* is missing"),
        ("config.json", {"tts_pad_token_id": 999}, "999 is beyond text_vocab_size"),
        ("generation_config.json", {"top_p": 2}, "generation_config.json does not .* top_p"),
        ("speech_tokenizer/config.json", {"decoder_config": {}}, "codebook_dim: Field required"),
        ("merges.txt", None, "merges.txt"),
        ("tokenizer_config.json", None, "^cannot read [^ ]*tokenizer_config.json: No such"),
        ("speech_tokenizer/model.safetensors", None, "speech_tokenizer has no model.safetensors"),
    ],
)
def test_a_faulty_folder_is_one_line_that_names_the_fault(folder, file, change, message):
    if change:
        edit(folder / file, lambda content: content.update(change))
    else:
        (folder / file).unlink()
    with pytest.raises(ModelError, match=message):
        load(folder)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", {"speaker_encoder_config": {"enc_dilations": [1]}}, "differ in length"),
        (CODEC, {"encoder_config": None}, "encoder_config: Input should be"),
        (CODEC, {"encoder_config": {"pad_mode": "reflect"}}, "pad_mode: Input should be"),
        (CODEC, {"encoder_valid_num_quantizers": 8}, "16 codebooks .* encoder .* has 8 of 2048"),
    ],
)
def test_so_is_a_faulty_encoder(folders, tmp_path, file, change, message):
    folder = shutil.copytree(folders["0.6B-Base"], tmp_path / "mine")
    edit(folder / file, lambda content: content.update(change))
    with pytest.raises(ModelError, match=message):
        load(folder)


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("qwen", "did you mean qwen3-tts?"),
        ("Qwen3-TTS-12Hz-0.6B-Base", "did you mean Qwen/Qwen3-TTS-12Hz-0.6B-Base?"),
    ],
)
def test_a_near_name_gets_a_hint(name, hint):
    assert hint in FAMILY.suggest(name)


def test_the_plan_counts_the_published_weights_and_leaves_the_decoder_room(folder):
    def enlarge(config):
        config["talker_config"] |= FULL_17B["talker"]
        config["talker_config"]["code_predictor_config"] |= FULL_17B["predictor"]

    edit(folder / "config.json", enlarge)
    memory = FAMILY.memory(locate(str(folder)), Placement("cpu", "bfloat16"))
    assert memory.weights["bfloat16 weights"] == pytest.approx(3.83e9, rel=0.002)
    assert memory.least_cache / GIB == pytest.approx(65 * 7 / 1024 * 4 / 3)
