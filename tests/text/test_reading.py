import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from texts import TAGS, awkward_text, cut, passages, read, spoken

from legato.text.pronunciations import Pronunciations
from legato.text.reading import Reader


@pytest.mark.parametrize("language", ["en-US", "de", None])
@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("***Very*** _much_ __so__, ~~not~~ `this`.", "Very much so, not this."),
        ("> ### A title ##", "A title"),
        ("- [x] done\n+ next\n• last", "done next last"),
        ("| Name | Town |\n|:--|--:|\n| Ann | Ulm |", "Name, Town Ann, Ulm"),
        ("Run:\n```python\nmake_tea\n```\n---\nDone.", "Run: make tea Done."),
        ('![A cat](cat.png "Tom") and [a dog](http://a.org/x_(y)).', "A cat and a dog."),
        ("It is known.[1] So[^note] it is.", "It is known. So it is."),
        ('<p class="a b">Hel<b>lo</b></p><!-- no --><style>p {}</style>you', "Hello you"),
        ("<tr><td>Ann</td><td>Ulm</td></tr>", "Ann, Ulm,"),
        ("Type <your name> here<|im_end|>", "Type your name here"),
        ("caf&eacute;&nbsp;&#8220;Ulm&#x201d;&#10;&#0;", "café “Ulm”"),
        ("Yes 👨\u200d👩\u200d👧 👍🏽 🇫🇷 ✔\ufe0f™ :) sure🎉thing 🎉!", "Yes sure thing!"),
        ("\x1b[31mred\x1b[0m\x00 a\x07nd \u202ebl\ufeffue\ud800", "red and blue"),
        ("𝐁𝐨𝐥𝐝 ﬁne cafe\u0301!!!", "Bold fine café!"),
        ("می\u200cخواهم", "می\u200cخواهم"),
    ],
)
def test_markup_is_not_spoken(written, said, language):
    assert spoken(written, language) == said


def test_an_address_longer_than_a_segment_is_not_spoken():
    assert spoken(f"See [the map](https://example.com/{'x' * 900}) now.") == "See the map now."


def test_html_tags_are_no_part_of_a_word():
    passage, *_ = passages('<img src="a b" />Hello <spell>BC12</spell> <b>you!</b>')
    reading = read(Reader(language="en"), passage)
    assert reading.spoken == "Hello B C one two you!"
    assert [word[:3] for word in reading.words] == [("Hello", 0, 1), ("BC12", 1, 5), ("you!", 5, 6)]


def test_a_language_without_rules_keeps_its_numbers_and_signs():
    assert spoken("**Den** tar ~18,40 € och 2 < 5 > 3.", "sv") == "Den tar ~18,40 € och 2 < 5 > 3."


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("The fee is $5. Pay $2.", "The fee is five dollars. Pay two dollars."),
        ("Das kostet 5 $.", "Das kostet 5 $."),
        ("This is it. Il est 9:00.", "This is it. Il est 9:00."),
        ("我有 3 个 the 苹果。", "我有 三 个 the 苹果。"),
        ("42", "42"),
    ],
)
def test_with_no_language_only_plain_english_is_spelled_out(written, said):
    assert spoken(written, None) == said


def test_normalize_off_removes_only_control_characters_and_html():
    assert (
        spoken("**It** is\x00 <b>$5</b> &amp;\n up<|eot|>", normalize=False) == "**It** is $5 & up"
    )


@pytest.mark.parametrize("normalize", [True, False])
def test_tags_pass_untouched(normalize):
    text = "<|emotion:awe|>Look [laughter] at<|pause:very_long|> it."
    lexicon = Pronunciations({"laughter": "no", "awe": "no"})
    assert spoken(text, tags=TAGS, normalize=normalize, pronunciations=lexicon) == text


@pytest.mark.parametrize(
    "words",
    [
        {"It's": "It's", "$18.40,": "eighteen dollars and forty cents,", "“ok”?": "“ok”?"},
        {"$2.5": "two point five", "million.": "million dollars."},
        {
            "60": "sixty",
            "km/h": "kilometers per hour",
            "at": "at",
            "6:05": "six oh five",
            "p.m.": "PM.",
        },
        {"3": "three", "*": "times", "4": "four", "=": "equals", "12": "twelve"},
        {"1": "one", "1/2": "and a half", "cups": "cups"},
        {"##": "", "Big": "Big", "🎉": "", "wa\u200bter": "water"},
        {"Henry": "Henry", "VIII,": "the eighth,", "3": "the third", "May": "of May"},
    ],
)
def test_each_input_word_covers_its_spoken_words(words):
    reading = Reader(language="en").read(" " + "  ".join(words) + "\n")
    said = reading.spoken.split()
    found = {word.text: " ".join(said[word.first : word.stop]) for word in reading.words}
    assert found == {written: spoken for written, spoken in words.items() if spoken}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("**Big**, [bad news](http://x.y/the)!", ["Big", "bad", "news"]),
        ("$18.40—really—isn't", ["$18.40", "really", "isn't"]),
        ('He said — "<i>no</i>" &amp; left.', ["He", "said", "no", "&amp;", "left."]),
        ("<ol><li>cafe\u0301 $\\boxed{42}$</li></ol>", ["cafe\u0301", "42"]),
        ("a beau-\ntiful day", ["a", "beau-\ntiful", "day"]),
    ],
)
def test_a_word_is_a_word_with_no_markup_around_it(text, words):
    assert [text[word.start : word.end] for word in Reader(language="en").read(text).words] == words


def test_a_reading_tells_which_words_spell_a_code():
    reading = Reader(language="en").read("Pay $4821 with PIN 4821, or call 555-0142.")
    runs = [" ".join(reading.spoken.split()[first:stop]) for first, stop in reading.spelled]
    assert runs == ["four eight two one,", "five five five, zero one four two."]


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("<ol><li>Mix.</li><li>Bake.</li></ol>", "one. Mix. two. Bake."),
        ('<ol start="3"><li>A<ul><li>B</li></ul></li><li>C</li></ol>', "three. A B four. C"),
    ],
)
def test_the_items_of_an_ordered_list_are_numbered(written, said):
    assert spoken(written) == said


@settings(max_examples=200, deadline=None)
@given(awkward_text, st.sampled_from(["en-US", "en-GB", "de", None]), st.booleans())
def test_any_text_is_read_and_its_words_tile_what_is_spoken(text, language, normalize):
    lexicon = Pronunciations({"the word": "it", "x": "", "Word": "a b"})
    reader = Reader(language=language, normalize=normalize, pronunciations=lexicon, tags=TAGS)
    for raw in [text, *(segment.text for segment in cut(text, max_chars=40))]:
        reading = reader.read(raw)
        assert not re.search(
            "[\x00-\x1f\x7f-\x9f\ud800-\udfff\U000f0000-\U0010fffd]", reading.spoken
        )
        covered = [index for word in reading.words for index in range(word.first, word.stop)]
        assert covered == list(range(len(reading.spoken.split())))
        assert all(word.text == raw[word.start : word.end] != "" for word in reading.words)
        assert all(a.end <= b.start for a, b in itertools.pairwise(reading.words))


@settings(max_examples=80, deadline=None)
@given(
    st.lists(st.sampled_from([*"*_#>|[](){}<&$%-+=/\\~^`.,:;!?'\"\n", "12", "3.5", "9:00", "🎉"]))
)
def test_no_word_is_lost_between_signs(signs):
    text = "".join(f"{sign} zebra " for sign in signs)
    assert spoken(text).count("zebra") == len(signs)
