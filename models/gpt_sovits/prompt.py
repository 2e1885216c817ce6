"""What the text side hands to the networks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..description import Reference, Voice
from ..hints import ClipHints

# Of a segment, and of a transcript. A character has one at least, so a run fits BERT's 512 places.
MOST_PHONES = 400
# The store's longest clip, of 30 s, with room for the silence that is put after it.
MOST_CLIP_TOKENS = 800


@dataclass(frozen=True, slots=True)
class ClipVoice(Voice):
    """A voice that is a clip in the model's folder."""

    transcript: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class AdaptedVoice(ClipVoice):
    """A voice with what one request says of it."""

    # Its own comes first, and the others lend their timbre.
    clips: tuple[Voice | Reference, ...]
    clip_language: str | None


def transcript_of(voice: Voice | Reference) -> str | None:
    return voice.transcript if isinstance(voice, Reference | ClipVoice) else None


def adapt(hints: ClipHints, clips: Sequence[Voice | Reference]) -> AdaptedVoice:
    own = transcript_of(clips[0])
    name = "+".join(clip.id if isinstance(clip, Voice) else clip.key for clip in clips)
    transcript = (own or hints.transcript) if hints.is_fallback else (hints.transcript or own)
    return AdaptedVoice(
        name, name, transcript=transcript, clips=tuple(clips), clip_language=hints.language
    )


@dataclass(frozen=True, slots=True, eq=False)
class Mandarin:
    """A run of Mandarin, whose phones get BERT's features."""

    first_phone: int
    # One token a character, between the two special ones.
    tokens: NDArray[np.int64]
    # How many phones each character became.
    repeats: NDArray[np.int64]


@dataclass(frozen=True, slots=True, eq=False)
class Phrase:
    phones: NDArray[np.int64]
    mandarin: tuple[Mandarin, ...] = ()

    @property
    def key(self) -> bytes:
        """Equal for equal phrases alone. Two characters may sound the same."""
        return b"|".join([self.phones.tobytes(), *(run.tokens.tobytes() for run in self.mandarin)])


@dataclass(frozen=True, slots=True, eq=False)
class SovitsPrompt:
    number: int  # its place in the utterance, which with the seed chooses its noise
    segment: Phrase
    transcript: Phrase | None
