"""Kokoro's voices: their names, their files and their blends."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...errors import BadOptionError, ModelError, did_you_mean
from ..description import Voice

# By a voice's first letter.
LANGUAGES = {
    "a": "en-US",
    "b": "en-GB",
    "e": "es",
    "f": "fr-FR",
    "h": "hi",
    "i": "it",
    "p": "pt-BR",
}
_UNSPOKEN = {"j": "Japanese", "z": "Mandarin"}
_PUBLISHED = {
    "af": "heart alloy aoede bella jessica kore nicole nova river sarah sky",
    "am": "adam echo eric fenrir liam michael onyx puck santa",
    "bf": "emma alice isabella lily",
    "bm": "daniel fable george lewis",
    "ef": "dora",
    "em": "alex santa",
    "ff": "siwis",
    "hf": "alpha beta",
    "hm": "omega psi",
    "if": "sara",
    "im": "nicola",
    "pf": "dora",
    "pm": "alex santa",
}
# Those on the hub that Legato speaks in.
PUBLISHED = tuple(f"{kind}_{name}" for kind, names in _PUBLISHED.items() for name in names.split())
# A file has a style for each count of phonemes.
MOST_PHONEMES = 510

_NAME = re.compile(rf"\b[{''.join(LANGUAGES | _UNSPOKEN)}][fm]_[a-z0-9_]+", re.ASCII)
# A URL's query turns a plus into a space.
_TERM = re.compile(r"\s*(?P<sign>[-+,]?)\s*(?P<name>\w+)\s*(?:\((?P<weight>[^()]*)\))?\s*")
_MOST_WEIGHT = 1e6
# The published styles stay below 2.
_MOST_STYLE = 100


@dataclass(frozen=True, slots=True)
class Blend(Voice):
    """A weighted sum of voices, which speaks the language of the first."""

    weights: tuple[tuple[int, float], ...] = ()  # by ``Voice.speaker``


def language_of(voice: str) -> str:
    return LANGUAGES[voice[0]]


def list_voices(names: Iterable[str]) -> list[Voice]:
    """The default comes first, and so does each language's best."""
    places = {name: place for place, name in enumerate(PUBLISHED)}
    ordered = sorted(names, key=lambda name: (places.get(name, len(places)), name))
    return [Voice(name, name, language_of(name), row) for row, name in enumerate(ordered)]


def read_styles(path: Path, width: int) -> NDArray[np.float32]:
    """[phonemes - 1, width]"""
    try:
        size = path.stat().st_size
        values = np.fromfile(path, "<f4", MOST_PHONEMES * width)
    except OSError as error:
        raise ModelError(f"cannot read the voice {path}: {error.strerror}") from error
    if size % (4 * width) or len(values) < MOST_PHONEMES * width:
        problem = f"has {size} bytes, not {4 * MOST_PHONEMES * width}"
    elif not (np.abs(values) < _MOST_STYLE).all() or not values.reshape(-1, width).any(1).all():
        problem = "holds numbers that no voice has"
    else:
        return values.astype(np.float32).reshape(MOST_PHONEMES, width)
    raise ModelError(f"the voice {path} is damaged, since it {problem}: download it again")


def compose(voices: Sequence[Voice], given: str) -> Voice | None:
    """The blend that ``given`` spells, or ``None`` if it does not look like one of Kokoro's."""
    names = _NAME.findall(given)
    for name in names:
        if language := _UNSPOKEN.get(name[0]):
            raise BadOptionError(
                "voice",
                f"{name} speaks {language}, which Legato cannot read for Kokoro: choose an "
                "English, Spanish, French, Hindi, Italian or Portuguese voice",
            )
    known = {voice.id: voice for voice in voices}
    if names == [given] or not names or not (known.keys() & names or re.search("[+(,]", given)):
        return None
    terms, at = [], 0
    while at < len(given):
        if not (term := _TERM.match(given, at)) or (term["sign"] and not at):
            raise _bad_blend(given, f"cannot be read from {given[at:]!r:.40} on")
        if (name := term["name"]) not in known:
            raise _bad_blend(given, f"names no voice with {name!r:.40}{did_you_mean(name, known)}")
        terms.append((known[name], _weight(given, term["weight"]) * (-1) ** (term["sign"] == "-")))
        at = term.end()
    if sum(weight for _, weight in terms) <= 0:
        raise _bad_blend(given, "must add more than it subtracts")
    # As in Kokoro-FastAPI, subtracted weights count towards the total too.
    total = sum(abs(weight) for _, weight in terms)
    weights = tuple((voice.speaker, weight / total) for voice, weight in terms)
    return Blend(given, given, terms[0][0].language, weights=weights)


def _weight(blend: str, written: str | None) -> float:
    try:
        if 0 <= (weight := float("1" if written is None else written)) <= _MOST_WEIGHT:
            return weight
    except ValueError:
        pass
    raise _bad_blend(blend, f"has the weight {written!r:.20}, not a number from 0 to a million")


def _bad_blend(given: str, problem: str) -> BadOptionError:
    return BadOptionError(
        "voice", f"the blend {given!r:.80} {problem}; write one as af_bella(2)+af_sky(1)"
    )
