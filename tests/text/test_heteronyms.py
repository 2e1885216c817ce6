"""The cases are model-labelled, and none is a sentence that the model was trained on."""

import pytest
from hypothesis import given
from texts import awkward_text

from legato.text.heteronyms.model import find_heteronyms
from legato.text.heteronyms.senses import TAGS, senses


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("My parents live in a village.", ["live_vrb"]),
        ("The new page is live.", ["live_adj"]),
        ("We owe you a full refund.", ["refund_nou"]),
        ("It will take a minute or two.", ["minute"]),
        ("Go in and close the door behind you.", ["close_vrb"]),
        ("The shop is close to us.", ["close_adj-nou"]),
        ("I read it yesterday, and you can read it today.", ["read_past", "read_present"]),
        ("She records the records.", ["record_vrb", "record_nou"]),
        ("We used to use lead paint.", ["used_to", "use_vrb", "lead_nou"]),
        ("Nothing here is one.", []),
    ],
)
def test_the_sense_follows_the_context(text, expected):
    assert [sense.name for _, _, sense in find_heteronyms(text)] == expected


def test_every_word_has_senses_that_sound_different():
    for word, own in senses().items():
        assert len({sense.american for sense in own}) == len(own) > 1, word
        assert all(sense.tags and set(sense.tags) <= set(TAGS) for sense in own), word


@given(awkward_text, awkward_text)
def test_any_context_will_do(before, after):
    text = f"{before} wind {after}".replace("⟦", "")
    assert "wind" in [text[start:end] for start, end, _ in find_heteronyms(text)]
