"""Qwen's byte-level BPE, which is published as vocab.json and merges.txt."""

import json
from pathlib import Path
from typing import Any

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from ...runtime.checkpoints.files import read_json
from ...runtime.transformer.tokenizer import TextTokenizer

# Tokens never span two of these pieces.
PIECE = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)


class QwenTokenizer(TextTokenizer):
    files = "vocab.json", "tokenizer.json"

    def read_spec(self, path: Path) -> dict[str, Any]:
        if path.name != "vocab.json":
            return super().read_spec(path)
        # The library's own reader would take a byte-order mark for part of the first line.
        lines = path.with_name("merges.txt").read_text(encoding="utf-8-sig").splitlines()
        pairs = (line.split(" ") for line in lines if line and not line.startswith("#version"))
        tokenizer = Tokenizer(models.BPE(read_json(path), [(a, b) for a, b in pairs]))
        tokenizer.normalizer = normalizers.NFC()
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
            [
                pre_tokenizers.Split(Regex(PIECE), behavior="isolated"),
                pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
            ]
        )
        added = read_json(path.with_name("tokenizer_config.json"))["added_tokens_decoder"]
        tokenizer.add_special_tokens([added[n]["content"] for n in sorted(added, key=int)])
        spec: dict[str, Any] = json.loads(tokenizer.to_str())
        return spec
