"""Sentences after the first share segments, for a model that asks for it."""

import time
from dataclasses import replace

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from listening import only, read_until, speak
from tone import ToneModel, tone_service

from legato.models.description import Joining
from legato.session.events import Audio, Bookmark, Done, Flushed, Segment, Words
from legato.session.frontend.script import Script
from legato.session.frontend.unspoken import Mark

pytestmark = pytest.mark.anyio

TEN = [
    "Hello there. ",
    "I found your order. ",
    "It left us on Monday. ",
    "It costs $5. ",
    "The driver is near. ",
    "He will ring twice. ",
    "Please be at home. ",
    "Do you need more? ",
    "I am glad to help. ",
    "Have a good day.",
]
OPENING = "This opening sentence is long enough to make room for several more after it. "


def joining(name, **switches):
    model = ToneModel(name, **switches)
    model.description = replace(model.description, joining=Joining(longest=12))
    return model


@pytest.fixture(scope="module")
def service():
    with tone_service(joining("joins"), joining("untimed", word_times=False), ToneModel()) as made:
        yield made


@pytest.fixture(scope="module")
def joins(service):
    return anyio.run(service.resolve, {})


def cut(given, *fragments):
    script, cues = Script(given, None), []
    for fragment in (*fragments, None):
        script.cut(fragment or "", None if fragment else Mark.END)
        while cue := script.next_cue():
            cues.append(cue)
    return cues


def texts(events):
    return [segment.text for segment in only(Segment, events)]


@pytest.mark.parametrize("growth", [1.5, 2])
@pytest.mark.parametrize("sentences", [TEN, ["Sure. ", *TEN[1:]], ["今天天气很好。"] * 10])
def test_ten_short_sentences_are_at_most_five_segments(joins, sentences, growth):
    model = replace(joins.model, joining=Joining(12, growth))
    cues = cut(replace(joins, model=model), "".join(sentences))
    assert cues[0].text == sentences[0] and 3 <= len(cues) <= 5
    assert "".join(cue.text for cue in cues) == "".join(sentences)


def test_a_higher_speed_puts_no_more_text_in_a_segment(service):
    def longest(speed):
        cues = cut(anyio.run(service.resolve, {"speed": speed}), "".join(TEN * 12))
        return max(len(cue.text) for cue in cues)

    assert longest(0.5) < longest(1) == longest(4)


def test_segments_grow_no_faster_than_they_are_played_and_stop_at_the_limit(joins):
    counts = [cue.text.count(".") for cue in cut(joins, "Twenty-six letters are just here. " * 22)]
    assert counts == [1, 2, 5, 5, 5, 4]


PIECES = [
    *TEN,
    "\n\n",
    "\n- Item\n",
    "🎉 ",
    "<mark name='m'/>",
    "<break time='1s'/>",
    "好。",
    "Dr. ",
]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=14), st.integers(1, 9))
def test_typed_text_is_cut_as_whole_text_is_and_read_as_single_sentences_are(joins, pieces, size):
    def said(cues):
        return [
            (word.text, word.start, word.end, cue.reading.spoken.split()[word.first : word.stop])
            for cue in cues
            for word in cue.reading.words
        ]

    def shape(cues):
        return [(cue.text, cue.reading, cue.pause, cue.silence) for cue in cues]

    text = OPENING + "".join(pieces)
    whole = cut(joins, text)
    assert shape(cut(joins, *(text[n : n + size] for n in range(0, len(text), size)))) == shape(
        whole
    )
    apart = cut(replace(joins, model=replace(joins.model, joining=None)), text)
    assert said(whole) == said(apart) and "".join(cue.text for cue in whole) == text
    assert sum(cue.silence for cue in whole) == sum(cue.silence for cue in apart)


@pytest.mark.parametrize(
    "marked",
    [
        "One. Two. Three.",
        "One. Two.\n\n¦Three. Four.",
        "One. Two.<break time='1s'/>¦ Three. Four.",
        "One. Two. ¦<prosody rate='fast'>Three. Four.</prosody> ¦Five.",
        "One. Two. ¦<mark name='a'/>Three. Four.",
        "One. Two <mark name='a'/>too. ¦Three. Four.",
    ],
)
async def test_paragraphs_breaks_styles_and_marks_part_segments(service, marked):
    events = await speak(service, OPENING + marked.replace("¦", ""), voice="untimed")
    assert [text.strip() for text in texts(events)[1:]] == [s.strip() for s in marked.split("¦")]
    for mark in only(Bookmark, events):
        assert 0 <= only(Segment, events)[2].start - mark.time < 0.11


def test_a_fixed_pause_keeps_sentences_apart(joins):
    cues = cut(replace(joins, fixed_pause=0.7), "".join(TEN))
    assert [cue.pause for cue in cues] == [0] + [0.7] * 9


async def test_words_keep_their_places_and_a_model_that_does_not_ask_keeps_its_cuts(service):
    text = "".join(TEN)
    words = [word for each in only(Words, await speak(service, text)) for word in each.words]
    assert [text[word.offset :][: word.length] for word in words] == text.split()
    assert texts(await speak(service, text, voice="tone")) == TEN


@pytest.mark.parametrize("rest", ["", " And", " Three."])
async def test_a_pause_in_the_text_releases_what_is_held(service, rest):
    with await service.open(await service.resolve({"idle_ms": 20, "speed": 0.25})) as utterance:
        utterance.push(f"Hello to everyone. Go. Yes。{rest}")
        await read_until(utterance, Segment)
        with anyio.fail_after(4):  # The opening plays for longer.
            segment = (await read_until(utterance, Segment))[-1]
        assert segment.text.strip() == f"Go. Yes。{rest.replace('And', '')}".strip()


async def test_a_flush_releases_what_is_held(service):
    with await service.open(await service.resolve({"idle_ms": 60_000})) as utterance:
        utterance.push(OPENING + "One. Two.")
        utterance.flush()
        assert texts(await read_until(utterance, Flushed)) == [OPENING, "One. Two."]


async def test_text_that_trickles_in_is_spoken_before_the_listener_runs_dry(service):
    async def trickle():
        while True:
            utterance.push("a ")
            await anyio.sleep(0.1)

    with await service.open(await service.resolve({"idle_ms": 60_000})) as utterance:
        utterance.push("Hello there to every one of you. Go on. And ")
        async with anyio.create_task_group() as group:
            group.start_soon(trickle)
            await read_until(utterance, Audio)
            heard_at = time.monotonic()
            segment = (await read_until(utterance, Segment))[-1]
            waited = time.monotonic() - heard_at
            group.cancel_scope.cancel()
        assert segment.text == "Go on. " and 0.3 < waited < segment.start
        utterance.end()
        await read_until(utterance, Done)
