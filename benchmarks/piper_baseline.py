"""One caller's first audio and throughput, and the server's memory, against another release's.

    python benchmarks/piper_baseline.py --baseline OLD_VENV/bin/legato

Both servers run at once and take turns, so that a machine's drift touches them alike.
"""

import asyncio
import shlex
from statistics import median

from harness import server_tree
from load_tools import PARAGRAPH, SHORT, Targets, arguments, listen, piper_parser, piper_server

from legato.stream_server.client import Client

# Threads spin for a while after their work, on the cores that the other server needs next.
REST_SECONDS = 0.05


async def take_turns(servers, text, rounds):
    """Return each server's traces, less those of a first round that warms it up."""
    async with Client(servers[0].url, seed=0) as first, Client(servers[1].url, seed=0) as second:
        traces = {first: [], second: []}
        for _ in range(rounds + 1):
            for client, found in traces.items():
                await asyncio.sleep(REST_SECONDS)
                found.append(await listen(client, text))
    return [found[1:] for found in traces.values()]


def main():
    parser = piper_parser(__doc__)
    parser.add_argument(
        "--baseline", type=shlex.split, required=True, metavar="COMMAND", help="the other `legato`"
    )
    given, targets = arguments(parser), Targets()
    with (
        server_tree(given.model, "--device", "cpu", command=given.baseline) as baseline,
        piper_server(given) as server,
    ):
        both = baseline, server
        short = asyncio.run(take_turns(both, SHORT, 10 if given.quick else 100))
        long = asyncio.run(take_turns(both, PARAGRAPH, 2 if given.quick else 15))
        memory = [each.megabytes() for each in both]
    first = (median(1000 * trace.arrivals[0] for trace in traces) for traces in short)
    speed = (median(trace.realtime_factor for trace in traces) for traces in long)
    print("The baseline, then this server")
    targets.check_change("first audio", *first, "ms", 0.05)
    targets.check_change("throughput", *speed, "audio s/s", -0.05)
    targets.check_change("resident memory of all processes", *memory, "MB", 0.25)
    targets.exit()


if __name__ == "__main__":
    main()
