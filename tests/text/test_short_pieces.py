"""A model may ask that very short pieces be spoken with their neighbours."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from legato.text.segmenter import Segmenter


def texts(segments):
    return [segment.text for segment in segments]


def cut(fragments, **options):
    segmenter = Segmenter(min_chars=5, **options)
    return [text for each in fragments for text in texts(segmenter.push(each))] + texts(
        segmenter.flush()
    )


@pytest.mark.parametrize(
    "marked",
    [
        "好的。我们走吧。¦时间不早了。",
        "好。嗯。是的。¦对。时间不早了。",
        "时间不早了。再见。",
        "时间不早了。再见",
        "好。",
        "Hi. How are you? ¦Fine. ¦See you. Bye.",
        "标题\n¦\n正文在这里。再见。\n¦下一行很长。",
    ],
)
def test_a_short_piece_joins_the_next_or_else_the_one_before(marked):
    text = marked.replace("¦", "")
    assert cut([text]) == cut(text) == marked.split("¦")


def test_an_eager_opening_is_the_first_clause_that_is_long_enough():
    assert cut("好，我知道了，我们走吧。", eager=True) == ["好，我知道了，", "我们走吧。"]


@pytest.mark.parametrize(
    ("typed", "spoken"),
    [
        ("好。", "好。"),
        ("时间不早了。我们", "时间不早了。"),
        ("时间不早了。走吧。", "时间不早了。走吧。"),
    ],
)
def test_a_pause_in_the_typing_releases_what_is_finished(typed, spoken):
    segmenter = Segmenter(min_chars=5)
    assert texts(segmenter.push(typed) + segmenter.idle()) == [spoken]


@given(st.lists(st.sampled_from([*"好好好。，！”\n ", "Go", ". ", "1. ", "<br>"])), st.booleans())
def test_cuts_depend_on_the_text_alone(parts, eager):
    text, options = "".join(parts), {"eager": eager, "max_chars": 20}
    assert cut([text], **options) == cut(text, **options)
    assert "".join(cut(text, **options)) == text
