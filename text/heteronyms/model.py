"""Chooses a heteronym's sense. ``scripts/heteronyms`` trains the weights.

A linear tagger, which all words share, scores each part of speech from the context. A sense scores
what its parts of speech do together, plus weights of its own for its neighbours and the topic.
"""

import functools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .features import TOKEN, Context
from .senses import TAGS, Sense, senses

WEIGHTS = Path(__file__).with_name("weights.npz")
# Weights are stored as whole numbers of this.
UNIT = 1 / 24


class Table(NamedTuple):
    keys: NDArray[np.uint32]  # sorted hashes of features
    weights: NDArray[np.int8]

    def total(self, features: Iterable[str]) -> NDArray[np.float64]:
        wanted = hashed(features)
        rows = self.keys.searchsorted(wanted) % len(self.keys)
        total: NDArray[np.float64] = self.weights[rows[self.keys[rows] == wanted]].sum(0) * UNIT
        return total


class Model(NamedTuple):
    tagger: Table
    own: Table

    def choose(self, context: Context, at: int, word: str) -> Sense:
        odds = dict(zip(TAGS, np.exp(self.tagger.total(context.syntax(at))), strict=True))
        first, *others = senses()[word]
        scores = [0.0, *map(self.own.total, own_features(context, at, word, others))]
        ranked = zip((first, *others), np.exp(scores), strict=True)
        return max(ranked, key=lambda each: each[1] * sum(odds[tag] for tag in each[0].tags))[0]


def hashed(features: Iterable[str]) -> NDArray[np.uint32]:
    encoded = (feature.encode(errors="replace") for feature in features)
    return np.fromiter(map(zlib.crc32, encoded), np.uint32)


def own_features(context: Context, at: int, word: str, rivals: Sequence[Sense]) -> list[list[str]]:
    """For each rival to a word's first sense. A form with an -s shares its stem's topics."""
    near = [f"{word} {feature}" for feature in ("", *context.neighbours(at))]
    features = ["", *near, *context.topics(at)]
    return [["rival", *(f"{sense.name} {each}" for each in features)] for sense in rivals]


@functools.cache
def load_model() -> Model:
    with np.load(WEIGHTS) as stored:
        return Model(*(Table(stored[f"{name}_keys"], stored[name]) for name in Model._fields))


def find_heteronyms(text: str) -> Iterator[tuple[int, int, Sense]]:
    """The start, end and sense of each one in a sentence, from left to right."""
    # Loaded for any text, so that a server's rehearsal spares its first caller the wait.
    model, known = load_model(), senses()
    tokens = TOKEN.findall(text)
    if known.keys().isdisjoint(map(str.lower, tokens)):
        return
    context = Context(tokens)
    for at, token in enumerate(TOKEN.finditer(text)):
        if (word := token[0].lower()) in known:
            yield token.start(), token.end(), model.choose(context, at, word)


def part_of_speech(text: str, start: int) -> str:
    """The likeliest of ``TAGS`` for the word that starts there, from its context alone."""
    context, at = Context(TOKEN.findall(text)), len(TOKEN.findall(text[:start]))
    return TAGS[load_model().tagger.total(context.syntax(at)).argmax()]
