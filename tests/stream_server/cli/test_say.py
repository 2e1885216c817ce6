import io
import os
import pty
import re
import signal
import stat
import subprocess
import sys
import wave

import av
import numpy as np
import psutil
import pytest
import soundfile
from calls import (
    audio_of,
)
from click.testing import CliRunner
from peers import wait_for
from processes import LEGATO, environment
from serving import running
from tone import SAMPLE_RATE, ToneModel, tone_service

from legato.session.frontend import unspoken
from legato.session.service import Service
from legato.stream_server.cli import main
from legato.stream_server.client import exchange

TEXT = "Café au lait, please. It’s 3.14 o’clock."
SUBTITLES = "1\n00:00:01,000 --> 00:00:02,000\nIt runs\n\n2\n00:00:02,000 --> 00:00:03,000\non.\n"


@pytest.fixture(scope="module")
def url():
    with tone_service(max_streams=8) as service, running(service) as url:
        yield url


@pytest.fixture(params=["in process", "remote"])
def say(request, url, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        Service, "load", lambda config, once: Service([ToneModel()], config, once=once)
    )
    where = ["--url", url] if request.param == "remote" else []

    def run(*arguments):
        return CliRunner(catch_exceptions=False).invoke(main, ["say", *where, *arguments])

    return run


def frames_of(path):
    with wave.open(str(path)) as file:
        frames = file.readframes(file.getnframes())
        assert (len(frames), file.getframerate()) == (2 * file.getnframes(), SAMPLE_RATE)
        return frames


def test_the_file_holds_what_the_stream_gives(say, url):
    flags = ["--voice", "tone-2", "--speed", "2", "--seed", "7", "--option", "level=0.2"]
    flags += ["--volume", "0.5", "--language", "de"]
    assert say(TEXT, "-o", "out.wav", *flags).exit_code == 0
    query = "voice=tone-2&speed=2&seed=7&level=0.2&volume=0.5&language=de"
    assert frames_of("out.wav") == audio_of(url, TEXT, f"/v1/stream?{query}")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_are_read_as_people_save_them(say, url, tmp_path, encoding):
    (tmp_path / "in.txt").write_bytes(TEXT.replace(" lait", "\r\nlait").encode(encoding))
    assert say("--file", "in.txt", "-o", "out.wav", "--seed", "1").exit_code == 0
    assert frames_of("out.wav") == audio_of(url, TEXT)


def test_the_encoding_can_be_named(say, url, tmp_path):
    (tmp_path / "in.txt").write_bytes(TEXT.encode("mac_roman"))
    assert say("-f", "in.txt", "--encoding", "macroman", "-o", "a.wav", "--seed=1").exit_code == 0
    assert frames_of("a.wav") == audio_of(url, TEXT)


def test_several_files_are_spoken_in_turn_and_subtitles_without_their_times(say, url, tmp_path):
    (tmp_path / "a.txt").write_text("A heading", "utf-16")
    (tmp_path / "b.srt").write_text(SUBTITLES)
    assert say("-f", "a.txt", "-f", "b.srt", "-o", "out.wav", "--seed", "1").exit_code == 0
    assert frames_of("out.wav") == audio_of(url, "A heading\n\nIt runs on.")


def test_piped_subtitles_are_spoken_without_their_times(url):
    with start(url, "-", "-o", "-", "--format", "raw", "--encoding", "cp500") as process:
        audio, _ = process.communicate(SUBTITLES.encode("cp500"))
    assert audio == audio_of(url, "It runs on.")


def test_a_book_is_longer_than_the_text_buffer(say, url, tmp_path, monkeypatch):
    book = "It is 3.14 now. Dr. Who paid.\n\n" * 60 + " " * 7000 + "The end."
    whole = audio_of(url, book, "/v1/stream?seed=1&speed=4")
    monkeypatch.setattr(unspoken, "MAX_TEXT", 6000)
    monkeypatch.setattr(exchange, "_AHEAD_CHARS", 1500)
    (tmp_path / "book.txt").write_text(book)
    assert say("-f", "book.txt", "-o", "out.wav", "--seed", "1", "--speed", "4").exit_code == 0
    assert frames_of("out.wav") == whole


@pytest.mark.parametrize("say", ["remote"], indirect=True)
@pytest.mark.parametrize(
    ("name", "codec"), [("a.MP3", "mp3"), ("a.flac", "flac"), ("a.ogg", "opus"), ("a.aac", "aac")]
)
def test_the_extension_chooses_the_container(say, url, name, codec):
    assert say(TEXT, "-o", name).exit_code == 0
    with av.open(name) as file:
        assert file.streams.audio[0].codec_context.codec.id == av.Codec(codec).id
        seconds = sum(frame.samples / frame.rate for frame in file.decode(audio=0))
    assert seconds == pytest.approx(len(audio_of(url, TEXT)) / 2 / SAMPLE_RATE, abs=0.15)


@pytest.mark.parametrize("say", ["remote"], indirect=True)
def test_a_flac_file_knows_its_length(say, url):
    assert say(TEXT, "-o", "out.flac", "--seed", "1").exit_code == 0
    assert soundfile.read("out.flac", dtype="int16")[0].tobytes() == audio_of(url, TEXT)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["A fine start. " * 30 + "Explode."], "fail"),
        (["Hello.", "--voice", "nobody"], "voice"),
        (["Hello.", "--speed", "nan"], "speed"),
        ([" "], "nothing to say"),
        (["***"], "nothing to say"),
        (["--file", "missing.txt"], "missing.txt"),
        (["Hello.", "-o", "missing/out.wav"], "missing/out.wav"),
        (["Hello.", "--subtitles", "missing/out.srt"], "missing/out.srt"),
        (["Fine. Explode.", "--subtitles", "out.srt", "--loudness", "-16"], "fail"),
    ],
)
def test_a_failure_is_one_line_and_leaves_the_old_file(say, tmp_path, arguments, cause):
    (tmp_path / "out.wav").write_text("precious")
    result = say(*arguments, *([] if "-o" in arguments else ["-o", "out.wav"]))
    assert result.exit_code == 1
    assert re.fullmatch(f"Error: .*{cause}.*\n", result.stderr)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.wav": "precious"}


@pytest.mark.parametrize("say", ["remote"], indirect=True)
@pytest.mark.parametrize(
    "arguments",
    [
        ["Hello.", "-o", "notes.txt"],
        ["notes.txt", "-o", "out.wav"],
        ["Hello.", "-o", "out.wav", "--encoding", "gbk"],
        ["-f", "notes.txt", "-o", "out.wav", "--encoding", "base64"],
        ["Hello.", "-o", "out.wav", "--output", "other.wav"],
        ["Hello.", "-o", "out.wav", "--option", "level=0.1", "--option", "level=0.2"],
        ["Hello.", "-o", "out.wav", "--speed", "2", "--option", "speed=3"],
        ["Hello.", "-f", "notes.txt", "-o", "out.wav"],
        ["-f", "notes.txt", "-o", "notes.txt", "--format", "wav"],
        ["Hello.", "-o", "out.wav", "--model", "other"],
        ["Hello.", "-o", "out.wav", "--option", "api_key=secret"],
        ["Hello.", "-o", "out.wav", "--subtitles", "notes.txt"],
        ["Hello.", "-o", "out.srt", "--format", "wav", "--subtitles", "out.srt"],
        ["Hello.", "-o", "out.wav", "--loudness", "16"],
        ["Hello.", "-o", "out.wav", "--loudness", "nan"],
    ],
)
def test_contradictions_are_refused(say, tmp_path, arguments):
    (tmp_path / "notes.txt").write_text("Notes.")
    assert say(*arguments).exit_code == 2
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"notes.txt": "Notes."}


@pytest.mark.parametrize("say", ["remote"], indirect=True)
def test_links_modes_and_pipes_are_kept(say, tmp_path):
    (tmp_path / "real.wav").touch(0o600)
    (tmp_path / "link.wav").symlink_to("real.wav")
    assert say("Hi.", "-o", "link.wav").exit_code == 0
    assert frames_of("real.wav")
    assert stat.S_IMODE((tmp_path / "real.wav").stat().st_mode) == 0o600

    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        assert say("Hi.", "-o", "pipe").exit_code == 0
        assert pipe.read(4) == b"RIFF"


def start(url, *arguments, **settings):
    command = [*LEGATO, "say", "--url", url, "--seed", "1", *arguments]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    settings = {**pipes, "env": environment(), **settings}
    return subprocess.Popen(command, bufsize=0, **settings)


def test_piped_text_is_spoken_as_it_arrives_without_torch(url):
    with start(url, "-", "-o", "-") as process:
        process.stdin.write("First things first. Caf\u00e9".encode()[:-1])
        head = process.stdout.read(100)
        assert "torch" not in "".join(m.path for m in psutil.Process(process.pid).memory_maps())
        rest, errors = process.communicate(b"\xa9 next.")
    assert (process.returncode, errors) == (0, b"")
    samples, _ = soundfile.read(io.BytesIO(head + rest), dtype=np.int16)
    assert samples.tobytes() == audio_of(url, "First things first. Café next.")


@pytest.mark.parametrize(
    ("number", "name"),
    [(signal.SIGINT, "out.wav"), (signal.SIGINT, "out.m4a"), (signal.SIGTERM, "out.wav")],
)
def test_a_signal_leaves_no_file(url, tmp_path, number, name):
    # A shell's background job ignores SIGINT, and so would its children.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = start(url, "-", "-o", str(tmp_path / name))
    signal.signal(signal.SIGINT, before)
    with process:
        process.stdin.write(b"First things first. And")
        wait_for(lambda: any(path.stat().st_size > 1000 for path in tmp_path.iterdir()))
        process.send_signal(number)
        assert process.wait(60) != 0
        assert b"Traceback" not in process.stderr.read()
    assert not list(tmp_path.iterdir())


def test_a_terminal_gets_a_progress_bar_and_a_redirect_gets_a_sized_file(url, tmp_path):
    screen, terminal = pty.openpty()
    with (tmp_path / "out.wav").open("wb") as out:
        settings = {"stdout": out, "stderr": terminal, "env": environment(TERM="xterm")}
        with start(url, TEXT, "-o", "-", **settings) as process:
            assert process.wait(60) == 0
    assert b"100%" in os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)
    assert frames_of(tmp_path / "out.wav") == audio_of(url, TEXT)


@pytest.fixture
def players(tmp_path, monkeypatch):
    """Installs shell scripts as the system's only players."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "sounddevice", None)

    def install(**scripts):
        for name, script in scripts.items():
            (tmp_path / name).write_text(f"#!/bin/sh\nPATH={os.defpath}\ncd {tmp_path}\n{script}\n")
            (tmp_path / name).chmod(0o755)

    return install


def test_with_no_output_the_first_player_that_works_gets_the_speech(say, url, players, tmp_path):
    players(pacat="echo Connection refused >&2; exit 1", aplay='echo "$@" > flags; cat > heard')
    result = say(TEXT, "--seed", "1", "--subtitles", "out.srt")
    assert (result.exit_code, result.output) == (0, "")
    assert (tmp_path / "heard").read_bytes() == audio_of(url, TEXT)
    assert f"--rate={SAMPLE_RATE}" in (tmp_path / "flags").read_text().split()
    assert "lait" in (tmp_path / "out.srt").read_text()


@pytest.mark.parametrize(
    ("scripts", "why"),
    [
        ({}, "no player is installed"),
        ({"aplay": "printf 'ALSA lib\\nno such card\\n' >&2; exit 1"}, 'aplay says "no such card"'),
        ({"aplay": "[ -e tried ] && exit 9; touch tried; cat"}, "stopped: aplay ended with 9"),
    ],
)
def test_one_line_says_why_nothing_can_be_played(say, players, scripts, why):
    players(**scripts)
    result = say(TEXT)
    (line,) = result.output.splitlines()
    assert result.exit_code == 1 and why in line and "-o FILE" in line


def test_a_format_needs_an_output(say):
    result = say(TEXT, "--format", "mp3")
    assert result.exit_code == 2 and "-o FILE" in result.output


def test_speech_is_played_while_text_still_comes_and_stops_at_ctrl_c(url, players, tmp_path):
    players(aplay="cat > heard; [ $(wc -c < heard) -lt 1000 ] || exec sleep 100")
    with start(url, "-") as process:
        process.stdin.write(b"Hello there. And then ")
        wait_for(lambda: sum(f.stat().st_size for f in tmp_path.glob("heard")) > 1000)
        process.stdin.close()
        (player,) = psutil.Process(process.pid).children()
        wait_for(lambda: player.name() == "sleep")
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 1 and not player.is_running()
