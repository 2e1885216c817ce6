"""Cuts raw audio into packets of ``frame_ms`` each, as telephones and WebRTC want it."""

import numpy as np

from ...codecs.audio import pcm
from ...codecs.audio.formats import AudioFormat
from ...codecs.audio.writer import Chunk
from ..events import Audio


class Packetizer:
    """Only the utterance's last packet is padded, so no sample moves and every time still holds."""

    def __init__(self, audio: AudioFormat, milliseconds: int) -> None:
        self._audio = audio
        self._samples = audio.sample_rate * milliseconds // 1000
        self._bytes = self._samples * audio.sample_bytes
        self._held = b""

    def cut(self, data: bytes) -> list[Audio]:
        """The packets that are now whole."""
        data, size = self._held + data, self._bytes
        whole = len(data) - len(data) % size
        self._held = data[whole:]
        return [Audio(data[at : at + size], self._samples) for at in range(0, whole, size)]

    def padding(self) -> Chunk:
        """The silence that would complete the packet under way."""
        missing = -len(self._held) % self._bytes // self._audio.sample_bytes
        return Chunk(pcm.encode(np.zeros(missing, np.float32), self._audio.encoding), missing)
