"""Chooses a heteronym's sense. ``scripts/heteronyms`` trains the weights.

A linear tagger, which all words share, scores each part of speech from the context. A sense scores
what its parts of speech do together, plus weights of its own for its neighbours and the topic.
"""

import functools
import math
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
# The log of the odds that a word has its usual part of speech, before its context is seen.
_USUAL = 1.0


class Table(NamedTuple):
    keys: NDArray[np.uint32]  # sorted hashes of features
    weights: NDArray[np.int8]

    def total(self, features: Iterable[str]) -> NDArray[np.float64]:
        wanted = hashed(features)
        rows = self.keys.searchsorted(wanted)
        is_known = self.keys.take(rows, mode="clip") == wanted
        total: NDArray[np.float64] = (is_known * UNIT) @ self.weights.take(rows, 0, mode="clip")
        return total


class Model(NamedTuple):
    tagger: Table
    own: Table

    def choose(self, context: Context, at: int, word: str) -> Sense:
        odds = np.exp(self.tagger.total(context.syntax(at))).tolist()
        choices = senses()[word]
        rivals = own_features(context, at, word, choices[1:])
        own = [0.0, *(float(self.own.total(features)) for features in rivals)]
        scores = [
            math.exp(score) * sum(odds[TAGS.index(tag)] for tag in sense.tags)
            for sense, score in zip(choices, own, strict=True)
        ]
        return choices[scores.index(max(scores))]


def hashed(features: Iterable[str]) -> NDArray[np.uint32]:
    return np.array([zlib.crc32(each.encode("utf-8", "replace")) for each in features], np.uint32)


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
    """The likeliest of ``TAGS`` for the word that starts there, which may be any word."""
    context, at = Context(TOKEN.findall(text)), len(TOKEN.findall(text[:start]))
    usual = [tag == context.token(at)[1].partition("/")[0] for tag in TAGS]
    scores = load_model().tagger.total(context.syntax(at)) + _USUAL * np.array(usual)
    return TAGS[int(scores.argmax())]
