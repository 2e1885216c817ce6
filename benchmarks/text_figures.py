"""Figures in Chinese, Japanese, Korean, Russian and Hindi against public test data.

python benchmarks/text_figures.py NEMO WETEXT [--held-out] [--language TAG]

The arguments are checkouts of NeMo-text-processing and WeTextProcessing. Every second line of their
normalisation tests is held out: tune nothing on those. Each line whose reading differs is printed,
to be judged, since many differences are two right ways to say one thing.
"""

import argparse
import re
import unicodedata
from collections import defaultdict
from pathlib import Path

import regex

from legato.text.reading import Reader

LANGUAGES = ("zh", "ja", "ko", "ru", "hi")
WETEXT_FOLDERS = {"zh": "chinese", "ja": "japanese"}
# These hold no figures to speak of, or list every reading that a bare number could have.
OTHER_TOPICS = re.compile("electronic|whitelist|word|char|processor|oov|with_audio")
# Spellings and variants that differ in nothing that a listener would mind.
SAME = {"两": "二", "幺": "一", "ё": "е", "ँ": "ं", "़": "", "छः": "छह", "रुपए": "रुपये", "न्द्र": "ंद्र"}


def load(nemo, wetext, language):
    """Each written form that holds a digit, with its readings."""
    folder = nemo / "tests/nemo_text_processing" / language / "data_text_normalization"
    files = [(path, "~") for path in sorted(folder.glob("test_cases_*.txt"))]
    if language in WETEXT_FOLDERS:
        folder = wetext / "tn" / WETEXT_FOLDERS[language] / "test/data"
        files += [(path, "=>") for path in sorted(folder.glob("*.txt"))]
    cases = defaultdict(list)
    for path, mark in files:
        for line in path.read_text(encoding="utf-8").splitlines():
            pair = [side.strip() for side in line.rsplit(mark, 1)]
            if len(pair) == 2 and all(pair) and not OTHER_TOPICS.search(path.name):
                written, reading = reversed(pair) if language == "ru" else pair
                cases[written].append(reading)
    return {written: cases[written] for written in cases if re.search(r"\d", written)}


def letters(text):
    text = unicodedata.normalize("NFKC", text).lower()
    for variant, usual in SAME.items():
        text = text.replace(variant, usual)
    return regex.sub(r"[^\p{L}\p{M}\p{N}]", "", text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nemo", type=Path)
    parser.add_argument("wetext", type=Path)
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--language", choices=LANGUAGES, action="append")
    arguments = parser.parse_args()
    for language in arguments.language or LANGUAGES:
        cases = list(load(arguments.nemo, arguments.wetext, language).items())
        if not (cases := cases[arguments.held_out :: 2]):
            parser.error(f"{arguments.nemo} is no checkout of NeMo-text-processing")
        differing = 0
        for written, readings in cases:
            said = Reader(language=language).read(written).spoken
            if letters(said) not in map(letters, readings):
                differing += 1
                print(f"{written} | {said} | {readings[0]}")
        print(f"{language}: {differing} of {len(cases)} lines differ\n")


if __name__ == "__main__":
    main()
