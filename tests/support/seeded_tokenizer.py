"""A tokenizer.json with one token a byte."""

from tokenizers import Tokenizer, decoders, models, pre_tokenizers


def write_tokenizer(folder, special_tokens):
    """Bytes take ids 0 to 255 and the special tokens follow, in order."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: n for n, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(list(special_tokens))
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer
