"""Whether twenty reloads that swap a model, under 80% load, cost callers or memory anything.

    python benchmarks/reloads.py [--quick] [--serve-flags='--workers 2']

Every caller keeps one connection, listens in real time, and speaks in the model that is swapped.
"""

import asyncio
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import median
from time import perf_counter

import httpx
from harness import server_tree
from load_tools import (
    BUFFER_SECONDS,
    AudienceTable,
    Targets,
    arguments,
    capacity,
    failures,
    milliseconds,
    piper_parser,
)

from legato.models.piper.files import config_path, locate
from legato.session.scheduling.tunables import LOAD_LIMIT
from legato.stream_server.bench.audience import Audience
from legato.stream_server.bench.callers import Target
from legato.stream_server.bench.load import Load
from legato.stream_server.bench.summary import summarize

SECONDS_A_RELOAD = 3.5
# For the last utterances of a removed model to end, and for its memory to be returned.
SETTLE_SECONDS = 1.5


class Operator:
    """Swaps two copies of one voice, so that the server should need the same memory for either."""

    def __init__(self, model, folder):
        self.file, self.count = folder / "legato.toml", 0
        for name in ("even.onnx", "odd.onnx"):
            shutil.copy(locate(model), folder / name)
            shutil.copy(config_path(locate(model)), config_path(folder / name))
        self._write()

    async def swap(self, url):
        """Return how long it took."""
        self.count += 1
        name, began = self._write(), perf_counter()
        async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
            report = (await http.post(f"{url}/v1/reload")).json()
        if report.get("added") != [name] or not report["removed"]:
            raise RuntimeError(f"the reload swapped nothing: {report}")
        return perf_counter() - began

    def _write(self):
        name = "odd" if self.count % 2 else "even"
        self.file.write_text(f'model = "{name}.onnx"\n[alias]\ndesk = "{name}"\n')
        return name


async def listen_through(audience, target, load, operator, reloads):
    """Return what the callers heard, and the time of each reload."""
    listening = asyncio.ensure_future(audience.measure(target, load))
    start, took = perf_counter() + load.ramp, []
    for number in range(reloads):
        await asyncio.sleep(start + number * SECONDS_A_RELOAD - perf_counter())
        took.append(await operator.swap(target.url))
    if listening.done():
        raise RuntimeError("the reloads outlasted the callers; this machine is too slow or busy")
    found = summarize(await listening)
    await asyncio.sleep(SETTLE_SECONDS)
    return found, took


def main():
    given, targets = arguments(piper_parser(__doc__)), Targets()
    reloads = 4 if given.quick else 20
    with tempfile.TemporaryDirectory() as folder, Audience() as audience:
        operator = Operator(given.model, Path(folder))
        flags = "--config", operator.file, "--device", "cpu", *given.serve_flags
        with server_tree(None, *flags, command=given.server) as server:
            target = Target(server.url, options={"voice": "desk"})
            admitted = LOAD_LIMIT * capacity(target)
            print(f"The server admits about {admitted:.0f} listeners")
            load = Load(concurrency=round(0.8 * admitted), ramp=5, buffer=BUFFER_SECONDS)
            table, megabytes = AudienceTable("Reloads", "MB after"), []
            for count, seconds in ((0, 6), (reloads, (reloads + 1) * SECONDS_A_RELOAD)):
                run = listen_through(
                    audience, target, replace(load, duration=seconds), operator, count
                )
                found, took = asyncio.run(run)
                megabytes.append(server.megabytes())
                table.add(load.concurrency, found, count, round(megabytes[-1]))
    print(f"A reload took {milliseconds(median(took))}, and at most {milliseconds(max(took))}")
    targets.check_none("replies with a gap", found["requests_with_underruns"])
    targets.check_none("turns that failed", failures(found))
    targets.check_none("turns that were refused", found["refusals"])
    targets.check_change("memory", *megabytes, "MB", 0.1)
    targets.exit()


if __name__ == "__main__":
    main()
