"""Whether Piper holds its peak when ten times its capacity keep calling on new connections.

    python benchmarks/piper_overload.py

The peak and the overload take turns, so that a machine's drift touches them alike.
"""

import asyncio
from dataclasses import replace
from statistics import median

from harness import logical_cores
from load_tools import (
    BUFFER_SECONDS,
    CALLERS_A_PROCESS,
    AudienceTable,
    Targets,
    arguments,
    capacity,
    failures,
    piper_parser,
    piper_server,
)

from legato.stream_server.bench.audience import Audience
from legato.stream_server.bench.callers import Target
from legato.stream_server.bench.load import Load
from legato.stream_server.bench.summary import summarize


def audio_with_every_core(found):
    """The callers share the machine, so scale the audio up by what they took of it."""
    return (found["throughput"] or 0) / (1 - found["bench_cores"] / logical_cores())


def main():
    given, targets = arguments(piper_parser(__doc__)), Targets()
    load = Load(ramp=3, duration=6 if given.quick else 12, buffer=BUFFER_SECONDS)
    with piper_server(given, "--log-level", "error") as server:
        target = Target(server.url)
        most = capacity(target)
        print(f"Capacity: {most} listeners")
        table = AudienceTable("Audio s/s with those")
        with Audience(1 + 10 * most // CALLERS_A_PROCESS) as audience:

            def offer(times, reconnect):
                offered = replace(load, concurrency=times * most, reconnect=reconnect)
                found = summarize(asyncio.run(audience.measure(target, offered)))
                audio = f"{audio_with_every_core(found):.1f}"
                table.add(f"{times * most}{'n' * reconnect}", found, audio)
                return found

            # The peak is a little past capacity, where a freed place is soon taken.
            pairs = [(offer(2, False), offer(10, True)) for _ in range(1 if given.quick else 3)]
    print("Ten times capacity, with a new connection for each try")
    overloads = [overload for _, overload in pairs]
    targets.check_none("replies with a gap", sum(o["requests_with_underruns"] for o in overloads))
    targets.check_none("failures", sum(map(failures, overloads)))
    share = median(audio_with_every_core(o) / audio_with_every_core(peak) for peak, o in pairs)
    targets.check("audio, of the peak", f"{share:.0%}", "80%", share >= 0.8)
    targets.exit()


if __name__ == "__main__":
    main()
