"""An installed ``legato`` command, named by $INSTALLED_LEGATO, on a machine that has no models.

These tests know only what a user does: commands, routes and files.
"""

import contextlib
import os
import socket
import subprocess
from types import SimpleNamespace

import pytest
import seeded_gpt_sovits
from processes import environment, launched
from seeded_higgs import write_v2, write_v3
from seeded_kokoro import write_kokoro
from seeded_omnivoice import write_omnivoice
from seeded_pocket import write_pocket
from seeded_qwen import write_qwen


@pytest.fixture(scope="session")
def install(tmp_path_factory):
    command = os.environ.get("INSTALLED_LEGATO")
    if not command:
        pytest.skip("set INSTALLED_LEGATO: see docs/development.md")
    home = tmp_path_factory.mktemp("Zoë 小明")  # No one code page has all these letters.
    variables = {
        "PYTHONPATH": "",
        "HF_HUB_CACHE": str(home / "hub"),
        "LEGATO_VOICES_DIR": str(home / "voices"),
        "LEGATO_WEIGHTS_CACHE": str(home / "weights"),
        "LEGATO_DEVICE": "cpu",
    }

    def run(*arguments):
        done = subprocess.run(
            [command, *map(str, arguments)],
            cwd=home,
            env=environment(**variables),
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return SimpleNamespace(command=command, home=home, variables=variables, run=run)


@pytest.fixture(scope="session")
def checkpoints(install):
    """Seeded weights, in folders of the install's home, and what --model takes for each."""
    writers = {
        "higgs-v2": write_v2,
        "higgs-v3": write_v3,
        "qwen": write_qwen,
        "seeded-kokoro": write_kokoro,
        "pocket": write_pocket,
        "sovits": lambda folder: seeded_gpt_sovits.write(folder, "v2Pro"),
        "omnivoice": lambda folder: write_omnivoice(folder, ["Hello there."]),
    }
    for name, write in writers.items():
        (install.home / name).mkdir()
        write(install.home / name)
    return {name: name for name in writers} | {"pocket": "pocket/pocket.yaml"}


@pytest.fixture(scope="module")
def server(install, checkpoints):
    """The default Piper voice, then every other family."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        wyoming_port = unused.getsockname()[1]
    flags = [f"--model={name}" for name in ("en_US-ljspeech-medium", *checkpoints.values())]
    flags += [f"--wyoming-port={wyoming_port}", "--workers=1"]
    with contextlib.ExitStack() as stack:
        with contextlib.chdir(install.home):
            running = launched(install.command, "serve", *flags, **install.variables)
            served = stack.enter_context(running)
        yield SimpleNamespace(url=served.url, wyoming_port=wyoming_port)
        served.press_ctrl_c()
        assert served.process.wait(60) == 0
        assert "Traceback" not in served.log
        assert "Warning:" not in served.log
