"""First audio with tracing off and on, beside another checkout's. The servers take turns.

    python benchmarks/tracing.py OTHER_CHECKOUT

It fails if first audio with tracing off is more than 2% later than the other checkout's.
"""

import argparse
import json
import os
import random
import statistics
import sys
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import LEGATO, processor, served
from websockets.sync.client import connect

TEXT = "Thank you for calling."
TARGET = 1.02


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received += len(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def first_audio(socket):
    began, first = time.perf_counter(), None
    socket.send(json.dumps({"type": "text", "text": TEXT}))
    socket.send(json.dumps({"type": "end"}))
    for message in socket:
        if isinstance(message, bytes):
            first = first or time.perf_counter() - began
        elif (kind := json.loads(message)["type"]) == "error":
            break
        elif kind == "done":
            return first
    raise RuntimeError("the server did not speak")


def measure(commands, model, rounds):
    with ExitStack() as stack:
        sockets = {}
        for name, command in commands.items():
            url = stack.enter_context(served(model, command=command)).replace("http", "ws", 1)
            sockets[name] = stack.enter_context(connect(f"{url}/v1/stream?seed=1", proxy=None))
        times, chance = {name: [] for name in commands}, random.Random(0)
        for _ in range(rounds):
            for name in chance.sample(list(sockets), len(sockets)):
                times[name].append(first_audio(sockets[name]))
                time.sleep(0.01)  # Its kernel's threads spin for a moment after their work.
        return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--model", default="en_US-ljspeech-medium")
    parser.add_argument("--rounds", type=int, default=120)
    given = parser.parse_args()
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Collector) as collector,
        TemporaryDirectory() as scratch,
    ):
        Path(scratch, "legato").symlink_to(given.other.resolve())
        path = os.pathsep.join([scratch, os.environ.get("PYTHONPATH", "")])
        collector.received = 0
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        endpoint = f"OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:{collector.server_port}"
        commands = {
            "the other checkout": ("env", f"PYTHONPATH={path}", *LEGATO),
            "tracing off": ("env", "OTEL_SDK_DISABLED=true", *LEGATO),
            "tracing on": ("env", endpoint, *LEGATO),
        }
        times = measure(commands, given.model, given.rounds)
    print(f"{processor()}; the collector took {collector.received:,} bytes")
    ratios = {}
    for name, own in times.items():
        pairs = zip(own, times["the other checkout"], strict=True)
        ratios[name] = statistics.median(mine / other for mine, other in pairs)
        print(f"{name:<20}{1000 * statistics.median(own):7.2f} ms{ratios[name]:8.3f}")
    sys.exit(ratios["tracing off"] > TARGET)


if __name__ == "__main__":
    main()
