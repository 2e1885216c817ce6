"""English readings against the test data of NVIDIA's NeMo-text-processing.

python benchmarks/text_nemo.py CHECKOUT [--held-out]

Prints each line whose reading differs from NeMo's, to be judged: many differences are two right
ways to say one thing. The rules are tuned on its normalisation data. Its data for the inverse task,
turned round, is held out: tune nothing on it.
"""

import argparse
import re
import time
from collections import defaultdict
from pathlib import Path

from legato.text.reading import Reader
from legato.text.segmenter import Segmenter


def load(checkout, *, inverse):
    """Each written form with its readings: a pair a line, or "~written" and a reading a line."""
    task = "inverse_text_normalization" if inverse else "text_normalization"
    folder = checkout / "tests/nemo_text_processing/en" / f"data_{task}"
    cases = defaultdict(list)
    for path in sorted(folder.glob("test_cases_*.txt")):
        for line in filter(str.strip, path.read_text(encoding="utf-8").splitlines()):
            if line.startswith("~"):
                written = line[1:]
            elif "~" in line:
                pair = line.rsplit("~", 1)
                written, reading = reversed(pair) if inverse else pair
                cases[written].append(reading)
            else:
                cases[written].append(line)
    return cases


def speak(text):
    segmenter, reader = Segmenter(language="en-US"), Reader(language="en-US")
    segments = segmenter.push(text) + segmenter.flush()
    return " ".join(reader.read(segment.text).spoken for segment in segments)


def letters(text):
    """What is left once case, punctuation, spacing and the "and" of British numbers are ignored."""
    text = re.sub(r"\b(hundred|thousand|dollars?) and\b", r"\1", text.lower())
    return re.sub(r"[\W_]", "", text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--held-out", action="store_true")
    arguments = parser.parse_args()
    cases = load(arguments.checkout, inverse=False)
    if arguments.held_out:
        # Lines with no digit mostly show what the inverse task leaves alone.
        others = load(arguments.checkout, inverse=True)
        cases = {w: others[w] for w in others if w not in cases and re.search(r"\d", w)}
    if not cases:
        parser.error(f"{arguments.checkout} is no checkout of NeMo-text-processing")
    start = time.process_time()
    said = {written: speak(written) for written in cases}
    seconds = time.process_time() - start
    differing = [w for w in cases if letters(said[w]) not in map(letters, cases[w])]
    for written in differing:
        print(f"{written}\n    Legato: {said[written]}\n    NeMo:   {cases[written][0]}")
    print(f"{len(differing)} of {len(cases)} lines differ")
    print(f"{seconds / len(cases) * 1e3:.2f} ms of CPU time a line")


if __name__ == "__main__":
    main()
