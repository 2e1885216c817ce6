import gc
import io
import random
import socket

import av
import fuzz_clips
import numpy as np
import psutil
import pytest
import soundfile
from fuzzing import modestly
from recordings import PITCH, hum, saved, wav

from legato.codecs.audio import clips
from legato.codecs.audio.clips import read_clip
from legato.errors import BadInputError, TooLargeError

RATE = 24_000
KINDS = [
    ("wav", "pcm_s16le"),
    ("wav", "pcm_s24le"),
    ("wav", "pcm_u8"),
    ("wav", "pcm_f64le"),
    ("wav", "pcm_mulaw"),
    ("aiff", "pcm_s16be"),
    ("flac", "flac"),
    ("mp3", "libmp3lame"),
    ("ipod", "aac"),
    ("ipod", "alac"),
    ("adts", "aac"),
    ("ogg", "libopus"),
    ("webm", "libopus"),
]


def assert_is_the_hum(samples, seconds=2.0, level=0.3):
    assert samples.dtype == np.float32
    assert seconds - 0.01 <= len(samples) / RATE <= seconds + 0.27  # an encoder's padding
    middle = samples[RATE // 2 : 3 * RATE // 2]
    assert np.abs(np.fft.rfft(middle)).argmax() == PITCH
    assert middle.std() * 2**0.5 == pytest.approx(level, rel=0.1)


@pytest.mark.parametrize(("container", "codec"), KINDS)
@pytest.mark.parametrize(("rate", "channels"), [(8_000, 1), (48_000, 2)])
def test_any_usual_file_becomes_mono_at_the_same_pitch_and_level(container, codec, rate, channels):
    assert_is_the_hum(read_clip(saved(hum(rate=rate), rate, container, codec, channels), RATE))


@pytest.mark.parametrize(("container", "codec"), [*KINDS, ("wav", "pcm_f32le")])
def test_samples_are_ffmpegs_own_and_no_thread_is_left_behind(container, codec):
    clip, to_float = saved(hum(rate=48_000), 48_000, container, codec), av.AudioResampler("flt")
    with av.open(io.BytesIO(clip)) as file:
        frames = [each for frame in file.decode(audio=0) for each in to_float.resample(frame)]
    gc.disable()
    try:
        before = {thread.id for thread in psutil.Process().threads()}
        samples = clips.read_recording(clip).samples
        assert {thread.id for thread in psutil.Process().threads()} <= before
    finally:
        gc.enable()
    np.testing.assert_array_equal(samples, np.concatenate([f.to_ndarray()[0] for f in frames]))


@pytest.mark.parametrize("rate", [8_000, 16_000, 22_050, 44_100, 48_000, 96_000])
@pytest.mark.parametrize("channels", [1, 2, 6, 8])
def test_length_is_kept_at_any_rate_and_channel_count(rate, channels):
    samples = read_clip(wav(np.tile(hum(rate=rate)[:, None], channels), rate), RATE)
    assert len(samples) == 2 * RATE
    assert_is_the_hum(samples)


def test_a_clip_at_the_models_rate_is_untouched():
    np.testing.assert_array_equal(read_clip(wav(hum(), subtype="FLOAT"), RATE), hum())


def test_ogg_vorbis():
    file = io.BytesIO()
    soundfile.write(file, hum(rate=44_100), 44_100, format="OGG")
    assert_is_the_hum(read_clip(file.getvalue(), RATE))


def test_a_browsers_recording_has_no_length_and_may_stop_mid_packet():
    data = saved(hum(2.1, 48_000), 48_000, "webm", "libopus", live="1")
    assert_is_the_hum(read_clip(data[:-50], RATE))


def test_a_rate_that_changes_within_the_file():
    parts = [saved(hum(1, rate), rate, "adts", "aac") for rate in (44_100, 32_000)]
    samples = read_clip(b"".join(parts), RATE)
    assert len(samples) / RATE == pytest.approx(2.1, abs=0.1)
    for half in (samples[RATE // 4 :], samples[-3 * RATE // 4 :]):
        assert 2 * np.abs(np.fft.rfft(half[: RATE // 2])).argmax() == PITCH


def test_channels_of_opposite_sign_do_not_cancel():
    assert_is_the_hum(read_clip(wav(np.stack([hum(), -hum()], axis=1)), RATE))


def test_samples_that_are_not_numbers_are_mended():
    samples = hum()
    samples[[5, 6]] = np.nan, np.inf
    assert np.abs(read_clip(wav(samples, 22_050, "FLOAT"), RATE)).max() <= 1


@pytest.mark.parametrize("seconds", [1, 30])
def test_the_limits_themselves_are_allowed(seconds):
    assert len(read_clip(wav(hum(seconds, 8_000), 8_000), RATE)) == seconds * RATE


@pytest.mark.parametrize("seconds", [0, 0.001, 0.999])
def test_a_short_clip_is_refused(seconds):
    with pytest.raises(BadInputError, match=r"too short.*at least 1 s"):
        read_clip(wav(hum(seconds)), RATE)


def test_a_long_clip_is_refused_without_being_decoded_to_its_end(monkeypatch):
    decoded = []
    monkeypatch.setattr(clips, "_check_layout", lambda *_: decoded.append(4096))
    ten_minutes = saved(np.zeros(600 * 8_000, "f"), 8_000, "flac", "flac")
    with pytest.raises(TooLargeError, match="limit is 30 s"):
        read_clip(ten_minutes, RATE)
    assert 0 < len(decoded) < 600  # of some 9,000 frames


def test_decoding_has_a_deadline(monkeypatch):
    monkeypatch.setattr(clips, "_DECODE_SECONDS", -1)
    with pytest.raises(BadInputError, match="damaged"):
        read_clip(wav(hum()), RATE)


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(2 * RATE),
        np.full(2 * RATE, 0.2),
        np.random.default_rng(0).integers(-2, 3, 2 * RATE) / 32768,
        np.eye(1, 2 * RATE, RATE)[0],
    ],
    ids=["zeros", "offset", "dither", "click"],
)
def test_silence_is_refused(samples):
    with pytest.raises(BadInputError, match="silent"):
        read_clip(wav(samples), RATE)


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"hello",
        b"RIFF\0\0\0\0WAVE",
        b"%PDF-1.7" + bytes(999),
        random.Random(0).randbytes(99_999),
    ],
    ids=["empty", "text", "header", "pdf", "noise"],
)
def test_what_is_not_audio_is_refused(data):
    with pytest.raises(BadInputError, match="wav, flac, mp3, m4a, ogg or webm"):
        read_clip(data, RATE)


def test_a_damaged_file_is_read_or_refused_and_nothing_else(tmp_path):
    assert all(len(read_clip(data, RATE)) > RATE for data in fuzz_clips.valid_clips())
    outcomes = {fuzz_clips.attempt(random.Random(seed), tmp_path) for seed in range(100)}
    assert outcomes == {"read", "refused"}


def test_a_tag_that_claims_a_gigabyte_is_not_given_one():
    tags = (
        b"LIST" + (2**30 + 12).to_bytes(4, "little") + b"INFOISFT" + (2**30).to_bytes(4, "little")
    )
    data = wav(hum())
    with modestly(), pytest.raises(BadInputError, match="not audio"):
        read_clip(data[:36] + tags + data[36:], RATE)


def test_a_header_that_makes_each_sample_a_packet_is_refused():
    data = saved(hum(), RATE, "caf", "pcm_s16le")
    with pytest.raises(BadInputError, match="damaged"):
        read_clip(data[:40] + (226).to_bytes(4, "big") + data[44:], RATE)


def test_the_shortest_real_packets_are_read():
    data = saved(hum(5, 48_000), 48_000, "ogg", "libopus", codec_options={"frame_duration": "2.5"})
    assert len(read_clip(data, RATE)) == 5 * RATE


def test_a_clip_cannot_name_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private.wav").write_bytes(wav(hum()))
    listing = b"ffconcat version 1.0\nfile private.wav\n"
    with av.open(io.BytesIO(listing)) as unguarded:
        assert next(unguarded.decode(audio=0)).samples
    with pytest.raises(BadInputError, match="not audio"):
        read_clip(listing, RATE)


@pytest.mark.parametrize(
    "template",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile '{}'\n",
    ],
    ids=["playlist", "concat"],
)
def test_a_clip_cannot_name_a_url(template):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/private.mp3"
        with pytest.raises(BadInputError, match="not audio"):
            read_clip(template.format(url).encode(), RATE)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_tags_that_are_not_utf8_do_no_harm():
    plain = wav(hum())
    title = "Café\0\0".encode("cp1252")
    tags = b"INFOINAM" + len(title).to_bytes(4, "little") + title
    body = plain[8:36] + b"LIST" + len(tags).to_bytes(4, "little") + tags + plain[36:]
    tagged = b"RIFF" + len(body).to_bytes(4, "little") + body
    assert np.array_equal(read_clip(tagged, 24_000), read_clip(plain, 24_000))
