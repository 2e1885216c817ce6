"""Reads a recording of a voice, in whatever format it came, and judges whether it is usable."""

import contextlib
import ctypes
import io
import itertools
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av
import av.logging
import numpy as np
import soxr
from av.container import InputContainer
from numpy.typing import NDArray

from ...errors import BadInputError, TooLargeError
from .pcm import Samples, limit

MIN_SECONDS, MAX_SECONDS = 1, 30
_PADDING_SECONDS = 0.5  # what an encoder may have added to a clip of just the longest length
_DECODE_SECONDS = 20.0
_MIN_RATE, _MAX_RATE, _MAX_CHANNELS = 4_000, 192_000, 8
# A recording that was stopped abruptly ends in a broken packet.
_BROKEN_PACKETS = 2
# A damaged header can make each sample a packet. Opus, with the shortest real ones, has 400.
_PACKETS_PER_SECOND = 1_000
# Sound is a quarter of a second over -70 dBFS. Speech that peaks at -50 dBFS has that.
_WINDOW_SECONDS, _SOUND_WINDOWS, _SOUND_RMS = 0.025, 10, 10 ** (-70 / 20)
# A clip is judged at this rate, so that hiss above the band of speech does not count as sound.
_SPEECH_RATE = 24_000

_DECODERS = (
    "pcm_u8 pcm_s8 pcm_s16le pcm_s16be pcm_s24le pcm_s24be pcm_s32le pcm_s32be pcm_f32le "
    "pcm_f32be pcm_f64le pcm_f64be pcm_mulaw pcm_alaw adpcm_ms adpcm_ima_wav gsm_ms flac alac "
    "mp3float mp3 mp2 mp2float aac vorbis opus libopus amrnb amrwb wmav1 wmav2"
)
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "flt": "f4", "dbl": "f8"}
_SANDBOX = {
    # Only containers that hold their own audio. Playlists, concat lists, manifests and the like
    # name other files and URLs, which FFmpeg would go and open.
    "format_whitelist": "wav,w64,aiff,caf,au,flac,mp3,aac,ogg,mov,matroska,amr,asf",
    "protocol_whitelist": "none",
    # Probing would otherwise decode cover art and video, at any size that they claim.
    "codec_whitelist": _DECODERS.replace(" ", ","),
    "max_streams": "16",  # each may have tables as large as it claims
}
# Before 19, PyAV must be told to open a file whose tags are not UTF-8. Since then it always does.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)
_FORMATS = "wav, flac, mp3, m4a, ogg or webm"

# FFmpeg allocates what a header claims before reading it, so a few damaged bytes cost gigabytes.
# Its cap is for the whole process and PyAV does not bind it.
_LARGEST_ALLOCATION = 32 << 20
# Elsewhere than on Windows, a module leads to the symbols of the libraries that it uses.
_AVUTIL = next(Path(av.__file__).parents[1].glob("av.libs/avutil*.dll"), av.logging.__file__)
with contextlib.suppress(AttributeError):
    ctypes.CDLL(str(_AVUTIL)).av_max_alloc(ctypes.c_size_t(_LARGEST_ALLOCATION))


class Recording(NamedTuple):
    """A clip as mono, at the rate and the level that it was recorded at."""

    samples: Samples
    sample_rate: int
    rms: float  # in the band of speech


def read_clip(data: bytes, sample_rate: int) -> Samples:
    """The samples of ``read_recording``, at ``sample_rate``."""
    recording = read_recording(data)
    return at_rate(recording.samples, recording.sample_rate, sample_rate)


def at_rate(samples: Samples, own_rate: int, rate: int) -> Samples:
    return samples if own_rate == rate else limit(soxr.resample(samples, own_rate, rate))


def read_recording(data: bytes) -> Recording:
    """Decode a file's bytes. One whose rate changes on the way gets the highest."""
    try:
        file = av.open(io.BytesIO(data), "r", container_options=_SANDBOX, **_ANY_TAGS)
        with file:
            runs = itertools.groupby(_frames(file), _frame_format)
            parts = [(_to_mono(frames), rate) for (_, _, rate), frames in runs]
    except (av.FFmpegError, OSError) as error:
        raise BadInputError(
            f"the clip is not audio that can be read; use a {_FORMATS} file"
        ) from error

    def joined(rate: int) -> Samples:
        return np.concatenate([np.zeros(0, np.float32), *(at_rate(*part, rate) for part in parts)])

    speech = joined(_SPEECH_RATE)
    _check(speech, _SPEECH_RATE)
    highest = max(rate for _, rate in parts)
    return Recording(joined(highest), highest, float(np.sqrt(np.mean(np.square(speech)))))


def _frames(file: InputContainer) -> Iterator[av.AudioFrame]:
    """The first audio track, cut off with an error as soon as it passes a limit."""
    stream = _audio_track(file)
    deadline = time.perf_counter() + _DECODE_SECONDS
    seconds, broken = 0.0, 0
    for count, packet in enumerate(file.demux(stream)):
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            frames, broken = [], broken + 1
        splintered = count > _PACKETS_PER_SECOND * (seconds + 1)
        if broken > _BROKEN_PACKETS or splintered or time.perf_counter() > deadline:
            raise BadInputError(f"the clip is damaged; export it again as {_FORMATS}")
        for frame in frames:
            _check_layout(frame.sample_rate, frame.layout.nb_channels)
            seconds += frame.samples / frame.sample_rate
            if seconds > MAX_SECONDS + _PADDING_SECONDS:
                raise TooLargeError(
                    f"the clip is too long: the limit is {MAX_SECONDS} s; "
                    "cut it at a pause, and its transcript at the same word"
                )
            yield frame


def _audio_track(file: InputContainer) -> av.AudioStream:
    for stream in file.streams.audio:
        if stream.codec_context and stream.codec_context.name in _DECODERS.split():
            return stream
    raise BadInputError(f"the clip has no audio track that can be read; use a {_FORMATS} file")


def _check_layout(rate: int, channels: int) -> None:
    if not (_MIN_RATE <= rate <= _MAX_RATE and 0 < channels <= _MAX_CHANNELS):
        raise BadInputError(
            f"the clip has {channels} channels at {rate} Hz; use up to {_MAX_CHANNELS} "
            f"channels at {_MIN_RATE} to {_MAX_RATE} Hz"
        )


def _frame_format(frame: av.AudioFrame) -> tuple[str, str, int]:
    """This can change within a file, as in two MP3s that were joined."""
    return frame.format.name, frame.layout.name, frame.sample_rate


def _to_mono(frames: Iterable[av.AudioFrame]) -> Samples:
    """Not by PyAV's resampler, whose threads live on until the next full garbage collection."""
    samples = np.concatenate([_by_channel(frame) for frame in frames])
    channels = samples.astype(np.float32, order="C")
    if samples.dtype.kind != "f":
        full_scale = 2.0 ** (8 * samples.itemsize - 1)  # NumPy 1 widens for a large integer
        channels = channels / full_scale - (samples.dtype.kind == "u")
    return _mix_down(limit(channels))


def _by_channel(frame: av.AudioFrame) -> NDArray[Any]:
    """[samples, channels]. PyAV's ``to_ndarray`` can crash on a frame of eight planes."""
    channels = frame.layout.nb_channels
    planes = frame.planes[: channels if frame.format.is_planar else 1]
    kind, count = _SAMPLE_TYPES[frame.format.packed.name], frame.samples * channels // len(planes)
    arrays = [np.frombuffer(memoryview(plane), kind, count) for plane in planes]
    return np.stack(arrays, axis=1).reshape(-1, channels)


def _mix_down(channels: Samples) -> Samples:
    """The mean, unless the channels cancel, as a balanced microphone wired as stereo makes them."""
    mean: Samples = channels.mean(axis=1)
    loudest: Samples = channels[:, channels.var(axis=0).argmax()]
    return np.ascontiguousarray(loudest) if mean.std() < 0.1 * loudest.std() else mean


def _check(samples: Samples, sample_rate: int) -> None:
    if len(samples) < MIN_SECONDS * sample_rate:
        seconds = len(samples) * 100 // sample_rate / 100
        raise BadInputError(
            f"the clip is too short: {seconds:g} s, and it must be at least {MIN_SECONDS} s; "
            "5 to 15 s of speech works best"
        )
    size = round(_WINDOW_SECONDS * sample_rate)
    windows = samples[: len(samples) // size * size].reshape(-1, size)
    if np.count_nonzero(windows.std(axis=1) > _SOUND_RMS) < _SOUND_WINDOWS:
        raise BadInputError("the clip is silent; check the microphone and record it again")
