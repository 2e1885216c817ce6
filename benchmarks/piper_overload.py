"""Whether Piper holds its peak when ten times its capacity keep calling on new connections.

python benchmarks/piper_overload.py
"""

import asyncio
from dataclasses import replace

from harness import logical_cores
from load_tools import (
    BUFFER_SECONDS,
    AudienceTable,
    Targets,
    arguments,
    failures,
    piper_parser,
    piper_server,
)

from legato.stream_server.bench.audience import Audience
from legato.stream_server.bench.callers import Target
from legato.stream_server.bench.load import Load, measure
from legato.stream_server.bench.summary import summarize

CALLERS_A_PROCESS = 400


def capacity(target):
    """The listeners that it could feed: audio seconds a second, for callers that never pause."""
    run = asyncio.run(measure(target, Load(concurrency=4, requests=32, cancels=0)))
    return round(summarize(run)["throughput"])


def audio_with_every_core(found):
    """The callers share the machine, so scale the audio up by what they took of it."""
    return (found["throughput"] or 0) / (1 - found["bench_cores"] / logical_cores())


def main():
    given, targets = arguments(piper_parser(__doc__)), Targets()
    ramp, duration = (3, 6) if given.quick else (6, 16)
    load = Load(ramp=ramp, duration=duration, buffer=BUFFER_SECONDS)
    with piper_server(given, "--log-level", "error") as server:
        target = Target(server.url)
        most = capacity(target)
        print(f"Capacity: {most} listeners")
        table, rows = AudienceTable("Audio s/s with those"), []
        with Audience(1 + 10 * most // CALLERS_A_PROCESS) as audience:
            # The peak is at capacity or a little past it, where a freed place is soon taken.
            for times, reconnect in ((1, False), (2, False), (10, True)):
                offered = replace(load, concurrency=times * most, reconnect=reconnect)
                found = summarize(asyncio.run(audience.measure(target, offered)))
                rows.append(audio_with_every_core(found))
                table.add(f"{times * most}{'n' * reconnect}", found, round(rows[-1]))
    print("Ten times capacity, with a new connection for each try")
    targets.check_none("replies with a gap", found["requests_with_underruns"])
    targets.check_none("failures", failures(found))
    share = rows[-1] / max(rows)
    targets.check("audio, of the peak", f"{share:.0%}", "80%", share >= 0.8)
    targets.exit()


if __name__ == "__main__":
    main()
