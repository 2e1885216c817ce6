"""The promise from end to end: a real voice, a real server and a real websocket."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import legato
from legato.stream_server.client import Audio, BlockingClient, Client

TEXT = (
    "The old keeper climbed the narrow stairs every evening to light the lamp. "
    "Then he sat by the window and watched the ships come home."
)


def hear(url, text, **options):
    with BlockingClient(url, encoding="pcm_f32le", **options) as client:
        return client.synthesize(text)


def test_whisper_understands_the_stream(piper_url, piper_model, whisper):
    samples = np.frombuffer(hear(piper_url, TEXT, seed=1), "<f4")
    assert whisper.error_rate(samples, piper_model.description.sample_rate, TEXT) <= 0.05


def test_text_voice_and_seed_alone_decide_the_bytes(piper_url):
    expected = hear(piper_url, TEXT, seed=1)
    with ThreadPoolExecutor(4) as callers:
        same = [
            callers.submit(hear, piper_url, TEXT, seed=1, decoder="ring", chunk_frames=7),
            callers.submit(hear, piper_url, TEXT, seed=1, chunk_frames=4096),
            callers.submit(hear, piper_url, list(TEXT), seed=1, idle_ms=60_000),
        ]
        other = callers.submit(hear, piper_url, TEXT, seed=2)
    assert [caller.result() == expected for caller in same] == [True] * 3
    assert other.result() != expected


def test_whisper_hears_what_the_markup_asks_for(piper_url, piper_model, whisper):
    text = (
        '<speak>The <phoneme alphabet="ipa" ph="ˈɛləfənt">mouse</phoneme> ate a [[bəˈnænə]] in the '
        '<<ɡ|ˈ|ɑ|ɹ|d|ə|n>>.<break time="300ms"/><prosody rate="slow">Then it went to '
        '<sub alias="the station">bed</sub></prosody>. [laughter]</speak>'
    )
    samples = np.frombuffer(hear(piper_url, text, seed=1), "<f4")
    said = "The elephant ate a banana in the garden. Then it went to the station."
    assert whisper.error_rate(samples, piper_model.description.sample_rate, said) <= 0.1


def test_the_seed_that_the_client_is_told_repeats_the_speech(piper_url):
    with legato.BlockingClient(piper_url) as client:
        *first, done = client.speak("Say it again.")
        assert list(client.speak("Say it again."))[:-1] != first
    with legato.BlockingClient(piper_url, seed=done.seed) as client:
        *again, repeated = client.speak("Say it again.")
    heard = [b"".join(e.data for e in events if isinstance(e, Audio)) for events in (first, again)]
    assert heard[0] == heard[1] != b""
    assert repeated.seed == done.seed
    assert legato.Client is Client
