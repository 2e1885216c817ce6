"""Whether eight seeds give the same bytes alone, together, and beside a crowd of live callers.

    python benchmarks/crowded_seeds.py 1000
    python benchmarks/crowded_seeds.py 1300 --quantization fp8
    python benchmarks/crowded_seeds.py 4 --url http://127.0.0.1:8000

It serves Higgs v3 as higgs_callers.py does, with the same callers. With ``--url`` it tests a
server of any model that is already running. ``--small`` rehearses it on a CPU.
"""

import argparse
import asyncio
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from eight_bits import add_quantization, serve_flags
from harness import add_server_arguments
from higgs_callers import REPLY, checkpoint, cloned_server
from load_tools import AudienceTable, Targets

from legato.errors import OverloadedError
from legato.stream_server.bench.audience import Audience
from legato.stream_server.bench.callers import Target
from legato.stream_server.bench.summary import summarize
from legato.stream_server.client import Client

SEEDS = range(8)
TEXT = "The same words. And the same bytes."


async def speak(target, seed, until=float("inf")):
    """Its audio, or ``None`` if it is still being refused at ``until``."""
    voice = {"voice": target.voices[0]} if hasattr(target, "voices") else {}
    while time.monotonic() < until:
        try:
            async with Client(target.url, **target.options, **voice, seed=seed) as client:
                return await client.synthesize(TEXT)
        except OverloadedError:
            await asyncio.sleep(0.2)
    return None


async def together(target, after=0.0, within=float("inf")):
    await asyncio.sleep(after)
    until = time.monotonic() + within
    return await asyncio.gather(*(speak(target, seed, until) for seed in SEEDS))


async def compare(audience, target, given, targets):
    alone = [await speak(target, seed) for seed in SEEDS]
    different = len(set(filter(None, alone)))
    targets.check(
        "seeds that differ from each other", different, len(SEEDS), different == len(SEEDS)
    )

    def judge(where, found):
        same = sum(one == other for one, other in zip(alone, found, strict=True))
        figure = f"{same} of {len(SEEDS)}, {found.count(None)} refused"
        targets.check(f"the same bytes {where}", figure, "all", same == len(SEEDS))

    judge("together", await together(target))
    for crowd in given.crowds:
        load = replace(REPLY, concurrency=crowd, ramp=given.ramp, duration=given.duration)
        run, found = await asyncio.gather(
            audience.measure(target, load), together(target, load.ramp + 1, load.duration / 2)
        )
        AudienceTable().add(crowd, summarize(run))
        judge(f"beside {crowd} callers", found)


@contextmanager
def target_of(given):
    if given.url:
        yield Target(given.url)
        return
    device = ("--device", "cpu" if given.small else "cuda")
    room = ("--max-connections", 2 * max(given.crowds) + 64)
    flags = (*device, *room, *serve_flags(given.quantization), *given.serve_flags)
    with (
        checkpoint(given.folder, given.small) as folder,
        cloned_server(folder, given.server, 1, *flags) as (_, target),
    ):
        yield target


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("crowds", nargs="+", type=int, help="each a number of callers")
    parser.add_argument("--url", help="a running server, in place of a seeded Higgs")
    parser.add_argument("--small", action="store_true", help="a tiny model on the CPU")
    parser.add_argument("--folder", type=Path, help="keep the checkpoint here, or reuse it")
    parser.add_argument("--ramp", type=float, default=12, help="seconds in which a crowd gathers")
    parser.add_argument("--duration", type=float, default=12, help="seconds for which it stays")
    parser.add_argument("--processes", type=int, default=8, help="that share the callers (8)")
    add_quantization(parser)
    add_server_arguments(parser)
    given, targets = parser.parse_args(), Targets()
    with Audience(given.processes) as audience, target_of(given) as target:
        asyncio.run(compare(audience, target, given, targets))
    targets.exit()


if __name__ == "__main__":
    main()
