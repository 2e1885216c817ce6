"""Trains the model that tells heteronyms apart, and writes text/heteronyms/weights.npz.

    python scripts/heteronyms/train.py WikipediaHomographData/data/train
    python scripts/heteronyms/train.py WikipediaHomographData/data/train --folds 5

With --folds it cross-validates, and writes nothing. The data is by Kyle Gorman, Vitaly Nikolaev and
Gleb Mazovetskiy, and their annotators labelled it. everyday.txt is model-labelled.
"""

import argparse
import csv
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from legato.text.heteronyms.features import TOKEN, Context
from legato.text.heteronyms.model import UNIT, WEIGHTS, Model, Table, hashed, own_features
from legato.text.heteronyms.senses import TAGS, senses
from legato.text.vocabulary import word_classes

EVERYDAY = Path(__file__).with_name("everyday.txt")
# An everyday sentence counts as so many from the encyclopaedia.
EVERYDAY_WEIGHT = 2.0
# How hard each weight is pulled back to where it started.
TAGGER_PULL, OWN_PULL, TOPIC_PULL, BIAS_PULL = 3.0, 0.15, 0.15, 0.05
# How far the tagger is trusted before it has seen a heteronym.
TRUST = 0.7
STEPS, RATE = 60, 0.15
# A feature must be seen so often to be learned from words that are no heteronyms.
FEWEST = 4
AS_TAG = {**{tag: tag for tag in TAGS}, "VBN": "VBD", "VBP": "VB"}


class Example(NamedTuple):
    tokens: list[str]
    at: int
    sense: str
    is_everyday: bool

    @property
    def word(self):
        return self.tokens[self.at].lower()


def read_wikipedia(folder):
    """Each sentence, the index of its heteronym's first character, and its sense."""
    for path in sorted(folder.glob("*.tsv")):
        with path.open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file, delimiter="\t"):
                before = row["sentence"].encode()[: int(row["start"])].decode(errors="ignore")
                yield row["sentence"], len(before), row["wordid"]


def read_everyday():
    sense = ""
    for line in EVERYDAY.read_text("utf-8").splitlines():
        if line.startswith("["):
            sense = line.strip("[]")
        elif line and not line.startswith("#"):
            forms = (t for t in TOKEN.finditer(line) if re.match(sense.split("_")[0], t[0].lower()))
            yield line, next(forms).start(), sense


def examples_in(rows, is_everyday):
    for sentence, start, sense in rows:
        tokens = list(TOKEN.finditer(sentence))
        at = next(n for n, token in enumerate(tokens) if token.end() > start)
        example = Example([token[0] for token in tokens], at, sense, is_everyday)
        if sense in [each.name for each in senses().get(example.word, [])]:
            yield example
        else:
            print(f"left out, since its word is not found: {sentence}")


def softmax(scores):
    odds = np.exp(scores - scores.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def pretrain(examples):
    """The tagger's keys and weights, learned from the words that have one part of speech."""
    rows, tags = [], []
    for example in examples:
        context = Context(example.tokens)
        for at, token in enumerate(example.tokens):
            kind = context.token(at)[1]
            if kind in AS_TAG and token.lower() in word_classes() and token.lower() not in senses():
                rows.append(hashed(context.syntax(at)))
                tags.append(TAGS.index(AS_TAG[kind]))
    keys, features, counts = np.unique(rows, return_inverse=True, return_counts=True)
    features, truth = features.reshape(len(rows), -1), np.eye(len(TAGS), dtype=np.float32)[tags]
    weights = np.zeros((len(keys), len(TAGS)), np.float32)
    squares = np.ones_like(weights)
    order = np.random.default_rng(0).permutation(np.arange(2 * len(rows)) % len(rows))
    for batch in np.array_split(order, len(order) // 256):  # AdaGrad
        error = softmax(weights[features[batch]].sum(1)) - truth[batch]
        seen, places = np.unique(features[batch], return_inverse=True)
        gradient = spread(error, places.reshape(len(batch), -1), len(seen))
        gradient *= counts[seen, None] >= FEWEST
        squares[seen] += gradient**2
        weights[seen] -= 0.1 * gradient / np.sqrt(squares[seen])
    return keys[counts >= FEWEST], weights[counts >= FEWEST]


def spread(error, features, count):
    """For each of so many features, the sum of the errors of the rows that have it."""
    columns = (np.repeat(column, features.shape[1]) for column in error.T)
    return np.stack([np.bincount(features.ravel(), column, count) for column in columns], 1)


def train(examples, tagger_keys, tagger_weights):
    most = max(map(len, senses().values()))
    has_tag = np.zeros((len(examples), most, len(TAGS)))
    truth = np.zeros((len(examples), most))
    syntax, own, slots, pulls = [], [], [], []
    for n, example in enumerate(examples):
        context, choices = Context(example.tokens), senses()[example.word]
        syntax.append(hashed(context.syntax(example.at)))
        for k, sense in enumerate(choices):
            has_tag[n, k] = [tag in sense.tags for tag in TAGS]
            truth[n, k] = sense.name == example.sense
        near = len(context.neighbours(example.at))
        for k, names in enumerate(own_features(context, example.at, example.word, choices[1:]), 1):
            own += hashed(names).tolist()
            slots += [n * most + k] * len(names)
            pulls += [BIAS_PULL] * 3 + [OWN_PULL] * near + [TOPIC_PULL] * (len(names) - near - 3)
    keys, syntax = np.unique(syntax, return_inverse=True)
    syntax, slots = syntax.reshape(len(examples), -1), np.array(slots)
    own_keys, firsts, own = np.unique(own, return_index=True, return_inverse=True)
    all_keys = np.union1d(keys, tagger_keys)
    tagger = np.zeros((len(all_keys), len(TAGS)))
    tagger[all_keys.searchsorted(tagger_keys)] = TRUST * tagger_weights
    start, own_pull = tagger[all_keys.searchsorted(keys)], np.array(pulls)[firsts]
    weight = np.array([[EVERYDAY_WEIGHT if each.is_everyday else 1.0] for each in examples])

    def gradients(shared, own_weights):
        odds = softmax(shared[syntax].sum(1))[:, None] * has_tag
        totals = odds.sum(-1) + 1e-30
        scores = np.bincount(slots, own_weights[own], truth.size).reshape(truth.shape)
        error = (softmax(np.log(totals) + scores) - truth) * weight
        tag_error = (odds * (error / totals)[..., None]).sum(1)
        return (
            spread(tag_error, syntax, len(keys)) + TAGGER_PULL * (shared - start),
            np.bincount(own, error.ravel()[slots], len(own_keys)) + own_pull * own_weights,
        )

    shared, own_weights = descend(gradients, start.copy(), np.zeros(len(own_keys)))
    tagger[all_keys.searchsorted(keys)] = shared
    return Model(stored(all_keys, tagger - tagger.mean(1)[:, None]), stored(own_keys, own_weights))


def descend(gradients, *weights):
    """Adam, on all the examples at once."""
    means, squares = ([np.zeros_like(each) for each in weights] for _ in range(2))
    for step in range(1, STEPS + 1):
        for each, mean, square, gradient in zip(
            weights, means, squares, gradients(*weights), strict=True
        ):
            mean += 0.2 * (gradient - mean)
            square += 0.1 * (gradient**2 - square)
            each -= RATE * (1 - step / (STEPS + 1)) * mean / (np.sqrt(square) + 0.02)
    return weights


def stored(keys, weights):
    """In whole units, without the features that hardly count."""
    units = np.rint(weights / UNIT).clip(-127, 127).astype(np.int8)
    kept = np.abs(units).reshape(len(keys), -1).max(1) > 1
    return Table(keys[kept].astype(np.uint32), units[kept])


def cross_validate(examples, tagger, folds):
    places = np.random.default_rng(0).permutation(len(examples)) % folds
    right = {False: [], True: []}
    for fold in range(folds):
        model = train([e for e, at in zip(examples, places, strict=True) if at != fold], *tagger)
        for each in (e for e, at in zip(examples, places, strict=True) if at == fold):
            chosen = model.choose(Context(each.tokens), each.at, each.word).name
            right[each.is_everyday].append(chosen == each.sense)
            if chosen != each.sense:
                print(f"{each.sense} taken for {chosen}: {' '.join(each.tokens)}")
    print(f"Wikipedia: {np.mean(right[False]):.2%} of {len(right[False]):,}")
    print(f"Everyday: {np.mean(right[True]):.2%} of {len(right[True]):,}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("train", type=Path, help="the folder of the train split")
    parser.add_argument("--folds", type=int)
    given = parser.parse_args()
    examples = [
        *examples_in(read_wikipedia(given.train), is_everyday=False),
        *examples_in(read_everyday(), is_everyday=True),
    ]
    tagger = pretrain(examples)
    if given.folds:
        cross_validate(examples, tagger, given.folds)
        return
    tables = train(examples, *tagger)._asdict()
    keys = {f"{name}_keys": table.keys for name, table in tables.items()}
    np.savez_compressed(WEIGHTS, **keys, **{name: table.weights for name, table in tables.items()})


if __name__ == "__main__":
    main()
