"""A small seeded Kokoro, as callers meet it."""

import asyncio

import httpx
import numpy as np
import pytest
from calls import audio_of as audio_by_socket
from calls import speech_request
from listening import audio_of, only, speak
from serving import running

from legato.errors import BadOptionError, UnknownVoiceError
from legato.session.events import Done, Segment, Words
from legato.session.frontend.utterance import Utterance

pytestmark = pytest.mark.anyio


async def test_a_seed_gives_the_same_bytes_under_load_and_any_chunking(service):
    text = "Good day. It is late."
    alone = audio_of(await speak(service, text, seed=1))
    crowd = await asyncio.gather(
        speak(service, *text, seed=1),
        speak(service, text, seed=1, chunk_frames=3),
        speak(service, text, seed=2),
    )
    assert [audio_of(events) == alone for events in crowd] == [True, True, False]


async def test_a_pause_that_is_sent_ahead_of_its_sentence_changes_no_byte(service, monkeypatch):
    async def hear(slice_seconds):
        monkeypatch.setattr("legato.session.scheduling.costs.DECODE_TIME", slice_seconds)
        ahead.clear()
        return audio_of(await speak(service, "Hi. It is late.", seed=1)), sum(ahead)

    def receive(utterance, decoded):
        ahead.append(not (len(decoded.samples) or decoded.ending))
        usual(utterance, decoded)

    ahead, usual = [], Utterance.receive
    monkeypatch.setattr(Utterance, "receive", receive)
    (sliced, early), (at_one_go, late) = await hear(0.002), await hear(60)
    assert (sliced == at_one_go, early, late) == (True, 1, 0)


@pytest.mark.parametrize("speed", [0.25, 1.25])
async def test_speed_scales_the_audio_and_its_word_times(service, speed):
    text = "Good day to you all"
    usual, changed = [await speak(service, text, speed=s) for s in (speed, 2 * speed)]
    samples = only(Done, changed)[0].samples
    assert only(Done, usual)[0].samples / samples == pytest.approx(2, rel=0.1)
    words = only(Words, changed)[0].words
    assert [word.text for word in words] == ["Good", "day", "to", "you", "all"]
    assert 0.75 < words[-1].end / (samples / 24_000) <= 1


async def test_eager_pieces_grow(service):
    text = "Well, if it rains, we stay, and if not, we go, so pack. Then, at last, we rest."
    segments = only(Segment, await speak(service, text, eager=True, speed=1.25))
    assert [segment.text for segment in segments] == [
        "Well, ",
        "if it rains, ",
        "we stay, and if not, we go, so pack. ",
        "Then, at last, we rest.",
    ]


@pytest.mark.parametrize(
    ("text", "count"),
    [("www " * 9, 9), (f'Say <sub alias="{"www " * 9}">it</sub>', 9), ("w" * 40, 40 / 3)],
)
async def test_more_phonemes_than_the_model_takes_are_all_said(service, text, count, monkeypatch):
    monkeypatch.setattr("legato.models.kokoro.prompter.MOST_PHONEMES", 60)
    segments = only(Segment, await speak(service, text, normalize=False))
    assert len(segments) > 1
    assert "".join(segment.text for segment in segments) == text
    assert "".join(segment.spoken for segment in segments).count("w") == 3 * count


@pytest.mark.parametrize(
    ("blend", "weights"),
    [
        ("af_bella(2)+af_sky(1)", {"af_bella": 2 / 3, "af_sky": 1 / 3}),
        ("af_bella(2) af_sky(1)", {"af_bella": 2 / 3, "af_sky": 1 / 3}),
        ("bf_emma,af_sky", {"bf_emma": 0.5, "af_sky": 0.5}),
        ("af_heart(1.5) - af_sky(.5)", {"af_heart": 0.75, "af_sky": -0.25}),
    ],
)
async def test_a_blend_is_the_weighted_sum_of_its_files(
    service, small, small_folder, blend, weights
):
    settings = await service.resolve({"voice": blend})
    assert settings.language == ("en-GB" if blend[0] == "b" else "en-US")
    files = {name: np.fromfile(small_folder / "voices" / f"{name}.bin", "<f4") for name in weights}
    expected = sum(weights[name] * files[name].reshape(510, -1)[6] for name in weights)
    found = small.open(settings.source, settings.options, 0).style(7)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("voice", "problem"),
    [
        ("af_bella+af_skye", "no voice with 'af_skye'.*af_sky"),
        ("af_bella(x)+af_sky", "weight 'x'"),
        ("af_bella(nan)", "weight 'nan'"),
        ("af_bella(-1)+af_sky(3)", "weight '-1'"),
        ("af_bella(2+af_sky", "cannot be read"),
        ("af_bella+", "cannot be read"),
        ("af_bella(0)", "add more than it subtracts"),
        ("af_bella-af_sky", "add more than it subtracts"),
        ("jf_alpha", "Japanese"),
        ("af_sky+zm_yunxi", "Mandarin"),
    ],
)
async def test_a_bad_voice_is_explained(service, voice, problem):
    with pytest.raises(BadOptionError, match=problem) as raised:
        await service.resolve({"voice": voice})
    # Vendors' routes would give an unknown voice the default's place, and say nothing.
    assert not isinstance(raised.value, UnknownVoiceError)


async def test_a_language_chooses_a_voice_that_speaks_it(service):
    for language, voice in {"es": "ef_dora", "fr": "ff_siwis", "pt": "pf_dora"}.items():
        assert (await service.resolve({"language": language})).voice == voice
    assert audio_of(await speak(service, "नमस्ते।", language="hi"))
    with pytest.raises(UnknownVoiceError, match="af_heart"):
        await service.resolve({"voice": "af_hart"})


def test_routes_speak_in_a_blend(service):
    with running(service) as url:
        by_socket = audio_by_socket(url, "Hi.", "/v1/stream?voice=af_bella(2)+af_sky(1)")
        request = speech_request("Hi.") | {"voice": "af_bella(2)+af_sky(1)"}
        response = httpx.post(f"{url}/v1/audio/speech", json=request)
        assert len(response.raise_for_status().content) == len(by_socket) > 0
        response = httpx.post(f"{url}/v1/audio/speech", json=request | {"voice": "jf_alpha"})
        assert response.status_code == 400 and "Japanese" in response.text
