"""Text is prepared as the makers prepare it, and cut so that the model says all of it."""

import pickle

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from seeded_pocket import published_config, write_tokenizer
from tokenizers import Tokenizer, models

from legato.models.pocket.config import PocketConfig
from legato.models.pocket.options import PocketOptions
from legato.models.pocket.prompter import MOST_FRAMES, MOST_TOKENS, PocketPrompter, prepare
from legato.models.pocket.tokenizer import read_tokenizer

LAYOUTS = "english", "french", "german", "spanish", "english_2m_2026-10"
CONFIGS = [PocketConfig.model_validate(published_config(name)) for name in LAYOUTS]


@pytest.fixture(scope="module", params=["tokenizers", "sentencepiece"])
def prompter(request, tmp_path_factory):
    path = write_tokenizer(tmp_path_factory.mktemp("pocket"), request.param, 1000)
    table = CONFIGS[0].flow_lm.lookup_table
    table = table.model_copy(update={"tokenizer": request.param, "n_bins": 1000})
    made = PocketPrompter(CONFIGS[0], read_tokenizer(path, table), "en", None, PocketOptions())
    return pickle.loads(pickle.dumps(made))  # as a worker gets it


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text("aéß Z5.,;:!?…-–—\"'“”’«»()]¿\n", min_size=1), st.sampled_from(CONFIGS))
def test_a_sentence_is_prepared_as_the_makers_do(text, config):
    from pocket_tts.models.text_chunking import prepare_text_prompt

    assume(any(map(str.isalnum, text)))
    rules = config.remove_semicolons, True, True, config.replace_characters
    assert prepare(text, config) == prepare_text_prompt(text, False, *rules)[0]


def test_a_digit_has_more_time_than_a_letter(prompter):
    digits, marks = (prompter.prompt(f"Call {each * 11}.") for each in "1;")
    assert len(digits.tokens) <= len(marks.tokens) + 1
    assert digits.max_frames >= marks.max_frames + 11 * 12.5 / 3 - 1


def test_any_text_gives_a_prompt_that_the_cache_holds(prompter):
    assert prompter.prompt("… !") is None
    for text in "a" + "\u0301" * 500, "a\ud83d b", "<s> </s> <pad>", "1" * 49:
        prompt = prompter.prompt(text)
        assert len(prompt.tokens) <= MOST_TOKENS and prompt.max_frames <= MOST_FRAMES
        assert min(prompt.tokens) > 3 and max(prompt.tokens) < 1000


def test_a_script_that_the_model_never_heard_is_left_out(prompter):
    assert [prompter.readable(word).strip() for word in ("café", "你好", "да")] == ["café", "", ""]


def test_a_letter_that_the_tokenizer_lacks_is_its_unknown_token(tmp_path):
    theirs = Tokenizer(models.Unigram([("<unk>", 0.0), ("a", -1.0)], 0))
    theirs.add_special_tokens(["<unk>"])
    theirs.save(str(path := tmp_path / "tokenizer.json"))
    assert read_tokenizer(path, CONFIGS[0].flow_lm.lookup_table).encode("Aa") == [0, 1]
