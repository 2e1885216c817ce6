"""Builds the fused CPU kernel. The rest of the package is described in pyproject.toml.

Linux's own C compiler is used if there is one. Otherwise pip is asked for Zig's, which also builds
for other machines: scripts/wheels names each, as Zig calls it, in LEGATO_ZIG_TARGET.
"""

import importlib.resources
import importlib.util
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

KERNEL = Path("runtime/kernels/cpu")
# They keep a compiler from fusing or reordering arithmetic: identical bits need one order.
FLAGS = (KERNEL / "compile_flags.txt").read_text().split()
# Its command line changes from one release to the next.
ZIG = "ziglang>=0.17.1,<0.18"
ZIG_COMMAND = sys.executable, "-m", "ziglang"
ZIG_TARGET = os.environ.get("LEGATO_ZIG_TARGET")
# All that the kernel may call in Windows' own libraries.
WINDOWS_IMPORTS = {
    "kernel32": """AcquireSRWLockExclusive CloseHandle CreateThread QueryPerformanceCounter
        QueryPerformanceFrequency ReleaseSRWLockExclusive SleepConditionVariableSRW SwitchToThread
        WakeAllConditionVariable""",
    "ucrtbase": "_aligned_free _aligned_malloc free malloc memcpy memmove memset sqrt sqrtf",
}


def run(*command: object, **options: Any) -> None:
    words = list(map(str, command))
    if subprocess.run(words, **options).returncode:
        raise CompileError(f"the CPU kernel could not be built. This failed: {shlex.join(words)}")


def system_compiler() -> list[str] | None:
    """None if there is none, or it lacks the C library's headers or GCC 9's vectors."""
    # Microsoft's has no such vectors, and a Mac without Xcode answers `cc` with a dialog.
    if ZIG_TARGET or sys.platform in ("win32", "darwin"):
        return None
    compiler = shlex.split(os.environ.get("CC") or "cc")
    probe = """#include <pthread.h>
        typedef int vector __attribute__((vector_size(16)));
        vector convert(vector v) { return __builtin_convertvector(v, vector); }"""
    try:
        run(*compiler, "-fsyntax-only", "-xc", "-", input=probe, text=True, capture_output=True)
    except (CompileError, OSError):
        return None
    return compiler


def zig_target() -> str:
    """A named target, unlike Zig's default, assumes nothing of the processor that builds."""
    if ZIG_TARGET:
        return ZIG_TARGET
    if sys.platform == "win32":
        return "x86_64-windows-gnu"
    machine = platform.machine().replace("arm64", "aarch64")
    if sys.platform == "darwin":
        return f"{machine}-macos.11.0"
    return f"{machine}-linux-{'gnu.2.28' if platform.libc_ver()[0] == 'glibc' else 'musl'}"


def compile_all(compiler: list[str], scratch: Path) -> list[Path]:
    flags = *FLAGS, *shlex.split(os.environ.get("CFLAGS", ""))

    def compiled(source: Path) -> Path:
        run(*compiler, *flags, "-c", source, "-o", target := scratch / f"{source.stem}.o")
        return target

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(compiled, sorted(KERNEL.glob("*.c"))))


def build_with(compiler: list[str], linking: list[str], output: Path) -> None:
    run(*compiler, "-shared", *compile_all(compiler, output.parent), *linking, "-o", output)


def build_with_zig(target: str, output: Path) -> None:
    os.environ["ZIG_GLOBAL_CACHE_DIR"] = os.environ["ZIG_LOCAL_CACHE_DIR"] = str(output.parent)
    linking = ["-s"]
    if "macos" in target:
        linking += ["-undefined", "dynamic_lookup", f"-Wl,-install_name,@rpath/{output.name}"]
    build_with([*ZIG_COMMAND, "cc", "-target", target, "-O3", "-g0", "-w"], linking, output)


def build_for_windows(target: str, output: Path) -> None:
    """With the Clang and the linker that are inside Zig.

    `zig cc` would spend two minutes on MinGW's runtime first, and does not run under Wine.
    """
    library = Path(str(importlib.resources.files("ziglang"))) / "lib"
    headers = library / "include", library / "libc" / "include" / "any-windows-any"
    compiler = [*ZIG_COMMAND, "clang", f"--target={target}", "-w", "-nostdinc"]
    inputs = compile_all([*compiler, *(f"-isystem{folder}" for folder in headers)], output.parent)
    python = re.findall(r"(?m)^PYTHON_API .*?(\w+)[(;]", (KERNEL / "python_abi.h").read_text())
    for name, symbols in {"python3": " ".join(python), **WINDOWS_IMPORTS}.items():
        listing, stubs = output.with_name(f"{name}.def"), output.with_name(f"{name}.lib")
        listing.write_text("\n".join([f"LIBRARY {name}.dll", "EXPORTS", *symbols.split()]))
        run(*ZIG_COMMAND, "dlltool", "-m", "i386:x86-64", "-d", listing, "-l", stubs)
        inputs.append(stubs)
    run(*ZIG_COMMAND, "lld-link", "-lldmingw", "-dll", "-noentry", f"-out:{output}", *inputs)


class BuildKernel(build_ext):  # type: ignore[misc]
    def get_ext_filename(self, name: str) -> str:
        return f"{Path(*name.split('.'))}{'.pyd' if 'windows' in zig_target() else '.abi3.so'}"

    def build_extensions(self) -> None:
        if not (COMPILER or ZIG_TARGET or importlib.util.find_spec("ziglang")):
            # Only without build isolation. Legato then says at every start what it lacks.
            self.warn(f"the CPU kernel is left out, since there is no C compiler and no {ZIG}")
            self.extensions.clear()
            return
        output, target = Path(self.get_ext_fullpath(self.extensions[0].name)), zig_target()
        with tempfile.TemporaryDirectory() as scratch:
            built = Path(scratch, output.name)
            if COMPILER:
                build_with([*COMPILER, "-fPIC", "-pthread"], ["-lm"], built)
            else:
                (build_for_windows if "windows" in target else build_with_zig)(target, built)
            output.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(built, output)

    def copy_extensions_to_source(self) -> None:
        """In a checkout, Python would prefer an old kernel that is named for its version."""
        for old in KERNEL.glob("_kernel.cp*"):
            old.unlink()
        super().copy_extensions_to_source()


COMPILER = system_compiler()
files = sorted(path.as_posix() for path in KERNEL.iterdir() if path.suffix in (".c", ".h", ".txt"))
setup(
    script_name="setup.py",  # or it would be installed, as one of the root's modules
    # An extension's sources go into the sdist.
    ext_modules=[Extension("legato.runtime.kernels.cpu._kernel", files, py_limited_api=True)],
    cmdclass={"build_ext": BuildKernel},
    setup_requires=[] if COMPILER else [ZIG],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
