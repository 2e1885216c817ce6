"""Whether one team is served as before while another offers ten times the server's capacity.

    python benchmarks/teams.py

The quiet team calls alone, then beside the flood, then alone again. Every caller listens in real
time and asks again when its reply ends, or two seconds after it is refused.
"""

import asyncio
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import mean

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

CONFIG = '[keys.quiet]\nkey = "quiet-key"\n\n[keys.flood]\nkey = "flood-key"\n'


async def together(*runs):
    return [summarize(run) for run in await asyncio.gather(*runs)]


def measure(url, given):
    """The quiet team's summaries alone and beside the flood, and the flood's."""
    quiet, flood = (Target(url, api_key=f"{team}-key") for team in ("quiet", "flood"))
    most = capacity(flood)
    print(f"Capacity: {most} listeners")
    # Its share is half of what is admitted, and the flood's own callers take cores from that.
    load = Load(concurrency=max(most // 4, 1), ramp=3, buffer=BUFFER_SECONDS)
    brief = replace(load, duration=4 if given.quick else 9)
    long = replace(load, ramp=5, duration=8 if given.quick else 25)
    table = AudienceTable()
    with Audience() as few, Audience(1 + 10 * most // CALLERS_A_PROCESS) as crowd:

        def alone():
            found = summarize(asyncio.run(few.measure(quiet, brief)))
            table.add(f"{load.concurrency} alone", found)
            return found

        before = alone()
        flooding = crowd.measure(flood, replace(long, concurrency=10 * most))
        beside, flooded = asyncio.run(together(few.measure(quiet, long), flooding))
        table.add(f"{load.concurrency} beside", beside)
        table.add(10 * most, flooded)
        return [before, alone()], beside, flooded


def main():
    given, targets = arguments(piper_parser(__doc__)), Targets()
    with tempfile.TemporaryDirectory() as folder:
        (config := Path(folder) / "legato.toml").write_text(CONFIG)
        with piper_server(given, "--config", config, "--log-level", "error") as server:
            idle, beside, flooded = measure(server.url, given)
    print("The quiet team, beside ten times capacity")
    targets.check("the flood's refusals", flooded["refusals"], "some", flooded["refusals"] > 0)
    targets.check_none("refusals", beside["refusals"])
    targets.check_none("failures", failures(beside))
    targets.check_none("replies with a gap", beside["requests_with_underruns"])
    for percentile in ("p50", "p95"):
        usual = mean(found["first_audio_ms"][percentile] for found in idle)
        now = beside["first_audio_ms"][percentile]
        figure = f"{usual:.0f} ms alone, {now:.0f} ms beside it, {now / usual:.2f} times"
        targets.check(f"first audio, {percentile}", figure, "2 times at most", now <= 2 * usual)
    targets.exit()


if __name__ == "__main__":
    main()
