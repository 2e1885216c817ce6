"""What the model benchmarks share: a real server in its own processes, and the tests' builders.

A server is known only by its command and its routes, so any release can be measured.
"""

import os
import platform
import re
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
from runtimes import ONNX_RUNTIME, open_session

# Seeded checkpoints are no part of the product, so their builders live with the tests.
sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "support"))

LEGATO = (sys.executable, "-m", "legato")


@dataclass(frozen=True)
class ServerTree:
    """A running server, with every process that it has started."""

    url: str
    root: psutil.Process

    def each(self, read):
        """``read(process)`` of each process that is still there."""
        processes, found = [self.root], []
        with suppress(psutil.NoSuchProcess):
            processes += self.root.children(recursive=True)
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                found.append(read(process))
        return found

    def megabytes(self):
        """Resident memory. Pages that processes share count for each, so this errs high."""
        return sum(self.each(lambda process: process.memory_info().rss)) / 1e6

    def thread_seconds(self):
        """The CPU time of each thread so far, by its id."""
        processes = self.each(psutil.Process.threads)
        return {t.id: t.user_time + t.system_time for threads in processes for t in threads}


@contextmanager
def server_tree(model, *flags, command=LEGATO, verb="serve"):
    """Run ``legato serve`` on a free loopback port, and yield it once it is warm."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as voices, tempfile.TemporaryFile("w+") as log:
        named = ("--model", model) if model else ()  # or else a config file does
        words = [*command, verb, *map(str, (*named, "--port", port, *flags))]
        # A variable gives way to a benchmark's own flag, where a second flag would be refused.
        environment = os.environ | {"LEGATO_VOICES_DIR": voices}
        process = subprocess.Popen(words, stdout=log, stderr=log, env=environment)
        server = ServerTree(f"http://127.0.0.1:{port}", psutil.Process(process.pid))
        try:
            _wait_until_healthy(process, server.url)
            yield server
        except Exception as error:
            log.seek(0)
            error.add_note(f"The server's log ends:\n{log.read()[-4000:]}")
            raise
        finally:
            server.each(psutil.Process.kill)
            process.wait()


@contextmanager
def served(model, *flags, command=LEGATO):
    """The URL of a ``server_tree``."""
    with server_tree(model, *flags, command=command) as server:
        yield server.url


def _wait_until_healthy(process, url):
    while process.poll() is None:
        with suppress(httpx.TransportError):
            if httpx.get(f"{url}/health", trust_env=False).is_success:
                return
        time.sleep(0.2)
    raise RuntimeError(f"the server exited with status {process.returncode}")


def add_server_arguments(parser):
    parser.add_argument(
        "--server",
        type=shlex.split,
        default=LEGATO,
        metavar="COMMAND",
        help="what to run in place of `legato`, such as another environment's",
    )
    parser.add_argument(
        "--serve-flags",
        type=shlex.split,
        default=[],
        metavar="FLAGS",
        help="more flags for its `serve`, as in --serve-flags='--decoder ring'",
    )


def device_gigabytes():
    """In use on the whole card, by every process."""
    import torch

    free, total = torch.cuda.mem_get_info() if torch.cuda.is_available() else (0, 0)
    return (total - free) / 1e9


def peak_megabytes(process=None):
    """Of a psutil process, or of this one. A child starts with its parent's ``ru_maxrss``."""
    with open(f"/proc/{process.pid if process else 'self'}/status") as status:  # noqa: PTH123
        return int(re.search(r"VmHWM:\s*(\d+)", status.read())[1]) * 1024 / 1e6


def logical_cores():
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()


def processor():
    """Hosts differ by half in speed, so a figure means little without this."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return f"{named[1] if named else platform.machine()}, {logical_cores()} logical cores"


def piper_tts(model, threads, runtime=ONNX_RUNTIME):
    """The peer: piper-tts with the same voice file, on that many threads."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import
    from piper import PiperVoice

    from legato.models.piper.files import locate

    voice = PiperVoice.load(locate(model))
    voice.session = open_session(runtime, locate(model), threads)
    return voice
