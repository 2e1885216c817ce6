"""English readings against the test data of NVIDIA's NeMo-text-processing.

python benchmarks/text_nemo.py CHECKOUT/tests/nemo_text_processing/en/data_text_normalization

Prints each line whose reading differs from NeMo's, to be judged: many differences are two right
ways to say one thing. A third of the lines is held out, and shown only with --held-out.
"""

import argparse
import re
import time
import zlib
from collections import defaultdict
from pathlib import Path

from legato.session.text.reading import Reader
from legato.session.text.segmenter import Segmenter


def load(folder):
    """Each written form with its readings: "written~read", or "~written" and a reading a line."""
    cases = defaultdict(list)
    for path in sorted(folder.glob("test_cases_*.txt")):
        for line in filter(str.strip, path.read_text(encoding="utf-8").splitlines()):
            if line.startswith("~"):
                written = line[1:]
            elif "~" in line:
                written, _, reading = line.rpartition("~")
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
    parser.add_argument("folder", type=Path)
    parser.add_argument("--held-out", action="store_true")
    arguments = parser.parse_args()
    cases = {
        written: readings
        for written, readings in load(arguments.folder).items()
        if (zlib.crc32(written.encode()) % 3 == 0) == arguments.held_out
    }
    if not cases:
        parser.error(f"{arguments.folder} holds no test_cases_*.txt")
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
