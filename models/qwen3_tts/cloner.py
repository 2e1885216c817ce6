"""Prepares a clip, once a voice. With a transcript the model goes on from the clip's codes."""

import numpy as np
from numpy.typing import NDArray

from ...codecs.audio.pcm import Samples
from ...errors import BadInputError
from ..base import Cloner
from .clip_codes import ClipEncoder
from .speaker import SAMPLE_RATE, SpeakerEncoder

# Without it, the clip's last sound leaks into the first word.
_SILENCE = SAMPLE_RATE // 2
# Each frame of a clip takes a place in every prompt. Uploads are shorter than this.
_LONGEST_SECONDS = 31
# Room tone, from none up to the loudest that shares no first code with speech, in dBFS.
_SILENT_LEVELS = (-np.inf, *range(-90, -49, 5))


class QwenCloner(Cloner):
    """A voice may get its transcript later, so all is made that either kind of prompt needs."""

    sample_rate = SAMPLE_RATE

    def __init__(self, codes: ClipEncoder, speaker: SpeakerEncoder) -> None:
        self._codes, self._speaker = codes, speaker
        self.recipe = f"qwen3-tts-1-{codes.fingerprint}-{speaker.fingerprint}"

    def encode(self, samples: Samples, transcript: str | None) -> NDArray[np.int64]:
        if len(samples) > _LONGEST_SECONDS * SAMPLE_RATE:
            raise BadInputError("this clip is too long for Qwen3-TTS; use one of 30 s at most")
        return self._codes(np.pad(samples, (0, _SILENCE)))

    def features(self, samples: Samples) -> dict[str, NDArray[np.float32]]:
        """The speaker's vector for a prompt that has the codes, and for one that has none."""
        return {
            "speaker": self._speaker(np.pad(samples, (0, _SILENCE))),
            "speaker_alone": self._speaker(samples),
        }

    def silent_codes(self) -> list[int]:
        """The first codes that the codec gives to frames in which nobody speaks."""
        noise = np.random.default_rng(0).standard_normal(_SILENCE)
        rooms = ((noise * 10 ** (level / 20)).astype(np.float32) for level in _SILENT_LEVELS)
        return sorted({code for room in rooms for code in self._codes(room)[:, 0].tolist()})
