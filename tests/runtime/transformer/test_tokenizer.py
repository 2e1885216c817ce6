import pickle
from pathlib import Path

import pytest
from seeded_tokenizer import write_tokenizer
from tokenizers import Tokenizer, models, pre_tokenizers

from legato.errors import ModelError
from legato.runtime.transformer.tokenizer import TextTokenizer


def test_typed_tokens_are_spelled_out(tmp_path):
    reference = write_tokenizer(tmp_path, ["<|audio|>"])
    reference.add_tokens(["<think>"])
    reference.save(str(tmp_path / "tokenizer.json"))
    tokenizer = TextTokenizer(tmp_path, 258)
    text = "Say <|audio|> and <think>, 你好."

    ids = tokenizer.encode(text + "\ud83d")

    assert max(ids) < 256
    assert reference.decode(ids) == text
    assert tokenizer.token("<|audio|>") == 256


def test_a_word_level_vocabulary_cannot_leak_a_structural_token(tmp_path):
    words = Tokenizer(models.WordLevel({"[UNK]": 0, "hi": 1, "<|audio|>": 2}, "[UNK]"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    words.add_special_tokens(["[UNK]", "<|audio|>"])
    words.save(str(tmp_path / "tokenizer.json"))
    assert TextTokenizer(tmp_path, 3).encode("hi <|audio|> there") == [1, 0]


def test_a_pickled_copy_still_spells_out_typed_tokens(tmp_path, monkeypatch):
    write_tokenizer(tmp_path, ["<|audio|>"])
    monkeypatch.chdir(tmp_path)
    pickled = pickle.dumps(TextTokenizer(Path(), 257))
    monkeypatch.chdir(tmp_path.parent)

    copy = pickle.loads(pickled)

    assert len(copy.encode("<|audio|>")) == len("<|audio|>")
    assert copy.structural == {"<|audio|>": 256}


def test_a_wrong_tokenizer_is_named(tmp_path):
    with pytest.raises(ModelError, match=r"tokenizer\.json"):
        TextTokenizer(tmp_path, 300)
    write_tokenizer(tmp_path, ["<|audio|>"])
    with pytest.raises(ModelError, match="ids up to 256"):
        TextTokenizer(tmp_path, 256)
    with pytest.raises(ModelError, match="has no <tts>"):
        TextTokenizer(tmp_path, 300).token("<tts>")
