"""What the model benchmarks share: a real server in its own process, and the tests' builders."""

import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from legato.models.piper.files import locate

# Seeded checkpoints are no part of the product, so their builders live with the tests.
sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "support"))


@contextmanager
def served(model, *flags):
    """Run ``legato serve`` on a free loopback port, and yield its URL once it is warm."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryDirectory() as voices, tempfile.TemporaryFile("w+") as log:
        command = [sys.executable, "-m", "legato", "serve", "--model", str(model)]
        command += ["--port", str(port), "--voices-dir", voices, *map(str, flags)]
        server = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            _wait_until_healthy(server, url)
            yield url
        except Exception as error:
            log.seek(0)
            error.add_note(f"The server's log ends:\n{log.read()[-4000:]}")
            raise
        finally:
            server.kill()
            server.wait()


def _wait_until_healthy(server, url):
    while server.poll() is None:
        with suppress(httpx.TransportError):
            if httpx.get(f"{url}/health", trust_env=False).is_success:
                return
        time.sleep(0.2)
    raise RuntimeError(f"the server exited with status {server.returncode}")


def piper_tts(model, threads):
    """The peer: piper-tts with the same voice file, on that many threads."""
    # Not before legato.models.piper, which turns ONNX Runtime's telemetry off.
    import onnxruntime
    from piper import PiperVoice

    voice, options = PiperVoice.load(locate(model)), onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    voice.session = onnxruntime.InferenceSession(locate(model), options, ["CPUExecutionProvider"])
    return voice
