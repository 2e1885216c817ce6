import wave

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from recordings import hum, wav
from seeded_higgs import write_v2, write_v3
from seeded_omnivoice import write_omnivoice
from tone import ToneModel

from legato.codecs import device
from legato.codecs.decoder import Stream
from legato.models import registry
from legato.stream_server.cli import main


@pytest.fixture
def model():
    return ToneModel()


@pytest.fixture
def check(model, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "load_model", lambda *_: model)
    monkeypatch.chdir(tmp_path)
    threads = ["--threads", str(torch.get_num_threads())]
    return lambda *flags: CliRunner().invoke(
        main, ["check", *threads, *flags], catch_exceptions=False
    )


def spoil_window_streams(model, monkeypatch, spoil):
    """Pass what window streams give back through ``spoil``."""
    open_stream = model.decoder.stream

    def stream(kind="window", **options):
        opened = open_stream(kind, **options)
        if kind == "window":
            opened.push = lambda frames: spoil(Stream.push(opened, frames))
        return opened

    monkeypatch.setattr(model.decoder, "stream", stream)


def test_a_sound_model_passes_and_leaves_a_sample(check):
    result = check("--text", "Sixty tones.", "--voice", "tone-2")
    assert result.exit_code == 0
    lines = [line.split()[:2] for line in result.stdout.splitlines()]
    assert lines[:3] == [["model", "tone,"], ["window", "ok:"], ["ring", "ok:"]]
    with wave.open("legato-check.wav") as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2")
        assert (file.getframerate(), file.getnframes()) == (24_000, len(samples))
    assert len(samples) >= 12_000
    assert samples.max() > 10_000


@pytest.mark.parametrize(
    "spoil",
    [lambda x: x + 2e-5, lambda x: x[1:], lambda x: x * torch.nan],
    ids=["offset", "short", "nan"],
)
def test_a_stream_that_differs_fails(check, model, monkeypatch, spoil):
    monkeypatch.setattr(model.decoder.backend, "exact", False)
    spoil_window_streams(model, monkeypatch, spoil)
    result = check()
    assert result.exit_code == 1
    assert "window  MISMATCH" in result.stdout
    assert "ring    ok" in result.stdout


@pytest.mark.parametrize(("exact", "status"), [(True, 1), (False, 0)])
def test_one_bit_is_too_much_only_where_bits_are_promised(check, model, monkeypatch, exact, status):
    monkeypatch.setattr(model.decoder.backend, "exact", exact)
    spoil_window_streams(model, monkeypatch, lambda x: x.nextafter(x + 1))
    assert check().exit_code == status


def test_no_sound_proves_nothing(check):
    for flags, cause in [
        (["--text", "**"], "spoke nothing"),
        (["--option", "level=1e-99"], "silent"),
    ]:
        result = check(*flags)
        assert result.exit_code == 1
        assert cause in result.stderr


@pytest.mark.parametrize(
    ("write", "option"),
    [
        (write_v3, "max_frames=30"),
        (write_v2, "max_frames=30"),
        (lambda folder: write_omnivoice(folder, "Hello there."), "steps=2"),
    ],
    ids=["higgs-v3", "higgs-v2", "omnivoice"],
)
def test_each_cloning_family_passes_in_a_voice_that_was_added_without_it(
    write, option, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LEGATO_VOICES_DIR", "voices")
    monkeypatch.setenv("LEGATO_THREADS", str(torch.get_num_threads()))
    (tmp_path / "ada.wav").write_bytes(wav(hum()))
    (tmp_path / "model").mkdir()
    write(tmp_path / "model")
    for command in [
        "voices add ada.wav --transcript Hello",
        f"check --model model --voice ada --text there --option {option}",
    ]:
        result = CliRunner().invoke(main, command, catch_exceptions=False)
        assert result.exit_code == 0, result.output
    assert result.stdout.count(" ok: ") == 2


def test_a_real_voice_passes_without_the_compiled_kernel(tmp_path, monkeypatch):
    monkeypatch.setattr(device, "has_cpu_kernel", lambda: False)
    threads, sample = torch.get_num_threads(), str(tmp_path / "sample.wav")
    try:
        result = CliRunner().invoke(main, ["check", "--threads=2", "--option=seed=1", "-o", sample])
    finally:
        torch.set_num_threads(threads)
    assert result.exit_code == 0, result.output
    assert "torch on cpu" in result.stdout
