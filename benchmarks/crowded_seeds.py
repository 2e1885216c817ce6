"""Whether eight seeds give the same bytes alone, together, and beside a crowd of live callers.

    python benchmarks/crowded_seeds.py 1000
    python benchmarks/crowded_seeds.py 1300 --quantization fp8
    python benchmarks/crowded_seeds.py 4 --url http://127.0.0.1:8000

It serves Higgs v3 as higgs_callers.py does, with the same callers. With ``--url`` it tests a
server of any model that is already running. ``--small`` rehearses it on a CPU.
"""

import argparse
import asyncio
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from callers import InClones, checkpoint, cloned_server
from eight_bits import add_quantization, serve_flags
from harness import add_server_arguments
from higgs_callers import HIGGS
from load_tools import AudienceTable, Targets
from seeded_calls import check_same_bytes, speak_alone, speak_together

from legato.stream_server.bench.audience import Audience
from legato.stream_server.bench.summary import summarize


async def compare(audience, target, given, targets):
    seeded = target.in_first_voice
    alone = await speak_alone(seeded, targets)
    check_same_bytes(targets, "together", alone, await speak_together(seeded))
    for crowd in given.crowds:
        load = replace(HIGGS.reply, concurrency=crowd, ramp=given.ramp, duration=given.duration)
        run, found = await asyncio.gather(
            audience.measure(target, load), speak_together(seeded, load.ramp + 1, load.duration / 2)
        )
        AudienceTable().add(crowd, summarize(run))
        check_same_bytes(targets, f"beside {crowd} callers", alone, found)


@contextmanager
def target_of(given):
    if given.url:
        yield InClones(given.url)
        return
    device = ("--device", "cpu" if given.small else "cuda")
    room = ("--max-connections", 2 * max(given.crowds) + 64)
    flags = (*device, *room, *serve_flags(given.quantization), *given.serve_flags)
    with (
        checkpoint(HIGGS, given.folder, given.small) as folder,
        cloned_server(HIGGS, folder, given.server, 1, *flags) as (_, target),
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
