"""Speech in process, against a real server and in programs of its own."""

import asyncio
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile
import tone
import torch
from peers import wait_for
from serving import running
from tone import ToneModel, tone_service

from legato import AsyncSynthesizer, Synthesizer, errors
from legato.session.service import Service
from legato.stream_server.client import Audio, BlockingClient, ConnectionFailedError, Done
from legato.stream_server.library import lending

TEXT = 'One two. Three <mark name="here"/>four [laughter].'


@pytest.fixture(scope="module")
def url():
    with tone_service(max_streams=16) as service, running(service) as url:
        yield url


@pytest.fixture(scope="module", autouse=True)
def loaded():
    """Each service that has been loaded, weakly. The first stays open, which saves time."""
    services = []

    def load(config):
        services.append(weakref.ref(service := Service([ToneModel()], config)))
        return service

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Service, "load", load)
        patch.setattr(lending, "end_workers", lambda: None)  # Other tests' services use them.
        with Synthesizer():
            yield services


def without_timings(events):
    return [event.samples if isinstance(event, Done) else event for event in events]


@pytest.mark.parametrize(
    "options",
    [{}, {"sample_rate": 8000, "encoding": "mulaw", "voice": "tone-2", "speed": np.float32(2)}],
)
def test_it_gives_the_servers_events_and_bytes(url, options):
    options = {"seed": 1, "frame_ms": 20, **options}
    with BlockingClient(url, **options) as remote, Synthesizer(**options) as local:
        for _ in range(2):
            assert local.ready == remote.ready
            assert without_timings(local.speak(iter(TEXT))) == without_timings(remote.speak(TEXT))
            for each in (local, remote):
                each.configure(voice="tone", level=0.1)


@pytest.mark.parametrize(
    ("encoding", "subtype"),
    [("pcm_s16le", "PCM_16"), ("pcm_f32le", "FLOAT"), ("mulaw", "ULAW"), ("alaw", "ALAW")],
)
def test_an_array_and_a_file_hold_the_streams_samples(url, tmp_path, encoding, subtype):
    with BlockingClient(url, seed=1, encoding=encoding) as client:
        data, samples = client.synthesize(TEXT), client.array(TEXT)
    with Synthesizer(seed=1, encoding=encoding) as synthesizer:
        assert np.array_equal(synthesizer.array(TEXT), samples)
        assert synthesizer.array("").shape == (0,)
        assert synthesizer.save(TEXT, tmp_path / "a.wav").samples == len(samples)
    assert (tmp_path / "a.wav").read_bytes()[44:] == data
    assert soundfile.info(tmp_path / "a.wav").subtype == subtype
    assert samples.dtype == np.float32 and samples.flags.writeable
    np.testing.assert_allclose(samples, soundfile.read(tmp_path / "a.wav")[0], atol=2**-15)


def test_errors_are_the_servers_and_it_goes_on(tmp_path):
    with pytest.raises(errors.BadOptionError, match="devise"):
        Synthesizer(devise="cpu")
    with Synthesizer(seed=1) as synthesizer:
        expected = synthesizer.synthesize(TEXT)
        with pytest.raises(errors.UnknownVoiceError, match="did you mean tone-2"):
            synthesizer.configure(voice="tone2")
        with pytest.raises(errors.GenerationError):
            synthesizer.save("Fine. Now explode.", tmp_path / "a.wav", subtitles=tmp_path / "a.srt")
        with pytest.raises(errors.BadInputError, match=r"\.m4a"):
            synthesizer.save(TEXT, tmp_path / "a.txt")
        assert synthesizer.synthesize(TEXT) == expected
    assert not list(tmp_path.iterdir())
    with pytest.raises(ConnectionFailedError, match="Synthesizer is not connected"):
        synthesizer.synthesize(TEXT)


def test_settings_reach_the_service_which_lasts_as_long_as_its_users(loaded, tmp_path):
    settings = {"dtype": "float32", "quantization": "int8", "voices_dir": str(tmp_path)}
    threads, count = torch.get_num_threads(), len(loaded)
    with Synthesizer(Path("a.onnx"), **settings, speed=2):
        dropped = Synthesizer(["a.onnx"], **settings, voice="tone-2")
    [service] = loaded[count:]
    config = service().config
    assert (config.models, config.dtype, config.quantization) == (("a.onnx",), "float32", "int8")
    assert config.voices_dir == tmp_path and config.threads <= threads
    next(dropped.speak("forever"))
    del dropped
    wait_for(lambda: service() is None)


def test_threads_that_share_one_each_get_their_whole_audio():
    texts = [f"{TEXT} And {'more ' * n}" for n in range(6)]
    with Synthesizer(seed=1) as synthesizer, ThreadPoolExecutor(6) as pool:
        together = list(pool.map(synthesizer.synthesize, texts))
        assert together == list(map(synthesizer.synthesize, texts))


def test_an_interrupt_stops_the_work_and_leaves_no_file(tmp_path):
    def tokens():
        yield "One two. Three "
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        yield "forever."

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with Synthesizer() as synthesizer:
            with pytest.raises(KeyboardInterrupt):
                synthesizer.save(tokens(), tmp_path / "a.mp3")
            assert synthesizer.synthesize(TEXT)
    finally:
        signal.signal(signal.SIGINT, before)
    assert not list(tmp_path.iterdir())


def test_an_interrupt_as_the_work_starts_stops_it_too():
    def start_and_be_interrupted(*arguments):
        del synthesizer._portal.start_task_soon
        synthesizer._portal.start_task_soon(*arguments)
        raise KeyboardInterrupt

    with Synthesizer() as synthesizer:
        synthesizer._portal.start_task_soon = start_and_be_interrupted
        with pytest.raises(KeyboardInterrupt):
            synthesizer.synthesize("forever")
        assert synthesizer.synthesize(TEXT)


@pytest.mark.anyio
async def test_async_ones_speak_side_by_side_and_can_be_cancelled(loaded, tmp_path):
    with Synthesizer(seed=1) as blocking:  # within a running loop, as in a notebook
        expected = blocking.synthesize(TEXT)
    async with AsyncSynthesizer(seed=1) as one, AsyncSynthesizer(seed=1) as other:
        events = one.speak("forever")
        while not isinstance(await anext(events), Audio):
            pass
        assert await other.synthesize(TEXT) == expected
        await one.cancel()
        assert not [event async for event in events]

        saving = asyncio.create_task(one.save("forever", tmp_path / "a.wav"))
        await asyncio.to_thread(wait_for, lambda: any(p.stat().st_size for p in tmp_path.iterdir()))
        await one.cancel()
        with pytest.raises(errors.GenerationError, match="nothing was saved"):
            await saving
        await anext(one.speak("forever"))
    assert loaded[0]().active == 0
    assert not list(tmp_path.iterdir())


SCRIPT = """
import sys, threading, time
import legato
assert not {"numpy", "torch", "pydantic", "asyncio"} & set(sys.modules)
from legato import Synthesizer
assert "torch" not in sys.modules
import psutil

print("top of the script", flush=True)
with Synthesizer(seed=1) as synthesizer:
    open("audio", "wb").write(synthesizer.synthesize("It costs $5."))
assert not psutil.Process().children()
for thread in set(threading.enumerate()) - {threading.main_thread()}:
    thread.join(10)
    assert not thread.is_alive(), thread

sys.path.append(sys.argv[1])
from tone import Service, ToneModel
Service.load = lambda config: Service([ToneModel()], config)
next((never_closed := Synthesizer()).speak("forever"))
"""


def test_a_script_with_no_main_guard_gets_the_servers_bytes_and_ends_cleanly(piper_url, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "script.py", Path(tone.__file__).parent]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert (run.returncode, run.stdout, run.stderr) == (0, b"top of the script\n", b"")
    with BlockingClient(piper_url, seed=1) as client:
        assert (tmp_path / "audio").read_bytes() == client.synthesize("It costs $5.")
