"""Families from other packages: examples/tone_family as pip installs it, and broken ones."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
from click.testing import CliRunner
from peers import speak
from processes import LEGATO, launched
from stepping import begin, finish, frames_of

from legato import Synthesizer
from legato.errors import ModelError
from legato.models.installed import families, how_to_clone
from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement
from legato.session.diagnostics.check import compare
from legato.session.messages import Recorded
from legato.stream_server.cli import main

EXAMPLE = Path(__file__).parents[2] / "examples" / "tone_family"
TEXTS = ["Hello there.", "A second, longer sentence to hum.", "Hm."]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tone")
    source = shutil.copytree(EXAMPLE, folder / "source")  # A build leaves files in its source.
    flags = ["--no-index", "--no-deps", "--no-build-isolation", "--target", folder / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *flags, source], check=True)
    return folder / "site"


@pytest.fixture
def installed(site, monkeypatch):
    monkeypatch.syspath_prepend(site)
    families.cache_clear()
    yield
    families.cache_clear()


@pytest.fixture
def tone(installed):
    return load_model("tone", Placement())


def test_the_example_is_short():
    assert len((EXAMPLE / "legato_tone.py").read_text().splitlines()) < 200


def test_it_streams_exactly(tone):
    frames = np.array(finish(tone, begin(tone, TEXTS[1])))
    found = compare(tone.decoder, [Recorded(frames)], 0)
    assert [each.error for each in found] == [0, 0] and found[0].chunks > 10


def test_a_batch_gives_each_its_own_frames_even_if_preempted(tone):
    alone = [finish(tone, begin(tone, text, seed=n)) for n, text in enumerate(TEXTS)]
    together = [begin(tone, text, seed=n) for n, text in enumerate(TEXTS)]
    for _ in range(10):
        assert tone.step(together).ran == together
    tone.batcher.cache.preempt(together[1])
    finish(tone, *together)
    assert [frames_of(each) for each in together] == alone


def test_its_server_has_workers_and_no_torch(site, installed):
    path = os.pathsep.join([str(site), os.environ.get("PYTHONPATH", "")]).rstrip(os.pathsep)
    with launched(*LEGATO, "serve", "--model", "tone", "--workers", "2", PYTHONPATH=path) as server:
        with ThreadPoolExecutor(3) as callers:
            heard = list(callers.map(lambda text: speak(server.url, text, seed=1).audio, TEXTS))
        root = psutil.Process(server.process.pid)
        mapped = [m.path for each in (root, *root.children()) for m in each.memory_maps()]
    assert any("numpy" in path for path in mapped) and not any("torch" in path for path in mapped)
    with Synthesizer("tone", seed=1) as local:
        assert heard == [local.synthesize(text) for text in TEXTS]


def test_help_and_messages_name_the_installed_families(installed):
    shown = " ".join(CliRunner().invoke(main, ["serve", "--help"]).stdout.split())
    assert "Tone: tone;" in shown and "Kokoro: kokoro;" in shown
    assert how_to_clone([]).endswith("of GPT-SoVITS, Higgs, OmniVoice, Pocket TTS or Qwen3-TTS")


def test_a_broken_family_stops_no_other(installed, tmp_path, monkeypatch, caplog):
    (tmp_path / "broken_import.py").write_text("raise SystemExit('needs a licence')")
    (tmp_path / "broken_find.py").write_text(
        "from legato.models.family import Family\n"
        "FAMILY = Family(title='Bad', sources='bad', find=lambda *_: 1 / 0, load=print)"
    )
    (about := tmp_path / "broken-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (about / "entry_points.txt").write_text(
        "[legato.families]\na = broken_import:FAMILY\nb = missing:FAMILY\nc = os:sep\n"
        "d = broken_find:FAMILY\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert load_model("tone", Placement()).description.name == "tone"
    assert [message.split()[3] for message in caplog.messages] == ["a", "b", "c", "d"]
    (tmp_path / "config.json").write_text('{"model_type": "llama"}')
    with pytest.raises(ModelError, match="'llama' model, which is none of Bad, Tone, GPT-SoVITS"):
        load_model(str(tmp_path), Placement())
