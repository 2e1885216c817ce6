"""Each script in examples/ runs to its end and records its reply."""

import runpy
import sys
import wave
from pathlib import Path

import pytest

EXAMPLES = sorted((Path(__file__).parents[3] / "examples").glob("*.py"))


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda script: script.stem)
def test_an_example_records_its_reply(legato, script, tmp_path, monkeypatch):
    output = tmp_path / "reply.wav"
    monkeypatch.setenv("LEGATO_API_KEY", legato.key)
    monkeypatch.setattr(sys, "argv", [script.name, str(output), "--url", legato.url])
    reply = runpy.run_path(str(script), run_name="__main__")["REPLY"]
    with wave.open(str(output)) as file:
        rate, heard = file.getframerate(), file.readframes(file.getnframes())
    expected = legato.native(reply, sample_rate=rate).audio
    assert len(heard) == pytest.approx(len(expected), abs=0.05 * rate)
    assert heard[: 2 * rate] == expected[: 2 * rate]
