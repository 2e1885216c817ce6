import io
import itertools
import wave

import av
import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from legato.codecs.audio import pcm
from legato.codecs.audio.formats import AudioFormat
from legato.codecs.audio.writer import AudioWriter
from legato.errors import BadOptionError

SOURCE_RATE = 22_050
RATES = [8_000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000]
COMPRESSED = ["flac", "mp3", "opus", "aac"]


def sweep(seconds, rate=SOURCE_RATE):
    """A rising tone, which lines up with a copy of itself in one place only."""
    t = np.arange(round(seconds * rate)) / rate
    return (0.5 * np.sin(2 * np.pi * (200 + 1000 * t) * t)).astype(np.float32)


def write_all(samples, audio_format, sizes=(1 << 30,), source_rate=SOURCE_RATE):
    writer, chunks, at = AudioWriter(source_rate, audio_format), [], 0
    for size in itertools.cycle(sizes):
        if at >= len(samples):
            break
        chunks.append(writer.write(samples[at : at + size]))
        at += size
    chunks.append(writer.finish())
    return b"".join(chunk.data for chunk in chunks), sum(chunk.samples for chunk in chunks)


def decode(data, rate):
    with av.open(io.BytesIO(data)) as file:
        to_float = av.AudioResampler("flt", "mono", rate)
        frames = [out for f in [*file.decode(audio=0), None] for out in to_float.resample(f)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def decibels_from(expected, heard):
    """Signal to error, after the silence that an encoder puts in front."""
    middle = len(expected) // 2
    lag = np.correlate(heard[middle : middle + 4000], expected[middle : middle + 2000]).argmax()
    heard = heard[lag : lag + len(expected)]
    assert len(heard) == len(expected), "the end is missing"
    return 10 * np.log10(np.sum(expected**2) / (np.sum((heard - expected) ** 2) + 1e-20))


@settings(max_examples=40)
@given(
    st.sampled_from([22_050, 24_000]),
    st.sampled_from(RATES) | st.integers(8_000, 48_000),
    st.lists(st.integers(0, 3000), min_size=1).filter(lambda sizes: sum(sizes) > 10 * len(sizes)),
)
def test_resampled_bytes_do_not_depend_on_chunking(source_rate, rate, sizes):
    samples, audio_format = sweep(0.3337, source_rate), AudioFormat(rate, "pcm_f32le")
    data, count = write_all(samples, audio_format, sizes, source_rate)
    assert (data, count) == write_all(samples, audio_format, source_rate=source_rate)
    assert count == len(data) / 4 == int(len(samples) * rate / source_rate + 0.5)
    whole = soxr.resample(samples, source_rate, rate)
    np.testing.assert_allclose(np.frombuffer(data, "<f4"), whole, atol=2e-6)


@pytest.mark.parametrize("source_rate", [22_050, 24_000])
@pytest.mark.parametrize("rate", RATES)
def test_the_resampler_holds_back_less_than_a_first_chunk(source_rate, rate):
    writer, given_out = AudioWriter(source_rate, AudioFormat(rate)), 0
    for step in range(1, 300):
        given_out += writer.write(np.zeros(25, np.float32)).samples
        held = step * 25 / source_rate - given_out / rate
        assert held < (0.040 if rate < 16_000 else 0.020)


def test_the_native_rate_is_untouched_and_immediate():
    samples = sweep(0.01)
    writer = AudioWriter(SOURCE_RATE, AudioFormat(SOURCE_RATE, "pcm_f32le"))
    assert writer.write(samples) == (samples.tobytes(), len(samples))
    assert writer.flush() == writer.finish() == (b"", 0)


def test_flushes_give_every_sample_and_do_not_drift():
    writer, total = AudioWriter(SOURCE_RATE, AudioFormat(8_000)), 0
    for turn in range(1, 200):
        total += writer.write(sweep(1001 / SOURCE_RATE)).samples + writer.flush().samples
        assert total == round(turn * 1001 * 8_000 / SOURCE_RATE)


@pytest.mark.parametrize("rate", [SOURCE_RATE, 8_000, 48_000])
@pytest.mark.parametrize(("encoding", "dtype"), [("pcm_s16le", "<i2"), ("pcm_f32le", "<f4")])
def test_wild_samples_clip_and_never_wrap(rate, encoding, dtype):
    wild = np.repeat(np.float32([3.0, -1e30, np.inf, np.nan, -np.inf, 0.25]), SOURCE_RATE // 10)
    data, _ = write_all(wild, AudioFormat(rate, encoding))
    heard = np.frombuffer(data, dtype) / (32767 if dtype == "<i2" else 1)
    assert np.abs(heard).max() <= 1
    middles = heard[rate // 20 :: rate // 10]
    np.testing.assert_allclose(middles, [1, -1, 1, 0, -1, 0.25], atol=1e-3)
    assert np.isnan(wild).any(), "the caller's array was changed"


@pytest.mark.parametrize(("encoding", "subtype"), [("mulaw", "ULAW"), ("alaw", "ALAW")])
def test_g711_matches_libsndfile(encoding, subtype):
    # Implementations differ in how they round a negative sample down to G.711's 14 or 13 bits,
    # so those are compared where there is nothing to round.
    negative = np.arange(-32764, 0, 4) if encoding == "mulaw" else np.arange(-32767, 0, 2)
    linear = np.concatenate([negative, np.arange(32768)]).astype(np.int16)
    file = io.BytesIO()
    soundfile.write(file, linear, 8_000, format="RAW", subtype=subtype)
    assert pcm.encode(linear / np.float32(32767), encoding) == file.getvalue()


@pytest.mark.parametrize("encoding", ["pcm_s16le", "pcm_f32le", "mulaw", "alaw"])
def test_a_streamed_wav_is_a_header_and_the_raw_stream(encoding):
    samples = sweep(0.3)
    data, count = write_all(samples, AudioFormat(16_000, encoding, "wav"), [700])
    assert (data[44:], count) == write_all(samples, AudioFormat(16_000, encoding))
    heard, rate = soundfile.read(io.BytesIO(data), dtype="float32")
    assert (rate, len(heard)) == (16_000, count)
    assert decibels_from(sweep(0.3, rate), heard) > 30
    assert len(decode(data, rate)) == count


@pytest.mark.parametrize("container", ["wav", "flac"])
def test_a_finished_file_can_state_its_length(container):
    writer = AudioWriter(SOURCE_RATE, AudioFormat(16_000, container=container))
    data = writer.write(sweep(0.3)).data + writer.finish().data
    header = writer.sized_header()
    assert len(soundfile.read(io.BytesIO(header + data[len(header) :]))[0]) == 4_800
    if container == "wav":
        with wave.open(io.BytesIO(header)) as file:
            assert file.getnframes() == 4_800


@pytest.mark.parametrize("container", COMPRESSED)
@pytest.mark.parametrize("rate", [*RATES, 12_345])
def test_a_compressed_format_decodes_back_or_is_refused(container, rate):
    no_opus = (11_025, 22_050, 32_000, 44_100)
    if (rate == 12_345 and container != "flac") or (container == "opus" and rate in no_opus):
        with pytest.raises(BadOptionError, match=rf"sample_rate: {container}.*use one of 8000"):
            AudioFormat(rate, container=container)
        return
    audio_format = AudioFormat(rate, container=container)
    data, count = write_all(sweep(0.6), audio_format, [900, 13, 2500])
    assert (data, count) == write_all(sweep(0.6), audio_format)
    assert count == round(0.6 * rate)
    assert decibels_from(sweep(0.6, rate), decode(data, rate)) > 15


def test_flac_is_lossless():
    data, _ = write_all(sweep(0.3), AudioFormat(24_000, container="flac"))
    raw, _ = write_all(sweep(0.3), AudioFormat(24_000))
    np.testing.assert_array_equal(decode(data, 24_000) * 32768, np.frombuffer(raw, "<i2"))


@pytest.mark.parametrize("container", COMPRESSED)
@pytest.mark.parametrize("rate", [8_000, 24_000, 48_000])
def test_a_flush_gets_the_whole_turn_out_and_the_stream_goes_on(container, rate):
    writer = AudioWriter(SOURCE_RATE, AudioFormat(rate, container=container))
    turn = [writer.write(sweep(0.62)), writer.flush()]
    data, count = b"".join(chunk.data for chunk in turn), sum(chunk.samples for chunk in turn)
    assert decibels_from(sweep(0.62, rate), decode(data, rate)) > 15
    assert writer.flush() == (b"", 0)
    data += writer.write(sweep(0.62)).data + writer.finish().data
    assert decibels_from(sweep(0.62, rate), decode(data, rate)[count:]) > 15


@pytest.mark.parametrize(
    ("container", "seconds"), [("flac", 0.025), ("opus", 0.04), ("mp3", 0.05), ("aac", 0.09)]
)
def test_sound_leaves_with_the_first_frames(container, seconds):
    chunk = AudioWriter(24_000, AudioFormat(24_000, container=container)).write(
        sweep(seconds, 24_000)
    )
    assert len(chunk.data) > 150  # more than any header


@pytest.mark.parametrize(("rate", "bit_rate"), [(22_050, 32_000), (44_100, 128_000)])
def test_mp3_has_the_bit_rate_asked_for(rate, bit_rate):
    data, _ = write_all(sweep(0.5), AudioFormat(rate, container="mp3", bit_rate=bit_rate))
    with av.open(io.BytesIO(data)) as file:
        assert file.streams.audio[0].codec_context.bit_rate == bit_rate


@pytest.mark.parametrize("container", ["mp3", "opus", "aac"])
@pytest.mark.parametrize("rate", [8_000, 48_000])
@pytest.mark.parametrize("bit_rate", [6_000, 512_000])
def test_any_bit_rate_that_is_accepted_works(container, rate, bit_rate):
    data, _ = write_all(sweep(0.3), AudioFormat(rate, container=container, bit_rate=bit_rate))
    assert len(decode(data, rate)) >= 0.3 * rate


@pytest.mark.parametrize("container", ["wav", "flac", "opus", "mp3", "aac"])
@pytest.mark.parametrize("rate", [8_000, 48_000])
def test_a_file_with_no_audio_holds_brief_silence(container, rate):
    data, count = write_all(sweep(0), AudioFormat(rate, container=container))
    heard = decode(data, rate)
    assert count == rate // 10 <= len(heard)
    assert np.abs(heard).max() < 1e-3


def test_raw_audio_may_be_empty():
    assert write_all(sweep(0), AudioFormat(24_000)) == (b"", 0)


@pytest.mark.parametrize(
    ("option", "arguments"),
    [
        ("sample_rate", (7_999,)),
        ("sample_rate", (48_001,)),
        ("sample_rate", (float("nan"),)),
        ("encoding", (8_000, "pcm_s24le")),
        ("encoding", (8_000, "mulaw", "mp3")),
        ("container", (8_000, "pcm_s16le", "webm")),
        ("bit_rate", (8_000, "pcm_s16le", "mp3", 128)),
    ],
)
def test_a_bad_format_names_its_option(option, arguments):
    with pytest.raises(BadOptionError, match=f"^{option}: "):
        AudioFormat(*arguments)


@pytest.mark.parametrize("volume", [0, 0.3, 1, 1.01, 2, 4])
def test_volume_is_a_plain_factor_until_it_bends_smoothly_into_full_scale(volume):
    ramp = np.linspace(-1, 1, 2001, dtype=np.float32)
    loud = pcm.amplify(ramp, volume)
    plain = (np.abs(ramp * volume) <= 0.7) | (volume <= 1)
    assert np.array_equal(loud[plain], ramp[plain] * np.float32(volume))
    assert np.abs(loud).max() == pytest.approx(min(volume, 1))
    slope = np.diff(loud) * 1000
    assert slope.min() > 0 or not volume  # No two samples are flattened into one.
    assert np.abs(np.diff(slope)).max() < 0.1
    pieces = [pcm.amplify(piece, volume) for piece in np.array_split(ramp, 290)]
    assert np.concatenate(pieces).tobytes() == loud.tobytes()
