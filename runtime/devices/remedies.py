"""Says why an NVIDIA card cannot be used, and gives the command that fixes that."""

import functools
import importlib.util
import logging
import re
import shlex
import subprocess
import sys
from typing import NamedTuple

from .presence import DriverError, Gpu, TorchBuild, nvidia_gpus, torch_build

log = logging.getLogger(__name__)

AMPERE = 8, 0
NO_CARD = "it finds no such card"
# The Triton that each release of torch is built with.
_TRITON = {"2.10": "3.6", "2.11": "3.6", "2.12": "3.7", "2.13": "3.7", "2.14": "3.8", "2.16": "3.9"}
_MAXWELL_TO_VOLTA = {(5, 0), (5, 2), (6, 0), (6, 1), (7, 0)}
_TURING_TO_HOPPER = {(7, 5), (8, 0), (8, 6), (8, 9), (9, 0)}
_BLACKWELL = {(10, 0), (10, 3), (12, 0), (12, 1)}


class _Index(NamedTuple):
    """One of PyTorch's indexes of wheels, as its RELEASE.md describes them."""

    cuda: str
    capabilities: set[tuple[int, int]]
    # The last release of torch that it is known to have.
    last: str
    # The oldest of NVIDIA's drivers that runs it.
    driver: int


_INDEXES = (
    _Index("13.0", _TURING_TO_HOPPER | _BLACKWELL, "2.14.1", 580),
    _Index("12.6", _MAXWELL_TO_VOLTA | _TURING_TO_HOPPER, "2.14.1", 525),
    _Index("12.8", _BLACKWELL, "2.11.0", 570),
)


def unused_gpu(index: int = 0, failure: str = NO_CARD) -> str | None:
    """Why torch cannot use that card, and what to do. ``None`` if the driver shows no such card."""
    try:
        gpus = nvidia_gpus()
    except DriverError as error:
        return f"NVIDIA's driver does not start ({error}). Restart the machine, or install it again"
    if index >= len(gpus):
        return None
    gpu, build = gpus[index], torch_build()
    remedy = _remedy(gpu, build)
    if not build.cuda:
        failure = "it was built without CUDA"
    elif not build.has_driver(gpu):
        failure = f"it needs CUDA {build.cuda}, and the driver has {gpu.cuda[0]}.{gpu.cuda[1]}"
    elif "no kernel image" not in failure:
        remedy = "See what nvidia-smi says of it"
    return f"torch {build.version} cannot use the {gpu.name} ({failure}). {remedy}"


@functools.cache
def notice_unused_gpu(failure: str = NO_CARD) -> None:
    """Warns once, unless there is no card to be seen."""
    # AMD's cards pass for CUDA ones in torch, and NVIDIA's driver knows nothing of them.
    other = None if failure == NO_CARD else f"torch fails on the GPU ({failure})"
    if reason := unused_gpu(0, failure) or other:
        log.warning("Legato runs on the CPU, because %s", reason)


def _remedy(gpu: Gpu, build: TorchBuild) -> str:
    suited = [each for each in _INDEXES if gpu.capability in each.capabilities]
    if not suited:
        return "Find a build for this card at https://pytorch.org/get-started/locally/"
    usable = [each for each in suited if build._replace(cuda=each.cuda).has_driver(gpu)]
    index, installed = (usable or suited)[0], build.version.partition("+")[0]
    is_there = re.fullmatch(r"[\d.]+", installed) and _numbers(installed) <= _numbers(index.last)
    release = installed if is_there else index.last
    update = f"Update NVIDIA's driver to {index.driver} or later"
    if not usable and (release, index.cuda) == (installed, build.cuda):
        return update
    tag = f"cu{index.cuda.replace('.', '')}"
    # With the tag, pip does not take the build that is installed for the one asked for.
    packages = [f"torch=={release}+{tag}"]
    if sys.platform == "win32" and gpu.capability >= AMPERE:  # Elsewhere torch brings its own.
        packages.append(triton_for(release))
    command = pip_install(*packages, "--extra-index-url", f"https://download.pytorch.org/whl/{tag}")
    return f"Run: {command}" if usable else f"{update}, and run: {command}"


def _numbers(release: str) -> list[int]:
    return [int(part) for part in release.split(".")]


def triton_for(torch_version: str) -> str:
    """The requirement. A torch that is newer than any we know of gets the newest."""
    name = "triton-windows" if sys.platform == "win32" else "triton"
    series = _TRITON.get(".".join(torch_version.split(".")[:2]))
    return f"{name}=={series}.*" if series else name


def pip_install(*arguments: str) -> str:
    """The command for this very environment, which need not be the shell's."""
    if importlib.util.find_spec("pip"):
        words = [sys.executable, "-m", "pip", "install", *arguments]
    else:
        words = ["uv", "pip", "install", "--python", sys.executable, *arguments]
    if sys.platform != "win32":
        return shlex.join(words)
    line = subprocess.list2cmdline(words)
    return f"& {line}" if line.startswith('"') else line  # PowerShell would take it for a string.
