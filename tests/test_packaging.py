"""What a user installs: a wheel built from the sdist, used from outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# Optimising the kernel takes most of an install's time, and only the last -O flag counts.
UNOPTIMISED_CC = """sh -c 'cc "$@" -O0' cc"""
PROBE = """
import sys
from legato.models.installed import families
from legato.runtime.kernels.choice import has_cpu_kernel
import legato.stream_server.host.app
assert legato.__file__.startswith(sys.argv[1])
assert list(families()) == ["gpt-sovits", "higgs", "kokoro", "omnivoice", "piper"]
print(has_cpu_kernel())
"""


def python(*arguments, cwd, **environment):
    command = [sys.executable, *map(str, arguments)]
    run = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def files_to_install(package):
    """A file of a new kind is left out until pyproject.toml's package data names it."""
    folders = ("codecs", "models", "runtime", "session", "stream_server", "text", "web")
    paths = (path for folder in folders for path in (package / folder).rglob("[!.]*.*"))
    of_the_build = {".c", ".h", ".pyc", ".so"}
    return {path.relative_to(package) for path in paths if path.suffix not in of_the_build}


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    source = tmp_path_factory.mktemp("sdist") / "source"
    leftovers = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "*.so", "__pycache__")
    shutil.copytree(ROOT, source, ignore=leftovers)
    python("-m", "build", "--sdist", "--no-isolation", source, cwd=source.parent)
    (archive,) = (source / "dist").iterdir()
    return archive


@pytest.mark.parametrize("has_compiler", [True, False])
def test_an_install_works_outside_the_checkout(sdist, tmp_path, has_compiler):
    site = tmp_path / "site"
    flags = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--target", site]
    compiler = UNOPTIMISED_CC if has_compiler else str(tmp_path / "no-such-compiler")
    python("-m", "pip", "install", *flags, sdist, cwd=tmp_path, CC=compiler)
    assert files_to_install(site / "legato") == files_to_install(ROOT)
    # Without site processing, so that the checkout's editable install cannot fill any gap.
    path = os.pathsep.join([str(site), *(p for p in sys.path if p.endswith("site-packages"))])
    assert python("-S", "-c", PROBE, site, cwd=tmp_path, PYTHONPATH=path) == f"{has_compiler}\n"
    assert "serve" in python("-S", site / "bin" / "legato", "--help", cwd=tmp_path, PYTHONPATH=path)
