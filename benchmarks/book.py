"""Whether `legato say` needs more memory for an hour of text than for five minutes.

Each run writes M4A at a set loudness, with subtitles. It needs `ffmpeg`, which judges the files.
"""

import argparse
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from harness import LEGATO, ServerTree, processor

LOUDNESS, LOUDNESS_TOLERANCE = -16, 0.3
# An hour of samples is 320 MB as floats, and 160 MB as integers.
MOST_GROWTH_MB = 40
WORDS_A_MINUTE = 160

WHO = ("The captain", "Dr. Okafor", "My sister", "An old clerk", "Nobody", "The committee")
DID = ("counted", "had ordered", "quietly sold", "would never find", "asked about", "painted")
WHAT = ("lanterns", "barrels of flour", "maps of the coast", "silver spoons", "railway tickets")
WHEN = (
    "before the tide turned",
    "while the rest of the town, which had heard nothing, slept on",
    "in the spring of {year}",
    "although they cost ${price} each and the roof was leaking",
)


def book(minutes):
    """Paragraphs in which hardly a sentence comes twice."""
    draw, paragraphs, words = random.Random(0), [], 0
    while words < minutes * WORDS_A_MINUTE:
        sentences = []
        for _ in range(draw.randint(2, 6)):
            who, did, what, when = map(draw.choice, (WHO, DID, WHAT, WHEN))
            when = when.format(year=draw.randint(1700, 1999), price=draw.randint(2, 99))
            sentences.append(f"{who} {did} {draw.randint(2, 99)} {what} {when}.")
        paragraphs.append(" ".join(sentences))
        words += len(paragraphs[-1].split())
    return "\n\n".join(paragraphs)


def peak_megabytes(command):
    """The most that the command's own process held, and the most with its children."""
    with subprocess.Popen(command) as process:
        tree, own, whole = ServerTree("", psutil.Process(process.pid)), 0, 0
        while process.poll() is None:
            sizes = tree.each(lambda each: each.memory_info().rss / 1e6) or [0]
            own, whole = max(own, sizes[0]), max(whole, sum(sizes))
            time.sleep(0.2)
    if process.returncode:
        sys.exit(process.returncode)
    return own, whole


def ffmpeg(*arguments):
    command = ["ffmpeg", "-nostats", *arguments, "-"]
    return subprocess.run(command, capture_output=True, text=True, check=True)


def run(model, minutes, folder):
    """Print a row, and return the peak and whether the files are right."""
    text, audio, subtitles = (folder / f"book.{kind}" for kind in ("txt", "m4a", "srt"))
    text.write_text(written := book(minutes))
    flags = ["-f", text, "-o", audio, "--subtitles", subtitles, "--loudness", str(LOUDNESS)]
    own, whole = peak_megabytes([*LEGATO, "say", "--model", model, *flags])

    report = ffmpeg("-i", audio, "-af", "ebur128=peak=true:framelog=verbose", "-f", "null").stderr
    length, loudness, peak = (
        re.findall(rf"{name}: +([-\d:.]+)", report)[-1] for name in ("Duration", "I", "Peak")
    )
    cues = ffmpeg("-i", subtitles, "-f", "webvtt").stdout.split("\n\n")[1:]
    shown = [word for cue in cues for word in cue.partition("\n")[2].split()]
    last_cue_ends = cues[-1].split()[2]
    print(
        f"{len(written.split())} words, {length} of audio: {own:.0f} MB, {whole:.0f} MB with the "
        f"phonemisers; {loudness} LUFS, true peak {peak} dB; {len(cues)} cues to {last_cue_ends}"
    )
    level = abs(float(loudness) - LOUDNESS) <= LOUDNESS_TOLERANCE
    return own, level and shown == written.split()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="en_US-ljspeech-medium")
    parser.add_argument("--minutes", type=float, default=60)
    arguments = parser.parse_args()
    print(processor())
    with tempfile.TemporaryDirectory() as folder:
        runs = [run(arguments.model, minutes, Path(folder)) for minutes in (5, arguments.minutes)]
    (short, _), (long, _) = runs
    print(f"Growth: {long - short:.0f} MB, of {MOST_GROWTH_MB} allowed")
    if not all(right for _, right in runs):
        sys.exit("The loudness or the subtitles' words are wrong.")
    sys.exit(long - short > MOST_GROWTH_MB)


if __name__ == "__main__":
    main()
