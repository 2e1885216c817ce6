import subprocess
import sys

import pytest
from click.testing import CliRunner
from recordings import hum, wav
from serving import running
from tone import ToneModel, tone_service

from legato.models import registry
from legato.session.voices import file as voice_file
from legato.session.voices.store import VoiceStore
from legato.stream_server.cli import main
from legato.stream_server.config import ServerConfig


def voices(*arguments):
    return CliRunner().invoke(main, ["voices", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def clip(tmp_path):
    path = tmp_path / "Ada Byron.m4a"
    path.write_bytes(wav(hum()))
    return path


@pytest.fixture(params=["folder", "server"])
def place(request, tmp_path):
    if request.param == "folder":
        yield ["--voices-dir", tmp_path]
        return
    with (
        tone_service(ToneModel(clones=True), voices_dir=tmp_path) as service,
        running(service, ServerConfig(api_key="secret")) as url,
    ):
        assert "401" in voices("list", "--url", url).stderr
        yield ["--url", url, "--api-key", "secret"]


def test_a_transcript_is_stored_as_it_was_written(place, clip, tmp_path):
    text, words = "Сегодня идёт дождь, возьми зонт.", tmp_path / "words.txt"
    for encoding, flags in [("cp1251", []), ("cp866", ["--encoding", "cp866"])]:
        words.write_text(text, encoding)
        voices("add", clip, "--name", encoding, "--transcript-file", words, *flags, *place)
        assert VoiceStore(tmp_path).find(encoding).transcript == text
    assert "--transcript-file" in voices("add", clip, "--transcript", words, *place).stderr
    assert voices("add", clip, "--encoding", "gbk", *place).exit_code == 2


def test_add_list_and_delete(place, clip, tmp_path):
    words = tmp_path / "words.txt"
    words.touch()
    assert "is empty" in voices("add", clip, "--transcript-file", words, *place).stderr
    words.write_bytes("Café\r\nau lait.\r\n".encode("cp1252"))
    assert voices("add", clip, "--transcript-file", words, *place).stdout == "ada-byron\n"
    assert VoiceStore(tmp_path).find("ada-byron").transcript == "Café au lait."
    assert voices("list", *place).stdout.endswith("ada-byron  cloned   Ada Byron\n")

    again = voices("add", clip, *place)
    assert again.exit_code == 1
    assert "already exists" in again.stderr
    assert "not audio" in voices("add", words, *place).stderr

    assert voices("delete", "Ada Byron", *place).exit_code == 0
    assert "cloned" not in voices("list", *place).stdout
    missing = voices("delete", "ada-byron", *place)
    assert missing.exit_code == 1
    assert "there is no 'ada-byron'" in missing.stderr
    assert "check the URL" not in missing.stderr


def test_a_model_encodes_at_once_if_it_can(clip, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "load_model", lambda name, _: ToneModel(clones=name == "clones"))
    assert "cannot clone" in voices("add", clip, "--model", "no", "--voices-dir", tmp_path).stderr
    assert voices("add", clip, "--model", "clones", "--voices-dir", tmp_path).exit_code == 0
    assert list(voice_file.read(tmp_path / "ada-byron.safetensors").codes) == ["tone"]


def test_adding_a_voice_does_not_load_torch(clip, tmp_path):
    script = (
        "import sys; from legato.stream_server.cli import main; "
        "main(standalone_mode=False); print('torch' in sys.modules)"
    )
    command = [sys.executable, "-c", script, "voices", "add", clip, "--voices-dir", tmp_path]
    assert subprocess.check_output(command, text=True) == "ada-byron\nFalse\n"
