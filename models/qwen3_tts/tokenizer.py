"""Qwen's byte-level BPE, which is published as vocab.json and merges.txt."""

from operator import itemgetter
from pathlib import Path
from typing import Any

from ...runtime.checkpoints.files import read_json
from ...runtime.transformer.tokenizer import TextTokenizer

# Tokens never span two of these pieces.
_PIECE = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_FLAGS = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)


class QwenTokenizer(TextTokenizer):
    files = "vocab.json", "tokenizer.json"

    def read_spec(self, path: Path) -> dict[str, Any]:
        if path.name != "vocab.json":
            return super().read_spec(path)
        lines = path.with_name("merges.txt").read_text(encoding="utf-8-sig").splitlines()
        merges = [line for line in lines if line and not line.startswith("#version")]
        split = {"type": "Split", "pattern": {"Regex": _PIECE}, "behavior": "Isolated"}
        in_bytes = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}
        steps = [split | {"invert": False}, in_bytes | {"trim_offsets": False}]
        return {
            "version": "1.0",
            "added_tokens": [_FLAGS | token for token in _added_tokens(path.parent)],
            "normalizer": {"type": "NFC"},
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
            "model": {"type": "BPE", "vocab": read_json(path), "merges": merges},
        }


def _added_tokens(folder: Path) -> list[dict[str, Any]]:
    """In the order of their ids. Each release of transformers saves them in another file."""
    tokens: list[dict[str, Any]] = []
    if (path := folder / "tokenizer.json").exists():
        tokens = read_json(path)["added_tokens"]
    elif (path := folder / "added_tokens.json").exists():
        tokens = [{"id": number, "content": text} for text, number in read_json(path).items()]
    if (path := folder / "tokenizer_config.json").exists() or not tokens:
        listed = read_json(path).get("added_tokens_decoder", {})
        tokens = [token | {"id": int(number)} for number, token in listed.items()] or tokens
    return sorted(tokens, key=itemgetter("id"))
