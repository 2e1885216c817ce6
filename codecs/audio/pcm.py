"""Uncompressed samples: linear PCM, G.711 and the WAV header."""

import io
import struct

import numpy as np
from numpy.typing import NDArray

from ..decoder import Samples as Samples
from .formats import AudioFormat, Encoding

_WAV_TAGS = {"pcm_s16le": 1, "pcm_f32le": 3, "alaw": 6, "mulaw": 7}
_G711_SUBTYPES = {"mulaw": "ULAW", "alaw": "ALAW"}
_UNKNOWN_SIZE = 0xFFFF_FFFF  # readers take this to mean "until the stream ends"
_KNEE = 0.7  # about 3 dB below full scale


def limit(samples: Samples) -> Samples:
    """Clip to [-1, 1] and silence NaNs."""
    limited: Samples = samples.clip(-1.0, 1.0)
    limited[np.isnan(limited)] = 0.0
    return limited


def amplify(samples: Samples, volume: float) -> Samples:
    """Scale by ``volume``, bending what would pass the knee so that full scale stays full scale.

    Each sample depends on itself alone, so chunking cannot change it and nothing is held back.
    """
    if volume == 1:
        return samples
    scaled: Samples = limit(samples) * np.float32(volume)
    if volume < 1:
        return scaled
    # The curve leaves the knee at the same slope, and straightens as the volume nears 1.
    bend = np.float32(1 / (1 - _KNEE) - 1 / (volume - _KNEE))
    size = np.abs(scaled)
    over = np.maximum(size - np.float32(_KNEE), 0)
    bent: Samples = np.copysign(size - over + over / (1 + bend * over), scaled)
    return bent


def brief_silence(format: AudioFormat) -> Samples:  # noqa: A002
    """What stands for speech where there is none: 0.1 s, enough frames for any decoder's probe."""
    return np.zeros(format.sample_rate // 10, np.float32)


def to_int16(samples: Samples) -> NDArray[np.int16]:
    """Round samples that are within [-1, 1]."""
    return np.asarray(np.rint(samples * 32767.0), "<i2")


def encode(samples: Samples, encoding: Encoding) -> bytes:
    """Encode samples that are within [-1, 1]."""
    if encoding == "pcm_f32le":
        return samples.astype("<f4", copy=False).tobytes()
    linear = to_int16(samples)
    if encoding == "pcm_s16le":
        return linear.tobytes()
    return bytes(_G711_TABLES[encoding][linear.view("<u2")])


def decode(data: bytes, encoding: Encoding) -> Samples:
    """Samples that ``encode`` turns back into ``data``."""
    if encoding == "pcm_f32le":
        return np.frombuffer(data, "<f4").astype(np.float32)
    if encoding == "pcm_s16le":
        linear = np.frombuffer(data, "<i2")
    else:
        import soundfile

        layout = {"format": "RAW", "subtype": _G711_SUBTYPES[encoding], "channels": 1}
        linear, _ = soundfile.read(io.BytesIO(data), dtype="int16", samplerate=8000, **layout)
    return linear.astype(np.float32) / np.float32(32767)


def wav_header(format: AudioFormat, data_bytes: int | None = None) -> bytes:  # noqa: A002
    """The 44 bytes before the samples. A stream, whose size is not known, gives no size."""
    if data_bytes is None or data_bytes + 36 >= _UNKNOWN_SIZE:
        riff_bytes = data_bytes = _UNKNOWN_SIZE
    else:
        riff_bytes = data_bytes + 36
    tag, rate, width = _WAV_TAGS[format.encoding], format.sample_rate, format.sample_bytes
    return (
        struct.pack("<4sI4s", b"RIFF", riff_bytes, b"WAVE")
        + struct.pack("<4sIHHIIHH", b"fmt ", 16, tag, 1, rate, rate * width, width, 8 * width)
        + struct.pack("<4sI", b"data", data_bytes)
    )


def _mulaw(linear: NDArray[np.int32]) -> NDArray[np.uint8]:
    """ITU-T G.711: 14 bits to a sign, a 3-bit exponent and a 4-bit mantissa, all inverted."""
    magnitude = np.minimum(np.abs(linear >> 2) + 33, 0x1FFF)
    exponent = np.frexp(magnitude)[1] - 6
    code = (exponent << 4) | ((magnitude >> (exponent + 1)) & 0xF)
    return np.asarray(code ^ np.where(linear < 0, 0x7F, 0xFF), np.uint8)


def _alaw(linear: NDArray[np.int32]) -> NDArray[np.uint8]:
    """ITU-T G.711: 13 bits to the same three fields, with every other bit inverted."""
    magnitude = np.where(linear < 0, ~linear, linear) >> 3
    exponent = np.maximum(np.frexp(magnitude)[1] - 5, 0)
    code = (exponent << 4) | ((magnitude >> np.maximum(exponent, 1)) & 0xF)
    return np.asarray(code ^ np.where(linear < 0, 0x55, 0xD5), np.uint8)


_EVERY_INT16 = np.arange(1 << 16, dtype=np.uint16).view(np.int16).astype(np.int32)
_G711_TABLES = {"mulaw": _mulaw(_EVERY_INT16), "alaw": _alaw(_EVERY_INT16)}
