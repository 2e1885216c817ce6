"""What the text side makes of SSML and the vendors' forms. Readings are model-labelled."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from texts import awkward_text, fragments, passages, read, spoken

from legato.text.controls.scanner import LONGEST, Control, Scanner
from legato.text.controls.style import Style
from legato.text.passages import Cutter, Gap
from legato.text.reading import Reader
from legato.text.segmenter import Segmenter

_CONTROLS = (
    '<speak>¦</speak>¦<p>¦</p>¦<s>¦</s>¦<break/>¦<break time="0s"/>¦<mark name="m"/>¦</prosody>¦'
    '<prosody rate="50%">¦<lang xml:lang="de">¦</lang>¦<speed ratio="2"/>¦<spell>¦</spell>¦'
    '<sub alias="a b">¦</sub>¦<say-as interpret-as="date" format="dmy">¦</say-as>¦[pause:1s]¦'
    '<say-as interpret-as="time">¦<say-as interpret-as="ordinal">¦<think>¦</think>¦<break¦<<ə|b>>¦'
    "<!--¦-->¦[[ˈa]]¦[[¦]]¦[laughter]¦\\{¦\U00100000¦ǂ¦ Word¦. ¦12¦"
    "[sighs]¦[odd one]¦(¦<w>¦</w>¦<![CDATA[¦]]>¦<desc>¦</desc>¦the ¦`¦ tag ¦<tool a='¦/>"
)
marked_up = st.lists(st.sampled_from(_CONTROLS.split("¦")) | awkward_text, max_size=12).map("".join)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(marked_up, st.integers(0, 9))
def test_passages_give_back_the_input_however_it_is_fragmented(text, seed):
    whole = passages(text, max_chars=40)
    assert passages(list(text), max_chars=40) == whole
    assert passages(fragments(text, random.Random(seed)), max_chars=40) == whole
    joined = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    assert "".join(passage.raw for passage in whole) == joined
    reader = Reader(language="en")
    for passage in whole:
        reading = read(reader, passage)
        said = [n for word in reading.words for n in range(word.first, word.stop)]
        assert said == list(range(len(reading.spoken.split())))


@pytest.mark.parametrize(
    ("language", "kind", "written", "said"),
    [
        ("en", "characters", "Ab-1", "A B dash one"),
        ("en", "digits", "1,974", "one nine seven four"),
        ("en", "cardinal", "1974", "one thousand nine hundred seventy-four"),
        ("en", "cardinal", "-3.5", "minus three point five"),
        ("en", "ordinal", "22", "twenty-second"),
        ("en", 'date" format="dmy', "03/04/2031", "April third, twenty thirty-one"),
        ("en", 'date" format="yyyymmdd', "19600910", "September tenth, nineteen sixty"),
        ("en", 'date" format="md', "3/4", "March fourth"),
        ("en", 'date" format="my', "3.1999", "March nineteen ninety-nine"),
        ("en", "date", "2031-03-14", "March fourteenth, twenty thirty-one"),
        ("en", 'time" format="hms12', "230pm", "two thirty PM"),
        ("en", 'time" format="hms24', "14:05:09", "fourteen oh five and nine seconds"),
        ("en", "telephone", "+1 (20) 555-01", "plus one, two zero, five five five, zero one"),
        ("en", "currency", "$42.01", "forty-two dollars and one cent"),
        ("en", "currency", "USD42", "forty-two US dollars"),
        ("en", "ordinal", "some 3", "some three"),
        ("en", "expletive", "12", "twelve"),
        ("de", "cardinal", "1974", "eintausendneunhundertvierundsiebzig"),
        ("de", "ordinal", "3", "dritte"),
        ("es", 'date" format="md', "3/4", "cuatro de marzo"),
        ("fr", "digits", "21", "deux un"),
        ("sv", "ordinal", "3", "3"),
        ("nl", "ordinal", "3", "derde"),
    ],
)
def test_say_as(language, kind, written, said):
    assert spoken(f'<say-as interpret-as="{kind}">{written}</say-as>', language) == said


def test_inserts_and_marks_leave_a_sentence_whole_and_its_words_its_own():
    alias = "Saint Louis, 2 " + "far " * 90
    (passage,) = passages(
        f'Go<mark name="a"/>to <sub alias="{alias}">St. L.</sub>, <mark name="b"/>gate'
        '<spell>B 12</spell>.<mark name="c"/>'
    )
    reading = read(Reader(language="en"), passage)
    assert reading.spoken == f"Go to Saint Louis, two {'far ' * 89}far, gate B one two."
    assert [word.text for word in reading.words] == ["Go", "to", "St.", "L.", "gate", "B", "12"]
    assert reading.marks == (("a", 1), ("b", 95), ("c", 99))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<prosody rate="x-slow" volume="silent">', Style(speed=0.5, volume=0)),
        ('<prosody rate="200%"><prosody rate="50%">', Style(speed=0.5)),
        ('<prosody rate="200%"><prosody rate="-25%">', Style(speed=1.5)),
        ('<prosody volume="-20dB"><prosody volume="+40dB">', Style(volume=10)),
        ("<voice name='a'><lang xml:lang='de'></voice></lang>", Style()),
        ('<speak xml:lang="fr"><s xml:lang="de"></s>', Style(language="fr")),
        ('<s><speed ratio="1.5" /></s><volume ratio=".5"/>', Style(speed=1.5, volume=0.5)),
        ('<prosody rate="slow">' * 99 + "</prosody>" * 98, Style(speed=0.75)),
        ('<prosody rate="quick" volume="nan">', Style()),
        ('<!-- <prosody rate="slow"> -->', Style()),
        ('<think><prosody rate="slow"></think>', Style()),
    ],
)
def test_the_style_after_some_tags(text, expected):
    assert passages(f"{text}Word")[-1].style == expected


def test_a_span_crosses_sentences_and_keeps_the_punctuation_after_it():
    found = passages('One <prosody rate="50%">two. Three</prosody>? Four<emphasis>.')
    assert [(passage.text, passage.style.speed, passage.gap) for passage in found] == [
        ("One ", 1, Gap.NONE),
        ("two. ", 0.5, Gap.NONE),
        ("Three? ", 0.5, Gap.SENTENCE),
        ("Four.", 1, Gap.SENTENCE),
    ]


@pytest.mark.parametrize(
    "text",
    [
        '<break time="1s" and so on',
        "<prosody rate=>",
        "[[Garden Plan]] [[garden plan]] <<yes|no>> << a >> a<b [pause:soon] \\{x\\}",
        f'<mark name="{"x" * LONGEST}"/>',
    ],
)
def test_what_is_no_whole_control_is_text(text):
    assert not any(passage.notes for passage in passages(text))


def test_plain_text_is_not_held_back_and_markup_not_for_long():
    for text in ("a < b", "in <3", "see [1", "a[0", "C:\\x", f'<mark name="{"x" * LONGEST}'):
        assert "".join(Scanner().push(text)) == text
    assert Cutter(Segmenter()).push('<mark name="m"/>' * 600)


def test_a_flush_within_a_control_waits_for_its_rest():
    scanner = Scanner()
    assert scanner.push('Hi <break time="1.') + scanner.flush(last=False) == ["Hi "]
    assert scanner.push('5s"/>') == [Control('<break time="1.5s"/>', "break", {"time": "1.5s"})]
    assert "".join(scanner.push("x < 5") + scanner.flush(last=False)) == "x < 5"


@pytest.mark.parametrize("normalize", [True, False])
@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[whispers] Come here. [laughs]", "Come here."),
        ("So funny[laughs harder]that I [ clears throat] fell.", "So funny that I fell."),
        ("[strong French accent][sarcastically] Sure.", "Sure."),
        ("Fine. [robotic voice] Next. [long pause] Done.", "Fine. Next. Done."),
        ('<speak><w role="amazon:VB">read</w><w>it</w> <token>now</token></speak>', "read it now"),
        (f"<metadata><dc:title>{'Not this. ' * 300}</dc:title></metadata>Hi.", "Hi."),
        ('<meta name="a" content="b"/><metadata/>Hi.', "Hi."),
        ('<audio src="a.wav"><desc xml:lang="en">A <b>bell</b></desc>Ding.</audio>', "Ding."),
        ("<speak>One <![CDATA[two]]> three</speak>", "One two three"),
        ('<mark name=\'a > b\'/><sub alias="more" id="1>0">m</sub>', "more"),
        ('<?xml version="1.0"?><!DOCTYPE speak PUBLIC "a" "b"><speak>Hi.</speak>', "Hi."),
        (f"One <!-- {'a > b. ' * 300}--> two", "One two"),
    ],
    ids=lambda value: value[:20],
)
def test_markup_is_never_spoken(text, said, normalize):
    assert spoken(text, normalize=normalize) == said
    assert passages(list(text)) == passages(text)


def test_a_direction_leaves_no_word_and_no_stray_stop():
    (passage,) = passages("Well [sighs], fine[excited]!")
    reading = read(Reader(language="en"), passage)
    assert reading.spoken == "Well, fine!"
    assert not any("[" in word.text for word in reading.words)


def test_a_flush_within_a_direction_speaks_none_of_it():
    scanner = Scanner()
    found = [part for char in "[sighs]" for part in scanner.push(char) + scanner.flush(last=False)]
    assert [part.raw for part in found] == ["[sighs]"]


@pytest.mark.parametrize(
    "text",
    [
        "He wrote [sic] that [the mayor] lied.",
        "[He] said so. [Your Name]",
        "[Music](http://a.org/b) and [the pause][1] or [docs](/docs/)",
    ],
)
def test_brackets_in_prose_are_no_directions(text):
    assert not any(passage.notes for passage in passages(text))


def test_kokoros_own_form_is_a_pronunciation():
    assert [
        (part.name, part.attributes, part.content) for part in Scanner().push("[lead](/lˈɛd/)")
    ] == [("phoneme", {"ph": "lˈɛd"}, "lead")]
