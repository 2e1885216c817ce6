from contextlib import closing

import numpy as np
import pytest
from seeded_qwen import CODEBOOKS, CODES, SMALL, SMALL_WIDE, write_qwen
from stacks import threads

from legato.models.description import Reference
from legato.models.registry import load_model
from legato.runtime.devices.placement import Placement
from legato.session.config import ServiceConfig
from legato.session.service import Service

# The five published checkpoints' layouts, small.
LAYOUTS = {
    "0.6B-Base": (SMALL, "base"),
    "1.7B-Base": (SMALL_WIDE, "base"),
    "0.6B-CustomVoice": (SMALL, "custom_voice"),
    "1.7B-CustomVoice": (SMALL_WIDE, "custom_voice"),
    "1.7B-VoiceDesign": (SMALL_WIDE, "voice_design"),
}


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """These models are so small that threads would spend their time waiting for each other."""
    with threads(1):
        yield


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """They end a segment after a dozen frames or so."""
    root = tmp_path_factory.mktemp("qwen")
    return {
        name: write_qwen(root / name, sizes, kind=kind, ending=2.5)
        for name, (sizes, kind) in LAYOUTS.items()
    }


@pytest.fixture(scope="session")
def models(folders):
    return {name: load_model(str(folder), Placement("cpu")) for name, folder in folders.items()}


@pytest.fixture
def serve(models, tmp_path):
    """A service of the named models, with a voice store of its own."""
    config = ServiceConfig(max_streams=16, voices_dir=tmp_path / "voices")
    return lambda *names: closing(Service([models[name] for name in names], config, once=True))


@pytest.fixture(scope="session")
def clone():
    """A voice for 0.6B-Base, whose transcript is long enough to be shared."""
    random = np.random.default_rng(0)
    codes = random.integers(CODES, size=(30, CODEBOOKS))
    features = {name: random.standard_normal(32, "f") for name in ("speaker", "speaker_alone")}
    return Reference("clone", codes, "The quick brown fox jumps over the lazy dog.", 0.1, features)
