#!/usr/bin/env python3
"""Tests Legato on the versions that users get, where scripts/test has its pinned ones.

usage: scripts/installs.py newest [PYTEST ARGUMENTS]
       scripts/installs.py floors [PYTEST ARGUMENTS]
       scripts/installs.py wheel FOLDER

Every version is read from pyproject.toml. docs/development.md says what each command installs.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from environment import ROOT, copy_checkout, run

KEPT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "legato-installs"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PYTHONS = re.findall(r"Python :: (3\.\d+)", "\n".join(PROJECT["classifiers"]))


def read_floors(requirements):
    """The floor of each requirement, by its normalised name. One with no floor is an error."""
    floors = {}
    for requirement in requirements:
        name = normalised(re.match(r"[\w.-]+", requirement)[0])
        if floor := re.search(r">=\s*([\d.]+)", requirement.partition(";")[0]):
            floors[name] = floor[1]
        elif name != PROJECT["name"]:
            sys.exit(f"Give {requirement} a floor (>=) in pyproject.toml.")
    return floors


def normalised(name):
    return re.sub(r"[-_.]+", "-", name).lower()


class Environment:
    """A Python from conda-forge, with its CPU build of torch if ``torch`` names a version."""

    def __init__(self, folder, python, torch=None):
        self.folder, self.python = folder, folder / "bin" / "python"
        specs = [f"python={python}", "pip", *([f"pytorch {torch} cpu_generic*"] if torch else [])]
        stamp = folder / "specs.json"
        if not stamp.exists() or json.loads(stamp.read_text()) != specs:
            flags = ["--yes", "--quiet", "--no-pyc", "--override-channels", "--channel=conda-forge"]
            run("micromamba", "create", *flags, "--prefix", folder, *specs)
            stamp.write_text(json.dumps(specs))

    def pip(self, *arguments, **options):
        return run(self.python, "-m", "pip", *arguments, **options)

    def uv_install(self, *arguments):
        """pip cannot resolve to the lowest versions."""
        if not (self.folder / "bin" / "uv").exists():
            self.pip("install", "--quiet", "uv")
        run(self.folder / "bin" / "uv", "pip", "install", "--python", self.python, *arguments)

    def versions(self):
        listed = json.loads(self.pip("list", "--format=json", stdout=subprocess.PIPE))
        return {normalised(package["name"]): package["version"] for package in listed}

    def build_wheel(self, scratch):
        copy_checkout(scratch)
        self.pip("wheel", "--quiet", "--no-deps", "--wheel-dir", scratch / "dist", scratch)
        (wheel,) = (scratch / "dist").iterdir()
        return wheel


def install_wheel(folder, scratch):
    """As a user would: the newest Python, a CPU build of torch, then pip with no pins."""
    if folder.exists() and any(folder.iterdir()):
        sys.exit(f"{folder} is not empty. Name a new folder.")
    torch = read_floors(PROJECT["dependencies"])["torch"]
    environment = Environment(folder, PYTHONS[-1], torch=f">={torch}")
    environment.pip("install", "--quiet", "--no-compile", environment.build_wheel(scratch))
    print(*(f"{name}=={version}" for name, version in environment.versions().items()))


def run_suite(edge, pytest_arguments, scratch):
    """The judges and clients of the suite hold some dependencies away from the ``edge``.

    So a second environment has the wheel alone, right at it, for tests/installed.
    """
    required = read_floors(PROJECT["dependencies"])
    extras = PROJECT["optional-dependencies"].values()
    declared = required | read_floors(line for extra in extras for line in extra)
    tools = (ROOT / "scripts" / "development.txt").read_text()
    if edge == "newest":
        python, torch, pins = PYTHONS[-1], None, []
        choice = ["--upgrade"]
        tools = re.sub(r"==[^;\s]+", "", tools)
    else:
        python, torch = PYTHONS[0], f"{required['torch']}.*"
        pins = [f"{name}=={floor}.*" for name, floor in required.items()]
        # To "upgrade" is to choose again, which for torch would replace the CPU build.
        choice = ["--resolution=lowest-direct"]
        choice += [f"--upgrade-package={name}" for name in declared if name != "torch"]
    choice += ["--reinstall-package", PROJECT["name"]]

    plain = Environment(KEPT / f"{edge}-plain", python, torch)
    plain.uv_install(*choice, *pins, plain.build_wheel(scratch))
    suite = Environment(KEPT / edge, python, torch)
    (scratch / "tools.txt").write_text(tools)
    project = ["--all-extras", "--requirement", ROOT / "pyproject.toml", "--editable", ROOT]
    suite.uv_install(*choice, *project, "--requirement", scratch / "tools.txt")
    suite.uv_install("--no-deps", "--requirement", ROOT / "scripts" / "references.txt")
    apart = "--no-deps", "--target", suite.folder / "judges" / "qwen-tts"
    suite.uv_install(*apart, "--requirement", ROOT / "scripts" / "qwen-tts.txt")

    print(f"\n{f'Python {python}':24}{'floor':14}{'tests/installed':18}other tests")
    in_plain, in_suite = plain.versions(), suite.versions()
    for name, floor in declared.items():
        print(f"{name:24}{floor:14}{in_plain.get(name, '-'):18}{in_suite.get(name, '-')}")
    print(flush=True)
    variables = os.environ | {"INSTALLED_LEGATO": str(plain.folder / "bin" / "legato")}
    run(suite.folder / "bin" / "pytest", *pytest_arguments, cwd=ROOT, env=variables)


def main(arguments, scratch):
    if not shutil.which("micromamba"):
        sys.exit("Install micromamba, which fetches each Python and the CPU builds of torch.")
    os.environ.pop("PYTHONPATH", None)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # as in scripts/test
    match arguments:
        case ["newest" | "floors" as edge, *pytest_arguments]:
            run_suite(edge, pytest_arguments, scratch)
        case ["wheel", folder]:
            install_wheel(Path(folder).resolve(), scratch)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:], Path(scratch))
