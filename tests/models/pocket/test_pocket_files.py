"""Names, downloads, and files that are not what they should be."""

import shutil

import pytest
import torch
import yaml
from mock_hub import mock_hub
from safetensors.torch import load_file, save_file
from seeded_pocket import CONFIGS
from stepping import begin, finish

from legato.errors import ModelError
from legato.models.pocket.config import PocketConfig, read_config
from legato.models.pocket.family import FAMILY
from legato.models.pocket.names import published_name
from legato.models.pocket.published import LANGUAGES, VOICES_REVISION, commit, published_config
from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement

FOLDER = "languages/french"


def test_every_model_of_the_makers_has_a_name_and_their_config():
    from pocket_tts.default_parameters import get_default_voice_for_language
    from pocket_tts.utils.utils import get_predefined_voice

    for file in CONFIGS.glob("*.yaml"):
        name = published_name(f"pocket-{file.stem}")
        assert PocketConfig.model_validate(published_config(name)) == read_config(file)
    for language, (_, voice, _) in LANGUAGES.items():
        assert voice == get_default_voice_for_language(language)
    assert get_predefined_voice("french", "alba").endswith(f"@{VOICES_REVISION}")


def test_what_is_offered_can_be_named():
    offered = {offer.model: published_name(offer.model) for offer in FAMILY.offers()}
    assert all(offered.values()) and offered["pocket"] == "english"
    assert {"pocket-german", "pocket-german-24l", "pocket-english-2m"} < offered.keys()
    for name in "pocket-tts", "kyutai/pocket-tts", "kyutai/pocket-tts-without-voice-cloning":
        assert published_name(name) == "english"
    with pytest.raises(ModelError, match="did you mean pocket-french"):
        load_model("pocket-frensh", Placement())


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """It has the open files, and refuses the gated ones."""
    monkeypatch.setattr("huggingface_hub.get_token", lambda: None)
    with mock_hub(monkeypatch, tmp_path) as hub:
        hub.commits[commit("8843db7")] = {f"{FOLDER}/tokenizer.json": b"tokens"}
        hub.commits[commit("1e08e6a")] = {f"{FOLDER}/model.safetensors": b"open"}
        voices = (f"{FOLDER}/embeddings/{name}.safetensors" for name in ("alba", "estelle"))
        hub.commits[VOICES_REVISION] = dict.fromkeys(voices, b"voice")
        yield hub


def test_without_a_login_presets_work_and_one_line_says_how_to_clone(hub, caplog, monkeypatch):
    files = FAMILY.find("pocket-french", {})
    assert (files.whole.read_bytes(), files.language) == (b"open", "fr")
    assert [file.stem for file in files.presets] == ["estelle", "alba"]
    (line,) = (record.getMessage() for record in caplog.records if record.levelname == "WARNING")
    assert "accept the terms at https://huggingface.co/kyutai/pocket-tts, run `hf auth" in line

    hub.requests.clear()
    assert FAMILY.find("pocket-french", {}) == files and not hub.requests

    hub.commits[commit("3e82814")] = {f"{FOLDER}/model.safetensors": b"gated"}
    monkeypatch.setattr("huggingface_hub.get_token", lambda: "token")
    caplog.clear()
    assert FAMILY.find("pocket-french", {}).whole.read_bytes() == b"gated"
    assert "accept the terms" not in caplog.text


def test_a_copy_of_the_makers_config_has_their_presets(hub):
    assert len(FAMILY.find(str(CONFIGS / "french.yaml"), {}).presets) == 2


def test_a_config_on_the_hub(hub, pocket_yaml):
    folder, config = pocket_yaml().parent, yaml.safe_load(pocket_yaml().read_bytes())
    config["weights_path"] = "hf://ada/pocket-welsh/model.safetensors"
    config["flow_lm"]["lookup_table"]["tokenizer_path"] = "hf://ada/pocket-welsh/welsh.json"
    files = {"config.yaml": yaml.safe_dump(config).encode()}
    files["model.safetensors"] = (folder / "model.safetensors").read_bytes()
    files["welsh.json"] = (folder / "tokenizer.json").read_bytes()
    about = load_model(
        f"hf://ada/pocket-welsh/config.yaml@{hub.push(files)}", Placement()
    ).description
    assert (about.name, about.voices) == ("pocket-welsh", []) and about.rehearsal


@pytest.fixture
def copy(pocket_yaml, tmp_path):
    """Its config names the files beside it."""
    folder = shutil.copytree(pocket_yaml().parent, tmp_path / "copy")
    text = pocket_yaml().read_text("utf-8").replace(f"{pocket_yaml().parent}/", "")
    (folder / "pocket.yaml").write_text(text, "utf-8")
    return folder / "pocket.yaml"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("flow_lm:", "flow_lm: [", "is not YAML"),
        ("flow_lm:", "services:", r"not a Pocket TTS config \(flow_lm: Field required"),
        ("num_heads: 4", "num_heads: 5", "heads must have an even width"),
        ("hidden_scale: 4", "hidden_scale: 2", r"linear1.weight is \[192, 48\], expected \[96, "),
        ("d_model: 48", "d_model: 64", "alba.safetensors does not hold the expected model"),
        ("n_bins: 1000", "n_bins: 900", "use the tokenizer that came with the weights"),
        ("weights_path: model", "other: model", "names no weights"),
        ("model.safetensors", "gone.safetensors", "gone.safetensors does not exist"),
        ("model.safetensors", "tokenizer.json", "truncated or damaged"),
        ("model.safetensors", "https://example.com/x", "give hf://"),
    ],
)
def test_a_bad_config_is_explained(copy, old, new, message):
    copy.write_text(copy.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(ModelError, match=message):
        load_model(str(copy), Placement())


@pytest.mark.parametrize("file", ["model.safetensors", "tokenizer.json", "embeddings/new"])
def test_a_reload_notices_a_change_in_any_file_that_the_config_names(copy, file):
    origin = load_model(str(copy), Placement()).origin
    (copy.parent / "notes.txt").touch()
    assert not origin.has_changed
    (copy.parent / file).touch()
    assert origin.has_changed


def test_an_older_preset_has_its_length_as_a_shape_and_room_to_spare(copy, pocket):
    file, older = copy.parent / "embeddings/alba.safetensors", {}
    for name, tensor in load_file(file).items():
        if name.endswith("/cache"):
            older[name] = torch.cat([tensor, torch.nan * tensor], dim=2)
            older[name.replace("/cache", "/current_end")] = torch.zeros(tensor.shape[2])
    save_file(older, file)
    model = load_model(str(copy), Placement())
    old, new = (finish(each, begin(each, "Hello.", max_frames=3)) for each in (model, pocket))
    assert old == new
