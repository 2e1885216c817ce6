"""Prompts, lengths, options and the schedule, against the authors' package."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from seeded_omnivoice import STRUCTURAL

from legato.models.omnivoice import instruct
from legato.models.omnivoice.languages import language_id
from legato.models.omnivoice.layout import TAGS, Layout
from legato.models.omnivoice.length import DEFAULT_PACE, estimate_frames, pace_of
from legato.models.omnivoice.options import OmniVoiceOptions
from legato.models.omnivoice.prompter import SAFE_FRAMES
from legato.runtime.transformer.tokenizer import TextTokenizer
from legato.text.end_marks import with_end_mark
from legato.text.unheard import SENTENCES, unheard_sentence

PIECES = ["Hello", " there", " ", "\t", "\n", "\r", "\u3000", "你", "好", "（", "）", ".", "”", "é"]
PIECES += ["[laughter]", "[sigh]", "[question-ah]", "[B EY1 S]", "[sighs]"]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map("".join).filter(str.strip)


@pytest.fixture(scope="module")
def layout(omni_folder):
    return Layout(TextTokenizer(omni_folder, 1100))


@given(text=texts, transcript=st.none() | texts)
def test_prompt_tokens_equal_the_packages(layout, package, text, transcript):
    import torch
    from omnivoice.utils.text import add_punctuation

    clip = None if transcript is None else torch.zeros(8, 0, dtype=torch.long)
    marked = transcript and add_punctuation(transcript)
    expected = package._prepare_inference_inputs(
        text, 0, marked, clip, "de", "whisper, british accent"
    )
    options = OmniVoiceOptions(language="German", instruct="耳语，British accent")
    tokens = layout.tokens(text, transcript and with_end_mark(transcript), options)
    assert tokens == expected["input_ids"][0, 0].tolist()


def test_structural_tokens_in_text_stay_text(layout, package):
    structural = package.text_tokenizer.convert_tokens_to_ids(STRUCTURAL)
    typed = "".join(STRUCTURAL)
    tokens = layout.tokens(typed, typed, OmniVoiceOptions())
    assert [token for token in tokens if token in structural] == structural
    assert len(tokens) > len(typed)


def test_every_character_weighs_what_the_package_says(package):
    weigh = package.duration_estimator.calculate_total_weight
    for point in [*range(0x10000), *range(0x10000, 0x110000, 97), 0x20000, 0x20001]:
        assert pace_of("a" + chr(point), 1) == weigh("a" + chr(point)), hex(point)


@given(text=st.text(), transcript=texts, frames=st.integers(25, 750), speed=st.floats(0.25, 4))
def test_length_equals_the_packages(package, text, transcript, frames, speed):
    expected = package._estimate_target_tokens(text, transcript, frames, speed)
    assert estimate_frames(text, pace_of(transcript, frames), speed) == expected


@given(
    segments=st.lists(texts | st.text(min_size=1, max_size=300), min_size=1, max_size=3),
    speed=st.floats(0.25, 4),
)
def test_only_a_canvas_of_safe_length_ever_goes_without_a_reference(omni, segments, speed):
    model = omni.description
    prompter = model.prompter(model.voices[0], OmniVoiceOptions(speed=speed))
    first, *rest = (canvas for text in segments for canvas in prompter.prompt(text).canvases)
    assert first.sets_voice
    assert first.frames >= SAFE_FRAMES
    assert not any(canvas.sets_voice or canvas.unheard for canvas in rest)


def test_each_unheard_sentence_is_as_long_as_a_reference_should_be():
    for language, sentence in SENTENCES.items():
        assert language_id(language) == language
        assert 4 <= estimate_frames(sentence, DEFAULT_PACE, 1) / 25 <= 8


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        (None, "Café?", "en"),
        (None, "42", "en"),
        (None, "[laughter] OK，好。", "zh"),
        (None, "了解です。", "ja"),
        (None, "ハイ。", "ja"),
        (None, "네.", "ko"),
        (None, "Да.", "ru"),
        (None, "नमस्ते", "hi"),
        ("uk", "Так.", "uk"),
        ("ja", "OK.", "ja"),
        ("arz", "أيوه", "arb"),
        ("bo", "ལགས་སོ།", "en"),
    ],
)
def test_the_unheard_sentence_fits_the_language_or_else_the_script(language, text, expected):
    assert unheard_sentence(language, text) == SENTENCES[expected]


def test_every_language_of_the_package_is_known_by_name_and_id(package):
    from omnivoice.utils.lang_map import LANG_NAME_TO_ID

    for name, code in LANG_NAME_TO_ID.items():
        assert language_id(name.title()) == language_id(code) == code


@pytest.mark.parametrize(
    ("given_as", "code"),
    [("en-US", "en"), ("pt_BR", "pt"), ("zh-Hans-CN", "zh"), ("ar-EG", "arb"), ("auto", None)],
)
def test_language_tags_are_understood(given_as, code):
    assert OmniVoiceOptions(language=given_as).language == code


@given(data=st.data(), text=st.sampled_from(["Hello", "你好"]))
def test_traits_are_worded_or_refused_as_the_package_does(package, data, text):
    from omnivoice.models.omnivoice import _INSTRUCT_ALL_VALID, _resolve_instruct

    for trait in _INSTRUCT_ALL_VALID:
        assert instruct.parse_traits(trait)
    items = data.draw(st.lists(st.sampled_from([*sorted(_INSTRUCT_ALL_VALID), "loud"]), max_size=3))
    asked = " ,".join(items).title()
    try:
        expected = _resolve_instruct(asked, use_zh=text != "Hello") or ""
    except ValueError:
        with pytest.raises(ValueError, match=r"keep one|not a voice trait"):
            instruct.parse_traits(asked)
    else:
        assert instruct.word_traits(instruct.parse_traits(asked), text) == expected


@pytest.mark.parametrize(
    ("option", "value", "hint"),
    [
        ("language", "Englsh", "english"),
        ("language", "<|lang_end|>", "not a known language"),
        ("instruct", "femal", "female"),
        ("steps", "0", "greater"),
        ("guidance", "nan", "finite"),
        ("position_temperature", "-1", "greater"),
    ],
)
def test_a_bad_option_is_named_with_its_fix(option, value, hint):
    with pytest.raises(ValidationError, match=rf"(?s){option}.*{hint}"):
        OmniVoiceOptions(**{option: value})


def test_tags_are_sounds_and_phones_only():
    text = "[laughter] [B EY1 S] [AH0] [surprise-oh] [OK] [see below] [1] [A B]"
    assert TAGS.findall(text) == ["[laughter]", "[B EY1 S]", "[AH0]", "[surprise-oh]"]


@pytest.mark.parametrize(
    ("instructions", "traits"),
    [
        (
            "An old woman with a British accent, whispering.",
            "female, elderly, whisper, british accent",
        ),
        ("Very low pitch. Male, not female; as if talking to a child.", "male, very low pitch"),
        ("Be kind.", None),
    ],
)
def test_instructions_become_traits_unless_traits_are_given(omni, instructions, traits):
    def tokens(**options):
        model = omni.description
        prompt = model.prompter(model.voices[0], OmniVoiceOptions(**options)).prompt("Hi.")
        return [canvas.tokens.tolist() for canvas in prompt.canvases]

    assert tokens(instructions=instructions) == tokens(instruct=traits)
    assert tokens(instructions=instructions, instruct="child") == tokens(instruct="child")
    assert instruct.traits_asked_for(instructions, cloned=True) == (
        "whisper" if "whisper" in instructions else None
    )
