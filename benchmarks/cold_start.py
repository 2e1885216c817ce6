"""``legato say`` against ``piper``: one sentence into a file, from a process's start to its end.

    python benchmarks/cold_start.py [--model VOICE] [--rounds N]

The two take turns on the same voice file, which is already on disk. Memory is the sum of the peaks
of a command's processes, so it errs high for Legato, which has several. Legato's very first start
with a voice, which packs its weights and keeps them, is shown apart. It needs Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil
from harness import LEGATO, peak_megabytes, processor
from load_tools import SHORT, Targets

from legato.models.piper.files import locate
from legato.models.registry import DEFAULT_MODEL

MOST = 1.5
WATCH_SECONDS = 0.005


def seconds(command, environment):
    start = time.perf_counter()
    subprocess.run(command, env=environment, check=True, stdin=subprocess.DEVNULL)
    return time.perf_counter() - start


def megabytes(command, environment):
    """A run of its own, since watching takes time from the command."""
    process, peaks = psutil.Popen(command, env=environment, stdin=subprocess.DEVNULL), {}
    while process.poll() is None:
        with suppress(psutil.Error, OSError, TypeError):  # One of them has just ended.
            for each in (process, *process.children(recursive=True)):
                # The latest counts: until it runs its own program, a child shows its parent's.
                peaks[each.pid] = peak_megabytes(each)
        time.sleep(WATCH_SECONDS)
    assert process.returncode == 0
    return sum(peaks.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a Piper voice")
    parser.add_argument("--rounds", type=int, default=7)
    given, targets = parser.parse_args(), Targets()
    print(f"{given.model} on {processor()}")
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "speech.wav")
        ours = *LEGATO, "say", "--model", given.model, SHORT, "-o", output
        theirs = sys.executable, "-m", "piper", "-m", locate(given.model), "-f", output, "--", SHORT

        def keeping_weights_in(folder):
            # Both run from compiled modules, as they do once installed.
            variables = {"PYTHONDONTWRITEBYTECODE": "", "ORT_DISABLE_TELEMETRY": "1"}
            return os.environ | variables | {"LEGATO_WEIGHTS_CACHE": str(Path(scratch, folder))}

        usual = keeping_weights_in("usual")
        for command in (ours, theirs):
            seconds(command, usual)
        for measure, name, unit, digits, rounds in (
            (seconds, "time", "s", 2, given.rounds),
            (megabytes, "peak memory", "MB", 0, 1),
        ):
            turns = [(measure(ours, usual), measure(theirs, usual)) for _ in range(rounds)]
            own, peer = map(median, zip(*turns, strict=True))
            figure = f"{own:.{digits}f} {unit} against {peer:.{digits}f} {unit}, {own / peer:.2f}x"
            targets.check(name, figure, f"{MOST}x at most", own <= MOST * peer)
            first = measure(ours, keeping_weights_in(name))
            print(
                f"         at the very first start: {first:.{digits}f} {unit}, {first / peer:.2f}x"
            )
    targets.exit()


if __name__ == "__main__":
    main()
