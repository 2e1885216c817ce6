"""On the CPU kernel, Piper, Kokoro and Pocket's presets need neither torch nor onnx."""

import subprocess
import sys

import httpx
import pytest
from processes import LEGATO, environment, launched
from seeded_kokoro import write_kokoro
from seeded_pocket import write_pocket

from legato.models.registry import DEFAULT_MODEL

# It ends whichever process imports one, so that no ``except ImportError`` can hide it.
TRIPWIRE = "import os; os.write(2, b'imported ' + __name__.encode()); os._exit(3)"
LIBRARY = """
import sys
from legato import Synthesizer

for model in sys.argv[1:]:
    with Synthesizer(model) as tts:
        assert tts.synthesize("Hello there.")
"""


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return (
        DEFAULT_MODEL,
        str(write_kokoro(folder / "kokoro")),
        str(write_pocket(folder / "pocket", clones=False)),
    )


@pytest.fixture(scope="module")
def variables(tmp_path_factory):
    """The first test packs the weights, and the others find them packed."""
    folder = tmp_path_factory.mktemp("tripwires")
    for name in ("torch", "onnx", "onnxruntime"):
        (folder / name).mkdir()
        (folder / name / "__init__.py").write_text(TRIPWIRE)
    (folder / "torch" / "version.py").write_text(
        "__version__ = '2.13.0'\ncuda = '13.0'\nhip = None"
    )
    path = ":".join(filter(None, [str(folder), environment().get("PYTHONPATH")]))
    hidden = {"CUDA_VISIBLE_DEVICES": "", "LEGATO_WEIGHTS_CACHE": str(folder / "cache")}
    return {"PYTHONPATH": path, **hidden}


def test_say(models, variables):
    command = *LEGATO, "say", "Hello there.", "-o", "-", *(f"--model={each}" for each in models)
    assert len(subprocess.check_output(command, env=environment(**variables))) > 1000


def test_the_library(models, variables):
    subprocess.run(
        [sys.executable, "-c", LIBRARY, *models], env=environment(**variables), check=True
    )


def test_serve(models, variables):
    flags = [f"--model={each}" for each in models]
    with launched(*LEGATO, "serve", *flags, **variables) as server:
        for voice in (DEFAULT_MODEL, "af_heart", "alba"):
            request = {"model": "tts-1", "input": "Hello there.", "voice": voice}
            reply = httpx.post(f"{server.url}/v1/audio/speech", json=request, timeout=60)
            assert reply.is_success and len(reply.content) > 1000
