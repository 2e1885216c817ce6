import wave

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from tone import ToneModel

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
