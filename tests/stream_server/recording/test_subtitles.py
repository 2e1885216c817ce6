"""Subtitles, as FFmpeg's readers see them."""

import html
import itertools

import av
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from serving import running
from tone import ToneModel, tone_service

from legato.stream_server.cli import main
from legato.stream_server.client import BlockingClient, Words
from legato.stream_server.recording.captions import captions, spread
from legato.stream_server.recording.shown import ShownText

TEXT = (
    "It comes to $18,400.25 — or so they said, when the old café was still there by the river, "
    'waiting for somebody to come in.\r\n\r\nWait<break time="3s"/>for it. Is a<b & c>d?'
)
SHOWN = " ".join(TEXT.replace('<break time="3s"/>', " ").split())


@pytest.fixture(scope="module")
def url():
    models = ToneModel(), ToneModel("untimed", word_times=False)
    with tone_service(*models, max_streams=4) as service, running(service) as url:
        yield url


def read(path):
    with av.open(str(path)) as file:
        packets = [packet for packet in file.demux(subtitles=0) if packet.size]
        return [(p.pts / 1000, (p.pts + p.duration) / 1000, bytes(p).decode()) for p in packets]


@pytest.mark.parametrize(
    ("voice", "name", "slack"),
    [("tone", "a.srt", 0.002), ("tone", "a.VTT", 0.002), ("untimed", "a.srt", 0.15)],
)
def test_captions_show_the_inputs_words_as_they_are_said(url, tmp_path, voice, name, slack):
    flags = ["--url", url, "--voice", voice, "--subtitles", str(tmp_path / name)]
    result = CliRunner().invoke(main, ["say", TEXT, "-o", str(tmp_path / "a.wav"), *flags])
    assert result.exit_code == 0
    shown = read(tmp_path / name)
    text = " ".join(text for _, _, text in shown)
    # FFmpeg would take "<b & c>" for a tag.
    assert "<b" not in text
    assert html.unescape(text).replace("\u2060", "").split() == SHOWN.split()

    with BlockingClient(url) as client:
        events = list(client.speak(TEXT))
    words = [word for event in events if isinstance(event, Words) for word in event.words]
    for start, end, text in shown:
        said = [word for word in words if start - slack <= word.start < end - slack]
        assert said[0].start == pytest.approx(start, abs=slack)
        assert said[0].text == text.split()[0]
        assert -slack <= end - said[-1].end <= 0.5 + slack
    assert all(one[1] <= other[0] for one, other in itertools.pairwise(shown))
    assert shown[-1][1] <= events[-1].samples / client.ready.sample_rate + 0.001


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("## A **bold** _move_, `now`", "A bold move, now"),
        ("See [the docs](https://example.com/a_(b)) [sic].", "See the docs [sic]."),
        ("snake_case, 2 * 3, 2*3 and C# 😀", "snake_case, 2 * 3, 2*3 and C# 😀"),
        ('<speak>On <sub alias="the web">WWW</sub> &amp; <b>air</b></speak>', "On WWW & air"),
        ("A List<int> for <your name><|emotion:awe|>", "A List<int> for <your name>"),
        ("<think>Hide this.</think>Ha [laughter] ha.\x07", "Ha ha."),
    ],
)
def test_what_only_steers_the_speech_is_not_shown(written, shown):
    assert ShownText().of(written) == shown


def test_an_aside_that_spans_segments_is_not_shown():
    shown = ShownText()
    segments = ["Look for <think>one ", "two.</th", "ink>[sighs] Ready."]
    assert [shown.of(segment) for segment in segments] == ["Look for", "", "Ready."]


def test_a_long_sentence_is_cut_at_its_clauses():
    text = (
        "When the train had left the station at last, she opened the letter that he had sent her."
    )
    assert [caption.lines for caption in captions(text, spread(text, 0, 6))] == [
        ["When the train had left", "the station at last,"],
        ["she opened the letter", "that he had sent her."],
    ]


WORDS = st.sampled_from(
    ["a", "word,", "—", "?", "x" * 90, "今天天气很好，", "「は」", "é\u0301", "ก" * 50]
)


@settings(max_examples=50)
@given(st.lists(WORDS, min_size=1, max_size=40), st.sampled_from(["", " "]), st.floats(0.1, 60))
def test_any_text_fits_the_screen_and_loses_nothing(words, gap, seconds):
    text = gap.join(words)
    made = list(captions(text, spread(text, 1, 1 + seconds)))
    lines = [line for caption in made for line in caption.lines]
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert all(len(caption.lines) <= 2 for caption in made)
    assert all(0 < cell_len(line) <= 42 for line in lines)
    times = [time for caption in made for time in (caption.start, caption.end)]
    assert times == sorted(times)


def test_each_sentence_of_a_segment_has_its_caption_and_starts_after_its_pause():
    text = "Dr. Lee is in. Please wait here. Thank you."
    made = list(captions(text, spread(text, 0, 5, pauses=[(1.4, 2.0), (3.4, 3.9)])))
    assert [caption.lines for caption in made] == [
        ["Dr. Lee is in."],
        ["Please wait here."],
        ["Thank you."],
    ]
    assert [caption.start for caption in made] == pytest.approx([0, 2.0, 3.9])
