"""Real speech into files, measured by libloudness."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
import soundfile
import soxr
from loudness import integrated_loudness

from legato.codecs.audio.formats import AudioFormat
from legato.stream_server.client import Audio, BlockingClient, Done
from legato.stream_server.recording.recorder import Recorder

RATE = 22_050


@pytest.fixture(scope="module")
def speech(piper_url):
    with BlockingClient(piper_url, seed=1, encoding="pcm_f32le") as client:
        return client.array('The ship sails at six.<break time="2s"/>Please bring your tickets.')


def record(samples, path, **settings):
    async def events():
        for part in np.array_split(samples, 7):
            yield Audio(part.tobytes(), len(part))
        yield Done(len(samples), False, {})

    with Recorder(path, **settings) as recorder:
        asyncio.run(recorder.record(events(), AudioFormat(RATE, "pcm_f32le")))
    return path


def measure(path):
    """Integrated loudness and true peak."""
    with av.open(str(path)) as file:
        rate = file.streams.audio[0].rate
    samples = decoded(path)
    peak = np.abs(soxr.resample(samples, rate, 8 * rate)).max()
    return integrated_loudness(samples, rate), 20 * np.log10(peak)


def decoded(path):
    with av.open(str(path)) as file:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
    return samples / np.float32(2**15) if samples.dtype == np.int16 else samples


@pytest.mark.parametrize(
    ("name", "rate", "target"),
    [
        ("a.wav", None, -14),
        ("a.wav", 8000, -18),
        ("a.flac", 48_000, -16),
        ("a.m4a", None, -16),
        ("a.mp3", None, -19),
        ("a.opus", None, -23),
    ],
)
def test_a_file_measures_the_loudness_asked_for(speech, tmp_path, name, rate, target):
    loudness, peak = measure(record(speech, tmp_path / name, sample_rate=rate, loudness=target))
    assert loudness == pytest.approx(target, abs=0.3)
    assert peak <= (0 if name == "a.mp3" else -1)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(("target", "likeness"), [(-30, 1 - 1e-6), (-16, 0.98)])
def test_loudness_moves_nothing_and_limits_only_if_it_must(speech, tmp_path, target, likeness):
    samples, _ = soundfile.read(record(speech, tmp_path / "a.wav", loudness=target))
    assert np.corrcoef(samples, speech)[0, 1] > likeness


def test_a_loudness_out_of_reach_is_warned_of(speech, tmp_path, caplog):
    assert measure(record(speech, tmp_path / "a.wav", loudness=-5))[1] <= -1
    assert "under the loudness asked for" in caplog.text
    assert not soundfile.read(record(speech * 0, tmp_path / "a.wav", loudness=-16))[0].any()
    assert "silent" in caplog.text


@pytest.mark.parametrize("count", [100, 5000])
def test_audio_shorter_than_the_meters_block_is_levelled_too(tmp_path, count):
    tone = np.sin(np.arange(count, dtype=np.float32) * 2 * np.pi * 997 / RATE) / 100
    samples, _ = soundfile.read(record(tone, tmp_path / "a.wav", loudness=-23))
    # The standard's own calibration: this tone at full scale reads -3.01 LUFS.
    assert 20 * np.log10(samples.max()) == pytest.approx(-20, abs=0.3)


def test_an_m4a_file_has_its_index_first_and_no_delay(speech, tmp_path):
    path = record(speech, tmp_path / "my: book.m4b")
    data = path.read_bytes()
    assert data[4:12] == b"ftypM4A " and data.index(b"moov") < data.index(b"mdat")
    with av.open(str(path)) as file:
        assert file.duration / av.time_base == pytest.approx(len(speech) / RATE, abs=0.002)
    assert np.corrcoef(decoded(path)[: len(speech)], speech)[0, 1] > 0.99


def test_m4a_can_go_through_a_pipe(speech, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        data = pool.submit(pipe.read_bytes)
        record(speech, pipe, file_format="m4a")
    (tmp_path / "a.m4a").write_bytes(data.result())
    assert np.corrcoef(decoded(tmp_path / "a.m4a")[: len(speech)], speech)[0, 1] > 0.99
