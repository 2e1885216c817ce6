"""Damaged clips, in every container that the reader accepts."""

import functools
import io

import numpy as np
import soundfile
from fuzzing import modestly, mutate
from recordings import hum, saved

from legato.codecs.audio.clips import read_clip
from legato.errors import BadInputError

_RATE = 24_000
_BY_FFMPEG = {
    "wav": "pcm_s16le pcm_s24le pcm_f32le pcm_alaw adpcm_ms adpcm_ima_wav",
    "w64": "pcm_u8",
    "aiff": "pcm_s16be",
    "caf": "pcm_s16le alac",
    "au": "pcm_mulaw",
    "flac": "flac",
    "mp3": "libmp3lame",
    "adts": "aac",
    "ogg": "libopus flac",
    "ipod": "aac alac",
    "mov": "pcm_s16le",
    "mp4": "libopus",
    "webm": "libopus",
    "matroska": "flac aac pcm_f64le",
    "asf": "wmav1 wmav2",
}


@functools.cache
def valid_clips():
    clips = [
        saved(hum(1.3, rate), rate, container, codec, channels, bit_rate=32_000)
        for container, codecs in _BY_FFMPEG.items()
        for codec in codecs.split()
        for rate, channels in [(8_000, 1), (16_000, 2)]
    ]
    clips.append(saved(hum(1.3, 8_000), 8_000, "mp4", "aac", movflags="frag_keyframe+empty_moov"))
    clips.append(saved(hum(1.3, 8_000), 8_000, "webm", "libopus", live="1"))
    for container, subtype in [("OGG", "VORBIS"), ("WAV", "GSM610"), ("RF64", "PCM_16")]:
        soundfile.write(file := io.BytesIO(), hum(1.3, 8_000), 8_000, subtype, format=container)
        clips.append(file.getvalue())
    # AMR has no encoder here, but any bits after a frame's first byte are a valid frame.
    noise = np.random.default_rng(0).bytes
    clips.append(b"#!AMR\n" + b"".join(b"\x3c" + noise(31) for _ in range(65)))
    clips.append(b"#!AMR-WB\n" + b"".join(b"\x14" + noise(32) for _ in range(65)))
    return clips


def damaged_clip(chance):
    data = chance.choice(valid_clips())
    if chance.random() < 0.1:
        data += chance.choice(valid_clips())
    return mutate(data, chance)


def attempt(chance, _folder):
    data = damaged_clip(chance)
    with modestly():
        try:
            samples = read_clip(data, _RATE)
        except BadInputError as error:
            samples = error
    if isinstance(samples, BadInputError):
        return "refused"
    assert samples.dtype == np.float32 and np.abs(samples).max() <= 1
    assert _RATE <= len(samples) <= 31 * _RATE
    return "read"
