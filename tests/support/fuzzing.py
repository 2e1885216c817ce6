"""Feeds a reader seeded, damaged files, and reports all that is not a clean read or refusal.

python tests/support/fuzzing.py clips|voices [CPU_SECONDS] [FIRST_SEED]
"""

import collections
import contextlib
import faulthandler
import importlib
import logging
import random
import re
import shutil
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

_MOST_CPU_SECONDS, _MOST_GROWTH_KIB, _HANG_SECONDS = 2, 256 * 1024, 120
_EDGES = [0, 1, 2, 7, 255, 256, 65_535, 2**24, 2**28, 2**31 - 1, 2**31, 2**32 - 1, 2**63, 2**64 - 1]


def mutate(data, chance):
    """A few edits, most of them near either end, where headers and indexes are."""
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 4, 16])):
        at = chance.randrange(min(len(data), chance.choice([64, 256, 1024, len(data)])) or 1)
        at = max(len(data) - 1 - at, 0) if chance.random() < 0.25 else at
        size, width = chance.choice([1, 4, 32, 1024]), chance.choice([2, 4, 4, 8])
        match chance.randrange(10):
            case 0 | 1 if data:
                data[at] ^= 1 << chance.randrange(8)
            case 2 | 3:
                data[at : at + 1] = chance.randbytes(1)
            case 4 | 5 | 6:
                edge = chance.choice(_EDGES) % 256**width
                data[at : at + width] = edge.to_bytes(width, chance.choice(["big", "little"]))
            case 7:
                del data[at : chance.choice([at + size, len(data)])]
            case 8:
                data[at:at] = data[at : at + size] * chance.choice([1, 2, 100])
            case _:
                data[at : at + size] = chance.randbytes(size)
    return bytes(data)


@contextlib.contextmanager
def modestly():
    """Fail if the block takes much time or memory, or warns."""
    Path("/proc/self/clear_refs").write_text("5")  # Linux forgets the peak so far
    started, peak = time.thread_time(), _peak_kib()
    with warnings.catch_warnings(action="error"):
        yield
    assert time.thread_time() - started < _MOST_CPU_SECONDS, "slow"
    assert _peak_kib() - peak < _MOST_GROWTH_KIB, "a huge allocation"


def _peak_kib():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def main(reader, seconds="600", first="0"):
    attempt = importlib.import_module(f"fuzz_{reader}").attempt
    folder, outcomes = Path(tempfile.mkdtemp()), collections.Counter()
    print(f"After a crash or a hang, its seed is in {folder}/seed", flush=True)
    faulthandler.enable()
    logging.disable(logging.WARNING)
    started, seed = time.process_time(), int(first)
    with contextlib.suppress(KeyboardInterrupt):
        while time.process_time() - started < float(seconds):
            (folder / "seed").write_text(str(seed))
            faulthandler.dump_traceback_later(_HANG_SECONDS, exit=True)
            try:
                outcome = attempt(random.Random(seed), folder)
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                outcome = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"
                if outcomes[outcome] < 3:
                    print(f"seed {seed}: {outcome}: {error!s:.200}", flush=True)
            outcomes[outcome] += 1
            seed += 1
    print(f"{time.process_time() - started:.0f} s of CPU: {dict(outcomes)}")
    shutil.rmtree(folder)
    return bool(outcomes.keys() - {"read", "refused"})


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
