"""Gives a transcript to a voice that came without one."""

import hashlib
import threading
from dataclasses import replace

from cachetools import TTLCache

from ...errors import BadOptionError, ModelError
from ..whisper import transcribe as whisper
from .file import VoiceFile
from .names import MAX_TRANSCRIPT_CHARS, clean_transcript

_REMEMBERED_CLIPS, _REMEMBERED_SECONDS = 256, 60


class Transcriber:
    """One clip at a time. Callers who wait for one clip, or retry it, share one run of Whisper."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outcomes: TTLCache[bytes, str | ModelError, float] = TTLCache(
            _REMEMBERED_CLIPS, _REMEMBERED_SECONDS
        )

    def complete(self, voice: VoiceFile) -> VoiceFile:
        """The voice itself if it has a transcript."""
        about = voice.description
        if about.transcript:
            return voice
        if not whisper.installed():
            raise _missing(about.name, f", or {whisper.INSTALL} to have it transcribed")
        heard = self._hear(voice)
        if isinstance(heard, ModelError):
            raise _missing(about.name, f". {heard}")
        if len(heard) > MAX_TRANSCRIPT_CHARS or not any(map(str.isalnum, heard)):
            raise _missing(about.name, ", since Whisper could not make out the words")
        about = about.model_copy(update={"transcript": clean_transcript(heard)})
        # Codes made with no transcript may be of only the clip's start.
        return replace(voice, description=about, codes={}, features={})

    def _hear(self, voice: VoiceFile) -> str | ModelError:
        clip = hashlib.sha256(voice.audio.tobytes()).digest()
        with self._lock:
            if (outcome := self._outcomes.get(clip)) is None:
                rate = voice.description.sample_rate
                try:
                    outcome = whisper.transcribe(voice.audio, rate, whisper.FOR_CLIPS)
                except ModelError as error:
                    outcome = ModelError(str(error))  # without the frames, which hold the clip
                self._outcomes[clip] = outcome
            return outcome


def _missing(name: str, rest: str) -> BadOptionError:
    return BadOptionError(
        "transcript",
        f"the voice {name!r} has none, and this model cannot clone without one; "
        f"add the voice with the words spoken in its clip{rest}",
    )
