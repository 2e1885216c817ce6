"""What a user installs: a wheel built from the sdist, used from outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
KERNEL = ROOT / "runtime" / "kernels" / "cpu"
PROBE = """
import sys
from legato.models.installed import families
from legato.runtime.kernels.choice import has_cpu_kernel
import legato.stream_server.host.app
assert legato.__file__.startswith(sys.argv[1])
assert " ".join(families()) == "gpt-sovits higgs kokoro omnivoice piper pocket qwen3-tts"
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
    kept = (path for path in paths if path.suffix not in of_the_build)
    return {path.relative_to(package) for path in kept if path.name != "compile_flags.txt"}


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
    compiler = "cc" if has_compiler else str(tmp_path / "no-such-compiler")
    # Optimising the kernel would take most of the time.
    python("-m", "pip", "install", *flags, sdist, cwd=tmp_path, CC=compiler, CFLAGS="-O0")
    assert files_to_install(site / "legato") == files_to_install(ROOT)
    assert not (site / "legato" / "setup.py").exists()
    # Without site processing, so that the checkout's editable install cannot fill any gap.
    path = os.pathsep.join([str(site), *(p for p in sys.path if p.endswith("site-packages"))])
    assert python("-S", "-c", PROBE, site, cwd=tmp_path, PYTHONPATH=path) == f"{has_compiler}\n"
    assert "serve" in python("-S", site / "bin" / "legato", "--help", cwd=tmp_path, PYTHONPATH=path)


@pytest.mark.parametrize(("compiler", "wanted"), [("cc", ""), ("no-such-compiler", "ziglang")])
def test_pip_is_asked_for_zig_only_if_there_is_no_compiler(sdist, compiler, wanted):
    ask = "from setuptools import build_meta; print(build_meta.get_requires_for_build_wheel())"
    answer = python("-c", ask, cwd=sdist.parents[1], CC=compiler).splitlines()[-1]
    assert re.match(r"\W*(\w*)", answer)[1] == wanted


def test_an_install_fails_if_the_kernel_does_not_compile(sdist, tmp_path):
    flags = ["--no-index", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path]
    with pytest.raises(AssertionError, match="the CPU kernel could not be built"):
        python("-m", "pip", "wheel", *flags, sdist, cwd=tmp_path, CFLAGS="-no-such-flag")


def test_the_kernels_own_declarations_agree_with_pythons(tmp_path):
    ours = (KERNEL / "python_abi.h").read_text()
    # C lets a name be declared again, but only with the same type.
    declared = re.findall(r"(?m)^PYTHON_API (.*;)", ours)
    fields = {
        "Py_buffer": "buf len internal",
        "PyMethodDef": "ml_name ml_meth ml_flags ml_doc",
        "PyModuleDef": "m_name m_doc m_size m_methods m_free",
    }
    facts = re.findall(r"(\w+) = \w+[, ]", "\n".join(re.findall(r"(?m)^enum .*", ours)))
    facts += [f"sizeof({kind})" for kind in fields]
    facts += [f"offsetof({kind}, {name})" for kind in fields for name in fields[kind].split()]
    source = "\n".join([*(f"extern {line}" for line in declared), "long facts[] = {"])
    source += ", ".join(facts) + "};"

    def compiled(header):
        flags = ["-DPy_LIMITED_API=0x030b0000", "-I", sysconfig.get_path("include"), "-I", KERNEL]
        command = [
            "cc",
            *flags,
            "-include",
            header,
            "-include",
            "stddef.h",
            "-S",
            "-o-",
            "-xc",
            "-",
        ]
        assembly = subprocess.check_output(command, input=source, text=True)
        return re.findall(r"\.(?:quad|xword)\s+(\d+)", assembly)

    assert len(compiled("python_abi.h")) == len(facts)
    assert compiled("python_abi.h") == compiled("Python.h")
