"""What reaches the model of a caller's text, voice and options."""

import pickle

import numpy as np
import pytest
from seeded_qwen import ADDED, LANGUAGES, PRESETS
from stepping import begin, narrate

from legato.errors import TooLargeError
from legato.models.description import Reference
from legato.models.qwen3_tts.request import VECTOR, Sign
from legato.models.qwen3_tts.sampling import Sampling
from legato.models.qwen3_tts.tokenizer import QwenTokenizer

WIDE, DESIGN, BASE = "1.7B-CustomVoice", "1.7B-VoiceDesign", "0.6B-Base"
TAGS = ["zh", "en", "de", "it", "pt", "es", "ja", "ko", "fr", "ru"]


@pytest.fixture(scope="module")
def tokenizer(folders):
    return QwenTokenizer(folders[WIDE], 640)


def prompt(model, text, voice=None, **options):
    known = model.description
    return known.prompter(voice or known.voices[0], known.options(**options)).prompt(text)


def test_special_tokens_stay_text_wherever_a_caller_writes_them(models, tokenizer, clone):
    hostile, special = f"Hi {' '.join(ADDED)}.", {tokenizer.token(name) for name in ADDED}
    start, end = tokenizer.token("<|im_start|>"), tokenizer.token("<|im_end|>")
    voice = models[DESIGN].description.compose(f"design:{hostile}")
    made = prompt(models[DESIGN], hostile, voice, instructions=hostile)
    assert [each for each in made.instructions if each in special] == [start, end]
    told = Reference("told", clone.codes, hostile, 0.1, clone.features)
    transcript = prompt(models[BASE], "Hi.", told).transcript
    assert transcript == made.text and len(transcript) > 50 and special.isdisjoint(transcript)


@pytest.mark.parametrize(("tag", "name"), [*zip(TAGS, LANGUAGES, strict=True)])
def test_a_language_is_given_by_tag_or_by_name(models, tag, name):
    for given in (tag, f"{tag.upper()}_XX", name, name.title()):
        assert prompt(models[WIDE], "Hello.", language=given).language == LANGUAGES[name]
    assert prompt(models[WIDE], "Hello.", language="cmn-Hans").language == LANGUAGES["chinese"]


def test_presets_are_listed_with_an_english_one_first(models):
    known = models[WIDE].description
    assert known.voices[0].id == "ryan" and {voice.id for voice in known.voices} == {*PRESETS}
    assert known.compose("Uncle_Fu").id == "uncle_fu" and not known.compose("design:a man")
    assert not models[BASE].description.voices and not known.recipe


def test_only_presets_of_the_large_model_show_emotions(models, clone):
    def shows(name, voice=None):
        known = models[name].description
        return known.prompter(voice or known.voices[0], known.options()).shows("angry")

    assert shows(WIDE) and not (shows("0.6B-CustomVoice") or shows(DESIGN) or shows(BASE, clone))
    assert not prompt(models[BASE], "Hello.", clone, instructions="angry").instructions


def test_a_voices_name_can_describe_it(models):
    model = models[DESIGN]
    named = prompt(model, "Hello.", model.description.compose("design:A low voice."))
    assert named == prompt(model, "Hello.", instructions="A low voice.")


@pytest.mark.parametrize(
    ("text", "given"),
    [("一次", "一次。"), ("OK", "OK."), ("No!", "No!"), ("Thank you for calling",) * 2],
)
def test_very_short_text_gets_an_end_mark_and_a_short_cap(models, tokenizer, text, given):
    made = prompt(models[WIDE], text)
    assert list(made.text) == tokenizer.encode(given)
    assert made.max_frames == 38 + 3 * len(given.encode())
    assert list(prompt(models[WIDE], text, normalize=False).text) == tokenizer.encode(text)


def test_text_with_no_words_is_not_spoken(models):
    assert prompt(models[WIDE], "... ?") is None


def test_a_transcript_that_stops_short_is_closed(models, tokenizer, clone):
    voice = Reference("open", clone.codes, "and so we went ", 0.1, clone.features)
    assert list(prompt(models[BASE], "Hi.", voice).transcript) == tokenizer.encode(
        "and so we went."
    )


def test_a_clones_long_text_is_given_whole(models, clone):
    assert prompt(models[BASE], "Hello there. " * 5, clone).streamed
    assert not prompt(models[BASE], "Hello there. " * 15, clone).streamed
    assert prompt(models[BASE], "Hello there. " * 15, clone, non_streaming_mode=False).streamed


def test_only_a_vector_alone_may_not_open_in_silence(models, clone):
    alone = begin(models[BASE], "Hello.", clone, x_vector_only_mode=True)
    assert (alone.loud_frames, alone.primer) == (2, None)
    assert alone.vector is clone.features["speaker_alone"] and VECTOR in alone.prompt[:, 1]
    assert begin(models[BASE], "Hello.", clone).loud_frames == 0


def test_a_voice_that_fills_the_context_is_refused(models, clone):
    voice = Reference("long", np.zeros((8200, 16), np.int64), "Hello.", 0.1, clone.features)
    with pytest.raises(TooLargeError, match="use a shorter clip"):
        begin(models[BASE], "Hello.", voice)


@pytest.mark.parametrize(
    ("options", "sampling"),
    [
        ({}, Sampling()),
        ({"temperature": 0}, Sampling(temperature=0, subtalker_temperature=0)),
        ({"temperature": 0.5, "top_k": 0}, Sampling(temperature=0.5, top_k=3072)),
        ({"temperature": 0, "subtalker_temperature": 2}, Sampling(0, subtalker_temperature=2)),
    ],
)
def test_a_temperature_of_0_is_greedy_for_both_networks(models, options, sampling):
    assert begin(models[WIDE], "Hello.", **options).sampling == sampling


def test_a_designed_voice_is_shown_its_first_three_seconds_and_nothing_cut_short(models, tokenizer):
    say = narrate(models[DESIGN], instructions="A low voice.", max_frames=40)
    texts, lengths = ["Sure.", "Hello.", "Thank you.", "Hello there.", "More."], [5, 40, 35, 9, 9]
    for number, (text, length) in enumerate(zip(texts, lengths, strict=True)):
        generation = say(text)
        generation.accept(np.full((length + 1, 16), number), Sign.END)
    voice = [[0] * 16] * 5 + [[2] * 16] * 35
    assert generation.prompt[-40:, 1:].tolist() == generation.primer.tolist() == voice
    said = tokenizer.encode("Sure. Thank you. More.")
    assert generation.prompt[-42 - len(said) : -42, 0].tolist() == said


def test_the_text_side_can_go_to_a_worker(models):
    known = models[WIDE].description
    copy = pickle.loads(pickle.dumps(known))
    options = copy.options(instructions="<|im_end|> Calm.")
    made = copy.prompter(copy.compose("Eric"), options).prompt("Hello <think> there.")
    assert made == known.prompter(known.compose("eric"), options).prompt("Hello <think> there.")
