"""What a voice holds for each recipe: how it is made, and how a model is given it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...errors import BadInputError
from ...models.base import Cloner
from ...models.description import Reference
from .file import Features, VoiceFile

# Each fine-tune has a recipe of its own, so a file would grow with every one that is tried.
FEATURE_BYTES = 32 << 20


class Use(NamedTuple):
    """What a model asks of a voice."""

    recipe: str
    needs_transcript: bool


def reference_of(voice: VoiceFile, use: Use) -> Reference | None:
    """``None`` if the voice must first be prepared."""
    about = voice.description
    if use.recipe not in voice.codes or (use.needs_transcript and not about.transcript):
        return None
    codes, features = voice.codes[use.recipe].astype(np.int64), voice.features.get(use.recipe, {})
    return Reference(voice.digest(use.recipe), codes, about.transcript, about.rms, features)


def prepared_for(voice: VoiceFile, cloner: Cloner) -> VoiceFile:
    """The voice itself if it has the cloner's recipe. A ``BadInputError`` is a refusal."""
    from ...codecs.audio.clips import at_rate  # loads FFmpeg

    about, recipe = voice.description, cloner.recipe
    if recipe in voice.codes:
        return voice
    audio = at_rate(voice.audio, about.sample_rate, cloner.sample_rate)
    codes = np.ascontiguousarray(cloner.encode(audio, about.transcript), np.int32)
    made = {name: np.array(a, np.float32, order="C") for name, a in cloner.features(audio).items()}
    # Once stored, these would have every model take the file for damaged.
    if not codes.size or not all(np.isfinite(array).all() for array in made.values()):
        raise BadInputError(f"this model can make nothing of {about.name!r}; use another clip")
    features = {**voice.features, recipe: made} if made else voice.features
    kept = _newest(features)
    every = {**voice.codes, recipe: codes}
    whole = {name: each for name, each in every.items() if name in kept or name not in features}
    return replace(voice, codes=whole, features=kept)


def size_of(features: Features) -> int:
    return sum(array.nbytes for array in features.values())


def _newest(features: Mapping[str, Features]) -> Mapping[str, Features]:
    """Those that fit, and the last in any case. The others can be made again from the audio."""
    kept = dict(features)
    while len(kept) > 1 and sum(map(size_of, kept.values())) > FEATURE_BYTES:
        del kept[next(iter(kept))]
    return kept
