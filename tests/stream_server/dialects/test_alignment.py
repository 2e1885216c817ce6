"""ElevenLabs' alignments of any text, from the front end's real events."""

import random

import pytest
from listening import only, speak
from tone import SAMPLE_RATE, ToneModel, tone_service

from legato.session.events import Segment, Words
from legato.stream_server.dialects.elevenlabs.alignment import Aligner

pytestmark = pytest.mark.anyio

PARTS = (
    "Word¦a¦ ¦ ¦ ¦. ¦\n¦\r\n\r\n¦,¦—¦$5¦10 mg¦🎉¦好。¦**¦&amp;¦<b>¦</b>¦<think>¦</think>¦[sighs]¦"
    '<break time="9ms"/>¦<spell>a 1</spell>¦<sub alias="">a b</sub>¦<w>¦[a b](c)¦\u200b¦é¦<s>'
)


@pytest.fixture(scope="module")
def service():
    untimed = ToneModel("untimed", word_times=False, frames_per_step=10)
    with tone_service(ToneModel(), untimed) as service:
        yield service


@pytest.mark.parametrize("voice", ["tone", "untimed"])
async def test_every_character_has_one_time_in_order(service, voice):
    chance = random.Random(voice)
    for n in range(40):
        text = "".join(chance.choices(PARTS.split("¦"), k=12))
        options = {"voice": voice, "estimate_words": True, "speed": 4, "normalize": bool(n % 4)}
        events, aligner = await speak(service, text, **options), Aligner()
        for event in events:
            aligner.follow(event, SAMPLE_RATE)
        written, spoken = aligner.take()
        assert "".join(character.text for character in written) == text
        said = [word for segment in only(Segment, events) for word in segment.spoken.split()]
        assert "".join(character.text for character in spoken) == " ".join(said)
        for series in (written, spoken):
            edges = [edge for character in series for edge in character[1:]]
            assert edges == sorted(edges), text
        for word in (word for event in only(Words, events) for word in event.words):
            first, last = written[word.offset], written[word.offset + word.length - 1]
            expected = pytest.approx((word.start * 1000, word.end * 1000), abs=1)
            assert (first.start, last.end) == expected, (text, word)
