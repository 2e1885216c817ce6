"""Searching for voices and fetching them, through the real hub client and a stand-in hub."""

import json

import pytest
from click.testing import CliRunner
from huggingface_hub import constants
from mock_hub import mock_hub, point_at
from scripted import closed_port

from legato.errors import ModelError
from legato.models.piper.files import locate
from legato.models.registry import load_model
from legato.runtime.checkpoints.files import fetch_folder
from legato.runtime.devices.placement import Placement
from legato.stream_server.cli import main

VOICES = {
    "en_US-amy-low": 63,
    "en_US-amy-medium": 64,
    "en_US-ryan-high": 121,
    "en_GB-alan-medium": 62,
    "de_DE-eva_k-x_low": 21,
    "fr_CA-zoé-low": 28,
    "ca_ES-ona-low": 29,
}


def path_of(voice):
    locale, name, quality = voice.split("-")
    return f"{locale[:2]}/{locale}/{name}/{quality}/{voice}.onnx"


def entry(voice):
    locale, _, quality = voice.split("-")
    files = {path_of(voice): {"size_bytes": VOICES[voice] * 10**6}}
    return {"language": {"code": locale}, "quality": quality, "num_speakers": 1, "files": files}


FILES = {"voices.json": json.dumps({voice: entry(voice) for voice in VOICES}).encode()}
FILES |= {path_of(voice): voice.encode().ljust(2 * 10**6) for voice in VOICES}
FILES |= {f"{path_of(voice)}.json": b"{}" for voice in VOICES}


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    with mock_hub(monkeypatch, tmp_path) as hub:
        hub.push(FILES)
        yield


def search(*words):
    return CliRunner(catch_exceptions=False).invoke(main, ["voices", "search", *words])


def found(*words):
    return [line.split()[1] for line in search("piper", *words).stdout.splitlines()[1:]]


@pytest.mark.parametrize(
    ("words", "voices"),
    [
        ("English", "en_GB-alan-medium en_US-ryan-high en_US-amy-medium en_US-amy-low"),
        ("en-us medium", "en_US-amy-medium"),
        ("en_GB", "en_GB-alan-medium"),
        ("AMY low", "en_US-amy-low"),
        ("deutsch", "de_DE-eva_k-x_low"),
        ("x_low", "de_DE-eva_k-x_low"),
        ("francais zoe", "fr_CA-zoé-low"),
        ("canada", "fr_CA-zoé-low"),
        ("ca", "ca_ES-ona-low"),
    ],
)
def test_each_word_narrows_a_search(words, voices):
    assert found(*words.split()) == voices.split()


def test_a_row_has_the_language_the_size_and_whether_it_is_here():
    assert " ".join(search("piper", "ryan").stdout.split()[5:]) == (
        "--model en_US-ryan-high English (United States) high 121 MB"
    )
    locate("en_US-ryan-high")
    assert search("piper", "ryan").stdout.endswith("121 MB  downloaded\n")


def test_a_models_own_voices_are_found_with_the_flags_that_choose_them():
    rows = [line.split()[:4] for line in search("french").stdout.splitlines()[1:]]
    assert rows.count(["--model", "kokoro", "--voice", "ff_siwis"]) == 1
    assert ["--model", "qwen3-tts", "--voice", "ryan"] in rows


def test_a_search_that_finds_nothing_suggests_a_word():
    result = search("germna")
    assert result.exit_code == 1
    assert "did you mean german?" in result.stderr


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("en_US-rayn-high", "en_US-ryan-high"),
        ("en_US-alan-medium", "en_GB-alan-medium"),
        ("en_US-amy-high", "en_US-amy-low or en_US-amy-medium"),
        ("en-us-amy-low", "en_US-amy-low"),
        ("rian", "en_US-ryan-high"),
        ("kokro", "kokoro"),
        ("Kokoro-82M", "kokoro"),
        ("af_haert", "af_heart, with --model kokoro"),
    ],
)
def test_a_mistyped_name_suggests_the_nearest(typed, meant):
    with pytest.raises(ModelError, match=rf"\(did you mean {meant}\?\)"):
        load_model(typed, Placement("cpu"))


def test_a_download_is_logged_once_where_no_bar_can_be_drawn(caplog):
    for _ in range(2):
        assert locate("en_US-amy-low").read_bytes() == FILES[path_of("en_US-amy-low")]
    assert caplog.messages == ["Downloaded the Piper voice en_US-amy-low: 2 MB"]


def test_offline_use_says_what_is_missing_and_what_is_here(monkeypatch, tmp_path, caplog):
    voice = locate("en_US-amy-low")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert locate("en_US-amy-low") == voice
    with pytest.raises(ModelError, match="en_US-ryan-high: HF_HUB_OFFLINE is set") as caught:
        locate("en_US-ryan-high")
    assert str(tmp_path) in str(caught.value)
    assert caught.match("Already downloaded: en_US-amy-low$")
    assert found() == ["en_US-amy-low"]
    assert "voices.json" in caplog.text


def test_a_hub_that_cannot_be_reached_is_not_taken_for_a_wrong_name(monkeypatch):
    everything = found()
    with closed_port() as nowhere:
        point_at(monkeypatch, nowhere)
        assert found() == everything
        with pytest.raises(ModelError, match="cannot be reached, and the cache"):
            locate("en_US-ryan-high")


def test_a_refusal_names_its_cause():
    with pytest.raises(ModelError, match="no such revision"):
        locate("en_US-amy-low@v9")
    with pytest.raises(
        ModelError, match=r"owner/gated: it is gated.*co/owner/gated.*hf auth login"
    ):
        fetch_folder("owner/gated", ["config.json"])
    with pytest.raises(ModelError, match=r"owner/nothing: .* does not offer it"):
        fetch_folder("owner/nothing", ["config.json"])
