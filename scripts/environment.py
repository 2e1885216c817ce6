"""Shared by the other scripts. Makes .venv, and brings it up to date when its inputs change."""

import hashlib
import os
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if sys.platform == "win32" else "bin")
KERNEL = "runtime/kernels/cpu"
INPUTS = "pyproject.toml", "setup.py", "scripts/*.txt", f"{KERNEL}/*.[ch]", f"{KERNEL}/*.txt"


def run(*command, **options):
    """End the script if the command fails, which will have said why."""
    done = subprocess.run(list(map(str, command)), text=True, **options)
    if done.returncode:
        sys.exit(done.returncode)
    return done.stdout


def copy_checkout(folder):
    """To build from, so that nothing ignored or stale can end up in a wheel."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, encoding="utf-8").split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)


def pip_install(*arguments):
    run(PROGRAMS / "python", "-m", "pip", "install", *arguments, cwd=ROOT, stdout=sys.stderr)


def find_python():
    first = os.environ.get("PYTHON") or sys.executable
    check = "import sys; sys.exit(sys.version_info < (3, 11))"
    for name in (first, "python3.14", "python3.13", "python3.12", "python3.11"):
        if (python := shutil.which(name)) and subprocess.call([python, "-c", check]) == 0:
            return python
    sys.exit("Legato needs Python 3.11 or later. Install one, or name it in the variable PYTHON.")


def prepare(name, install):
    """Call ``install``, unless that has already been done with these inputs."""
    if not any(PROGRAMS.glob("pip*")):
        run(find_python(), "-m", "venv", VENV)
    files = [file for pattern in INPUTS for file in sorted(ROOT.glob(pattern))]
    inputs = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    stamp = VENV / f"{name}.ready"
    if not stamp.exists() or stamp.read_text() != inputs:
        print(f"Setting up {VENV}. The first time takes a few minutes.", file=sys.stderr)
        install()
        stamp.write_text(inputs)


def become(program, *arguments):
    """Run one of .venv's programs in place of this script."""
    command = [str(PROGRAMS / program), *arguments]
    if sys.platform != "win32":
        os.execv(command[0], command)
    # Windows cannot replace a process. The console tells the program of Ctrl-C itself.
    for number in (signal.SIGINT, signal.SIGBREAK):
        signal.signal(number, signal.SIG_IGN)
    child = subprocess.Popen(command)
    runpy.run_path(str(ROOT / "runtime" / "processes.py"))["end_with_this_process"](child)
    sys.exit(child.wait())
