"""The voices that a GPT-SoVITS model has without the store."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...codecs.audio.clips import read_clip
from ...errors import BadInputError, ModelError
from ..base import Cloner
from ..description import Reference, Rehearsal
from .clips import Clip

# It makes each process load its dictionaries, and the network for words that they lack.
_REHEARSED_TEXT = "你好，你的2张票在 Zorblax station。"
_REHEARSED_TRANSCRIPT = "These words take about as long to say as a recording of a voice lasts."
_CLIP_TOKENS, _CLIP_FRAMES, _REHEARSED_TOKENS = 125, 500, 85


def prepare(clip: Clip, cloner: Cloner) -> Reference:
    """A recording in the model's folder."""
    try:
        samples = read_clip(clip.path.read_bytes(), cloner.sample_rate)
        codes, features = cloner.encode(samples, clip.transcript), cloner.features(samples)
    except (OSError, BadInputError) as error:
        raise ModelError(
            f"{clip.path} cannot be a voice ({error}); replace it, or move it to another folder"
        ) from error
    rms = float(np.sqrt(np.square(samples).mean()))
    return Reference(str(clip.path), codes, clip.transcript, rms, features)


def mixed(clips: Sequence[Reference]) -> Reference:
    """The first clip's delivery, in the mean of all their timbres."""
    style = np.mean([clip.features["style"] for clip in clips], axis=0)
    return replace(clips[0], key="+".join(clip.key for clip in clips), features={"style": style})


def rehearsal(style_width: int, bands: int, *, brief: bool) -> Rehearsal:
    """A blank clip of a usual length. ``brief`` is for a DiT whose steps take seconds."""
    features = {
        "style": np.zeros(style_width, np.float32),
        "mel": np.zeros((_CLIP_FRAMES, bands), np.float32),
    }
    codes = np.zeros((_CLIP_TOKENS, 1), np.int64)
    voice = Reference("rehearsal", codes, _REHEARSED_TRANSCRIPT, 0.0, features)
    options = {"max_frames": _REHEARSED_TOKENS} | ({"steps": 1, "guidance": 0} if brief else {})
    return Rehearsal(voice, _REHEARSED_TEXT, options)
