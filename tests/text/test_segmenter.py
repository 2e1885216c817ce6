import random
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from texts import TAGS, awkward_text, cut, fragments, passages

from legato.text import segmenter as segmenter_module
from legato.text.segmenter import Segmenter, SegmentText

# "¦" marks each cut.
CUTS = [
    "It is 3.14 or so. ¦Fine.",
    "Ask Prof. Li, e.g. on Monday. ¦Mr. Orr is away.",
    "J. A. Smith and J.R.R. Tolkien met. ¦So did I. ¦Nobody minded.",
    "We chose plan B. ¦Nobody minded.",
    "She left the U.S. ¦They stayed in the U.S. Army.",
    "Turn into Elm St. ¦Then ask for Dr. Vale.",
    "Come at 7 p.m. Monday. ¦Leave at 9 p.m. ¦Dinner is included.",
    "See No. 5 and Fig. 3. ¦I said no. ¦Go.",
    "It is 12 in. long, 3 lbs. in weight, etc. and so on.",
    "i like it. ¦you would too.",
    "Write to jo@example.org.¦We reply at https://example.com.¦Thanks.",
    "Keep to 60 km/h. ¦Drivers solve for x. ¦Roe v. Wade is law.",
    "Well... maybe. ¦Wait... ¦What?! ¦Oh.",
    '"Stop!" he said. ¦"Why?" ¦Nobody knew.',
    "(It was late.) ¦**Go home.** ¦It is known.[1] ¦Done.",
    "Hi!¦How are you?¦I am fine.¦OK then.¦It is 5.¦Ask Dr.Vale.¦3 are left.",
    "Visit example.com.¦Then use ASP.NET or write to Jo.Lee@example.org today.",
    "Open https://example.com/a.B?Q=1 now. ¦Call `a.B. C` too.",
    "Read [part 1. The start](https://example.com/a_(b).Html) first. ¦Then stop.",
    "One.¦<br>Two<br>¦Three</p>¦<p>Four",
    "Steps: 1. Mix. ¦2. Bake.",
    "「行こう。」¦はい！¦３．５です。",
    "यह ठीक है। ¦هل أنت بخير؟ ¦Да.",
    "# A heading\n¦text under it",
    "**The part in bold comes first**\n¦Body text.",
    "A Tale of Two Cities and More\n¦Someone wrote it.",
    "Chapter 1\n¦Marley was dead.",
    "no stop here\n¦\nnor here",
    "no stop here\r\n¦\r\nnor here",
    "Pack these:\n¦- socks and a very long\n  scarf\n¦- a torch\n¦Then leave.",
    "1. Mix the flour and the water\n¦2. Bake it for an hour\n¦10) Eat",
    "| Name | Age |\n¦|---|---|\n| Ann | 31 |\n¦the end",
    "The bill for the whole evening came to\n42. ¦That was fair.",
    "✅ The first check has passed\n¦❌ Second one failed\n¦1️⃣ third",
    "Glad that it went so well 🎉\n¦Congratulations",
    "a) the first of the choices\n¦b) the second",
    "**Name:** Ann of Green Gables\n¦**Age:** eleven years and a half\n¦Home town: Avonlea",
    "Pick: 1. Red, ¦2. Green, and ¦3. Blue.",
    "1. Turn the dial to 2. ¦Wait.",
    "It said 'Done.' then quit. ¦It was . . . odd.",
    "2 cups flour\n¦1 tsp salt",
    "She joined AT&T. ¦Press Ctrl+C. ¦Meet at 5 Elm Ave. NW today.",
    "The line has no stop and is quite long\n¦The next one starts afresh",
]


def texts(segments):
    return [segment.text for segment in segments]


@pytest.mark.parametrize("marked", CUTS)
def test_cuts(marked):
    text = marked.replace("¦", "")
    assert texts(cut(text)) == marked.split("¦")
    assert cut(list(text)) == cut(text)


@pytest.mark.parametrize("language", ["de", "de_DE", None])
def test_german_ordinals_and_abbreviations(language):
    sentences = ["Am 3. Oktober kommt z. B. Nr. 5 bzw. Hans. ", "Gut."]
    assert texts(cut("".join(sentences), language=language)) == sentences


@pytest.mark.parametrize(
    ("language", "marked"),
    [
        ("es", "Las FF. AA. de EE. UU. votan. ¦Vivo en EE. UU. ¦Es grande."),
        ("es", "—¿Vienes? —preguntó. ¦—Sí."),
        ("fr", "« Quoi\xa0!\xa0» dit-il. ¦« Rien. » ¦Il partit."),
        ("de", "Karl V. wohnt Hauptstr. 5 oben. ¦Nehmen Sie die 5. ¦Dort ist der 2. Platz."),
        ("hi", "प्रो. ए. पी. शर्मा आए। ¦ठीक है।"),
    ],
)
def test_cuts_in_other_languages(language, marked):
    text = marked.replace("¦", "")
    assert texts(cut(text, language=language)) == marked.split("¦")
    assert cut(list(text), language=language) == cut(text, language=language)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("width", [30, 40, 60, 72])
def test_hard_wraps_are_not_ends(width, line_end):
    prose = (
        "Last winter my good friend Marta drove from Lisbon to see Dr. Vale, whom I met in 1998 "
        "when Peter Orr still ran the clinic. Nobody there remembered Marta, although I had "
        "written twice before Christmas."
    )
    segments = cut(line_end.join(textwrap.wrap(prose, width)))
    assert [segment.text.split() for segment in segments] == [
        segment.text.split() for segment in cut(prose)
    ]


@pytest.mark.parametrize(
    ("sentence", "needs"),
    [("It rained.", " "), ("Really?", " "), ("It is 42.", " "), ("好。", "你"), ("# Title", "\n")],
)
def test_a_plain_end_needs_one_more_character(sentence, needs):
    segmenter = Segmenter(language="en")
    assert segmenter.push(sentence) == []
    assert [segment.text.strip() for segment in segmenter.push(needs)] == [sentence]


@pytest.mark.parametrize(
    "text",
    [
        "Done.",
        "Is it?",
        '"Go!"',
        "It came to 42.",
        "At 6 p.m.",
        "No.",
        "好。",
        "Well...",
        "a line\n",
        "So do I.",
        "See example.com.",
    ],
)
def test_idle_releases_a_finished_sentence(text):
    segmenter = Segmenter(language="en")
    assert segmenter.push(text) == []
    assert segmenter.idle() == [SegmentText(text, ends_sentence=True)]
    assert segmenter.buffered == 0


@pytest.mark.parametrize(
    ("text", "rest"),
    [
        ("Ask Dr.", " Vale now."),
        ("Ask Dr. ", "Vale now."),
        ("Drawn by T. K.", " Marsh."),
        ("Fruit, e.g.", " figs."),
        ("1.", " Mix it."),
        ("Read [step one.", " Go](http://a.org) now."),
        ("Read [this](http://example.", "com) now."),
        ("Open https://example.", "com now."),
        ("Write to jo@example.", "org now."),
        ("Half a sent", "ence."),
        ("Oh <|emotion:a.", "we|> my."),
    ],
)
def test_idle_keeps_an_unfinished_sentence(text, rest):
    segmenter = Segmenter(language="en", tags=TAGS)
    assert segmenter.push(text) + segmenter.idle() + segmenter.idle() == []
    assert segmenter.buffered == len(text)
    assert texts(segmenter.push(rest) + segmenter.flush()) == [text + rest]


@pytest.mark.parametrize(
    ("text", "longer"),
    [
        *[(text, True) for text in ("It is $18.", "Pi is 3.", "Pay $1,999.", "Ping 192.168.")],
        *[(text, False) for text in ("", "Done.", "It is $18.40.", "At 9:30.", "Born in 1974.")],
    ],
)
def test_a_stall_inside_a_number_is_given_longer(text, longer):
    segmenter = Segmenter(language="en")
    segmenter.push(text)
    assert segmenter.patience >= 3 if longer else segmenter.patience == 1


def test_eager_ends_only_the_first_segment_at_a_clause():
    assert cut(
        "On May 3, 2031 at 9:30 we paid 1,250, then left, tired. Yes, we did.", eager=True
    ) == [
        SegmentText("On May 3, 2031 at 9:30 we paid 1,250, ", ends_sentence=False),
        SegmentText("then left, tired. ", ends_sentence=True),
        SegmentText("Yes, we did.", ends_sentence=True),
    ]


@pytest.mark.parametrize(
    "marked",
    [
        "one two three four, ¦five six seven",
        "one, two three four five six ¦seven",
        "the town has now spent ¦$2.5 million",
        "one two three four ¦[five six](a.org/b)",
        "one two three four ¦<|emotion:a b c|> five",
        "x" * 30 + "¦" + "x" * 30 + "¦x",
        "好" * 20 + "，¦" + "好" * 30 + "¦好",
        "x" * 28 + "¦👨\u200d👩\u200d👧",
    ],
)
def test_an_overlong_segment_ends_at_the_best_place(marked):
    segments = cut(marked.replace("¦", ""), max_chars=30, tags=TAGS)
    assert texts(segments) == marked.split("¦")
    assert not segments[0].ends_sentence


def test_the_first_segment_has_its_own_limit():
    lengths = [len(segment.text) for segment in cut("word " * 14, first_max_chars=10, max_chars=30)]
    assert lengths == [10, 30, 30]


def test_a_tag_goes_with_the_words_after_it():
    text = ["<|emotion:awe|>\nLook.", "<|emotion:a. b|>Wow."]
    assert texts(cut("".join(text), tags=TAGS)) == text


def test_surrogate_halves_are_joined_and_lone_ones_replaced():
    assert texts(passages(["Hi \ud83c", "", "\udf89 \udf89a\ud83c", "b\ud83c"])) == [
        "Hi 🎉 \ufffda\ufffdb\ufffd"
    ]


@pytest.mark.parametrize("unit", ["word ", "x", ".", "[", "<a ", "a. ", " ", "\n", "Dr. ", "好"])
def test_work_is_linear_in_endless_text(unit, monkeypatch):
    looked_at = []
    window = segmenter_module.Window
    monkeypatch.setattr(
        segmenter_module,
        "Window",
        lambda text, *rest: looked_at.append(len(text)) or window(text, *rest),
    )
    text = unit * (4000 // len(unit))
    segmenter = Segmenter(language="en")
    segmenter.push(text)
    assert segmenter.buffered < 400
    assert sum(looked_at) < 3 * len(text)


def test_a_run_of_spaces_is_tried_as_a_cut_only_at_its_end():
    text = "word" + " " * 200 + "word"
    assert [end.start() for end in segmenter_module._WORD_ENDS[0].finditer(text)] == [204]


@settings(max_examples=200, deadline=None)
@given(
    awkward_text,
    st.sampled_from([1, 7, 25, 300]),
    st.sampled_from([{}, {"eager": True}, {"eager": True, "growth": 1.5}]),
    st.sampled_from(["en", "de", None]),
    st.integers(0, 99),
)
def test_any_fragments_give_the_same_segments_and_lose_nothing(text, limit, eager, language, seed):
    text = text.encode("utf-8", "replace").decode()
    options = {"max_chars": limit, "language": language, "tags": TAGS, **eager}
    segments = cut(text, **options)
    assert "".join(texts(segments)) == text
    assert all(0 < len(segment.text) <= limit for segment in segments)
    assert cut(list(text), **options) == segments
    assert cut(fragments(text, random.Random(seed)), **options) == segments


@settings(max_examples=40, deadline=None)
@given(st.lists(st.tuples(awkward_text, st.sampled_from(["idle", "flush"])), max_size=4))
def test_pauses_and_flushes_lose_nothing(steps):
    segmenter, segments, sent = Segmenter(max_chars=20, tags=TAGS), [], ""
    for text, action in steps:
        sent += (text := text.encode("utf-8", "replace").decode())
        segments += segmenter.push(text) + getattr(segmenter, action)()
    assert "".join(texts(segments + segmenter.flush())) == sent
    assert all(0 < len(segment.text) <= 20 for segment in segments)


@pytest.mark.parametrize(
    ("text", "ended"),
    [("We can go ", False), ("If so,", False), ("It is 3.14", False), ('Ask the "Dr." ', True)],
)
def test_a_flush_in_mid_sentence_does_not_end_it(text, ended):
    assert cut(text) == [SegmentText(text, ends_sentence=ended)]


@pytest.mark.parametrize(
    "marked",
    [
        "If so, ¦we go, we eat, ¦we sleep, and we come home, all of us. ¦Then, at last, we rest.",
        "Yes. ¦The train that leaves at noon is full, ¦so take the next, please.",
        "Oh, ¦a—bb; ¦ccc: ¦dddd eeee ffff gggg hhhh iiii.",
    ],
)
def test_eager_segments_grow_by_the_last_clause_that_fits(marked):
    text, options = marked.replace("¦", ""), {"eager": True, "growth": 2.0}
    assert texts(cut(text, **options)) == texts(cut(list(text), **options)) == marked.split("¦")
    assert not any(segment.endswith(", ") for segment in texts(cut(text, growth=2.0)))
