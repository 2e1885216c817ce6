"""How often a model is given the right phonemes for a heteronym, from the raw sentence on.

python benchmarks/heteronyms.py WikipediaHomographData/data/eval [MODEL ...]

The data is Google's, labelled by its annotators. A word is right if its phonemes, stress included,
hold those of the sense that it is labelled with. It prints no sentence: tune nothing on this split.
"""

import argparse
import csv
import sys
from pathlib import Path

from legato.models.registry import DEFAULT_MODEL, load_model
from legato.runtime.devices.placement import Placement
from legato.text.heteronyms.senses import senses
from legato.text.passages import Cutter
from legato.text.reading import Reader
from legato.text.segmenter import Segmenter
from legato.text.unreadable import skip_unreadable

TARGET = 0.96


def load(folder):
    for path in sorted(folder.glob("*.tsv")):
        with path.open(encoding="utf-8", newline="") as file:
            yield from csv.DictReader(file, delimiter="\t")


def phonemes_at(prompter, sentence, at):
    """Those of the written word that holds that character."""
    cutter, reader = Cutter(Segmenter(language="en-US")), Reader(language="en-US")
    for passage in cutter.push(sentence) + cutter.flush(last=True):
        reading = passage.read(reader, lambda insert: insert.plain())
        reading, _ = skip_unreadable(reading, prompter.readable)
        for word in reading.words:
            if word.start <= at < word.end and prompter.prompt(reading.spoken):
                return "".join(map("".join, prompter.phonemes()[word.first : word.stop]))
    return ""


def is_right(prompter, row):
    at = len(row["sentence"].encode()[: int(row["start"])].decode(errors="ignore"))
    said = phonemes_at(prompter, row["sentence"], at)
    (sense,) = (each for each in senses()[row["homograph"]] if each.name == row["wordid"])
    # Some American Piper voices were trained on British phonemes.
    for notated in filter(None, map(prompter.pronounce, (sense.american, sense.british))):
        prompter.prompt(notated)
        if "".join(prompter.phonemes()[0]) in said:
            return True
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("split", type=Path)
    parser.add_argument("models", nargs="*", default=[DEFAULT_MODEL, "kokoro"])
    given = parser.parse_args()
    rows, shares = list(load(given.split)), []
    for source in given.models:
        model = load_model(source, Placement("cpu")).description
        prompter = model.prompter(model.voices[0], model.options(phonemes=True))
        right = sum(is_right(prompter, row) for row in rows)
        shares.append(right / len(rows))
        print(f"{model.name}: {right:,} of {len(rows):,} right, {shares[-1]:.1%}")
    if min(shares) < TARGET:
        sys.exit(f"Missed the target of {TARGET:.0%}")


if __name__ == "__main__":
    main()
