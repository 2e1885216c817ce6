"""What ``eager`` gains and costs with Qwen3-TTS 1.7B, when a language model writes the text.

    python benchmarks/qwen3_tts_eager.py

One caller sends each reply's first sentence a word at a time. First audio counts from the first
word. A gap is time in which a player with no buffer would have had nothing to play.
"""

import argparse
import asyncio
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from harness import served

from legato.stream_server.bench.callers import PacedText, Target
from legato.stream_server.bench.trace import Trace

REPLIES = (
    "Sure, I can help you move that appointment to a later day this week.",
    "Your parcel left our depot early this morning and is on its way to you.",
    "I checked with the kitchen, and they can make that dish without any nuts.",
    "The quickest way to get there is to take the train from the central station.",
    "Your balance is $18.40 and your next payment is due at the end of the month.",
)
MODES = {
    "plain": {},
    "eager": {"eager": True},
    "eager, language=en": {"eager": True, "language": "en"},
}
# Seeded weights never end a segment themselves.
FRAMES = 30


def write_checkpoint(folder, small):
    from seeded_qwen import FULL_17B, SMALL_WIDE, write_qwen

    sizes, device = (SMALL_WIDE, "cpu") if small else (FULL_17B, "cuda")
    # Each of these words becomes one token, as in the published tokenizer.
    corpus = "\n".join(["", *REPLIES, " eighteen dollars and forty cents"])
    return write_qwen(folder, sizes, device=device, corpus=corpus)


async def hear(caller, reply, pace):
    trace = Trace(perf_counter())
    async for chunk in caller.speak(PacedText(reply, trace.start, pace)):
        if isinstance(chunk, bytes):
            trace.add(chunk, caller.ready)
    return trace


async def measure(url, paces):
    print("| Words a second | Options | First audio, median | Slowest | Gaps in each reply |")
    for pace in paces:
        for name, options in MODES.items():
            async with Target(url, options={"max_frames": FRAMES, **options}).connect() as caller:
                await hear(caller, REPLIES[-1], None)
                traces = [await hear(caller, reply, pace) for reply in REPLIES]
            firsts = [1000 * trace.arrivals[0] for trace in traces]
            gaps = (1000 * sum(gap.late for gap in trace.underruns(0)) for trace in traces)
            times = f"{median(firsts):.0f} ms | {max(firsts):.0f} ms"
            print(f"| {pace:g} | {name} | {times} | {', '.join(f'{g:.0f}' for g in gaps)} ms |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paces", nargs="*", type=float, default=[40, 15], help="words a second")
    parser.add_argument("--small", action="store_true", help="a tiny model, to try this on a CPU")
    given = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        served(write_checkpoint(Path(folder), given.small)) as url,
    ):
        asyncio.run(measure(url, given.paces))
