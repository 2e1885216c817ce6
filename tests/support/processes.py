"""The ``legato`` command as a child process."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

LEGATO = (sys.executable, "-m", "legato")
TONE_LEGATO = (sys.executable, str(Path(__file__).with_name("tone_cli.py")))
PRESS_CTRL_C = """
import ctypes, sys
console = ctypes.windll.kernel32
console.FreeConsole()
assert console.AttachConsole(int(sys.argv[1]))
console.SetConsoleCtrlHandler(None, True)
assert console.GenerateConsoleCtrlEvent(0, 0)
"""


def environment(**variables):
    """This process's variables, without any that would set a flag of Legato's."""
    flags = {name for name in os.environ if name.startswith("LEGATO_")} - {"LEGATO_WEIGHTS_CACHE"}
    return {k: v for k, v in os.environ.items() if k not in flags} | variables


@dataclass
class Launched:
    process: subprocess.Popen
    url: str
    log_path: Path

    @property
    def log(self):
        return self.log_path.read_text("utf-8")

    def press_ctrl_c(self):
        if sys.platform == "win32":
            subprocess.run([sys.executable, "-c", PRESS_CTRL_C, str(self.process.pid)], check=True)
        else:
            self.process.send_signal(signal.SIGINT)


@contextmanager
def launched(*command, **variables):
    """Run a serving command on a free port, and yield once it has printed its address."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        log_path = Path(folder, "log")
        with log_path.open("w") as log:
            process = subprocess.Popen(
                [*command, "--port", "0"],
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment(**variables),
                text=True,
                # On Windows, Ctrl-C goes to a whole console, so it gets one of its own.
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        with process:
            try:
                line = next((line for line in process.stdout if "is ready at" in line), None)
                assert line, log_path.read_text("utf-8")
                yield Launched(process, line.split()[-1], log_path)
            finally:
                process.terminate()
                try:
                    process.wait(60)
                finally:
                    process.kill()
