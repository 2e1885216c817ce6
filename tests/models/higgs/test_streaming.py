"""Through the real server, against the one-shot decode of codes generated without it."""

import threading

import numpy as np
import pytest
from seeded_higgs import heard, one_shot
from serving import running
from stepping import finish, narrate

from legato.codecs import HiggsCodec
from legato.session.config import ServiceConfig
from legato.session.service import Service
from legato.stream_server.client import Audio, BlockingClient

pytestmark = pytest.mark.usefixtures("no_unheard_reference")

SENTENCES = ["Hello there, how are you today?", "This is the second sentence."]


@pytest.fixture(scope="module")
def served(load, endless_folder, tmp_path_factory):
    model = load(endless_folder)
    service = Service(
        [model], ServiceConfig(max_streams=4, voices_dir=tmp_path_factory.mktemp("v"))
    )
    with running(service) as url:
        yield model, url
    service.close()


@pytest.mark.parametrize("decoder", ["window", "ring"])
def test_audio_leaves_during_generation_and_equals_the_one_shot_decode(
    served, endless, endless_folder, monkeypatch, decoder
):
    model, url = served
    has_audio, step, waited = threading.Event(), model.step, []

    def held_step(generations, most):
        """Generation cannot pass row 30 until the client has audio."""
        if generations[0].sampled == 30:
            waited.append(has_audio.wait(60))
        return step(generations, most)

    monkeypatch.setattr(model, "step", held_step)
    chunks = []
    with BlockingClient(
        url, seed=7, max_frames=40, encoding="pcm_f32le", decoder=decoder
    ) as client:
        for event in client.speak(iter([f"{SENTENCES[0]} ", SENTENCES[1]])):
            if isinstance(event, Audio):
                chunks.append(event.data)
                has_audio.set()

    assert waited and all(waited)
    assert event.truncated
    codec = HiggsCodec.from_pretrained(endless_folder)
    say = narrate(endless, seed=7, max_frames=40)
    clips = [one_shot(codec, heard(finish(endless, say(text)))) for text in SENTENCES]
    tolerance = 0 if codec.decoder.backend.exact else 1e-5
    streamed = np.frombuffer(b"".join(chunks), np.float32)
    np.testing.assert_allclose(streamed, np.concatenate(clips).clip(-1, 1), rtol=0, atol=tolerance)
