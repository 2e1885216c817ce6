"""Each word's place in the text as it was sent, through the real front end."""

import random
from dataclasses import replace

import pytest
from listening import only, speak
from texts import fragments
from tone import ToneModel, tone_service
from tone_text import TonePrompter

from legato.session.events import Ignored, Segment, Words

pytestmark = pytest.mark.anyio

# Each word that is to be found stands between ‹ and ›, which are not sent.
PARTS = (
    "‹word›",
    "‹word›",
    "‹Stop.›",
    "‹$18.40,›",
    "‹𝒜𠮷a›",
    "‹cafe\u0301›",
    "‹caf&eacute;›",
    "🎉",
    "\r\n\r\n",
    "**‹word›**",
    '<b class="word">‹word›</b>',
    "<think>A word. Stop.</think>",
    "<!-- word -->‹word›",
    "[sighs]",
    '<break time="10ms"/>',
    '<mark name="word"/>‹word›',
    '<prosody rate="200%">‹word› ‹word›</prosody>?',
    '<w role="word">‹word›</w>,',
    "<![CDATA[‹word›]]>",
    '(<sub alias="one word or two">‹word›  ‹word›</sub>)',
    '<say-as interpret-as="digits">‹4821›</say-as>.',
    "<spell>‹A&amp;B›</spell>",
    '<phoneme ph="word">‹word›</phoneme>',
    "[‹word›](/wˈɜd/)",
    " ".join(["‹1987654321›"] * 4),
)


class Cramped(TonePrompter):
    def fits(self, spoken):
        return len(spoken) <= 150


@pytest.fixture(scope="module")
def service():
    models = ToneModel(), ToneModel("untimed", word_times=False, frames_per_step=40)
    for model in models:
        model.description = replace(model.description, prompter=Cramped, segment_chars=80)
    with tone_service(*models) as service:
        yield service


def unmarked(marked):
    text, places = "", []
    for n, part in enumerate(marked.replace("›", "‹").split("‹")):
        places += [(len(text), len(part))] if n % 2 else []
        text += part
    return text, places


def words_of(events):
    return [word for event in only(Words, events) for word in event.words]


@pytest.mark.parametrize("seed", range(30))
async def test_each_word_is_where_it_was_sent(service, seed):
    chance = random.Random(seed)
    parts = chance.choices(PARTS, k=12)
    text, places = unmarked(" ".join(parts))
    options = {"voice": chance.choice(["tone", "untimed"]), "estimate_words": True, "speed": 4}
    with await service.open(await service.resolve(options)) as utterance:
        for n, part in enumerate(parts):
            # As JavaScript may send it: in UTF-16, and cut anywhere.
            units = memoryview((" " * bool(n) + unmarked(part)[0]).encode("utf-16-le")).cast("H")
            for fragment in fragments("".join(map(chr, units)), chance):
                utterance.push(fragment)
            if chance.random() < 0.2:
                utterance.flush()
        utterance.end()
        events = [event async for event in utterance]
    assert [(word.offset, word.length) for word in words_of(events)] == places, text
    said = [word.text for event in only(Words, events) for word in event.spoken]
    assert said == " ".join(segment.spoken for segment in only(Segment, events)).split()


async def test_an_insert_that_is_too_long_for_the_model_keeps_its_words(service):
    text, places = unmarked(f"‹Go› <spell>{' '.join(['‹' + '7' * 12 + '›'] * 4)}</spell> ‹on.›")
    words = words_of(await speak(service, text, speed=4))
    assert [(word.offset, word.length) for word in words] == places


async def test_a_model_that_knows_no_phonemes_says_so_once(service):
    events = await speak(service, "One. Two.", phonemes=True)
    assert [ignored.control for ignored in only(Ignored, events)] == ["phonemes"]
    assert [word.phonemes for word in words_of(events)] == [(), ()]
