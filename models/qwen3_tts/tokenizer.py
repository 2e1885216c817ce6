"""Qwen's byte-level BPE, which is published as vocab.json and merges.txt."""

from pathlib import Path
from typing import Any

from ...runtime.checkpoints.files import read_json
from ...runtime.transformer.tokenizer import TextTokenizer

# Tokens never span two of these pieces.
_PIECE = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)


class QwenTokenizer(TextTokenizer):
    files = "vocab.json", "tokenizer.json"

    def read_spec(self, path: Path) -> dict[str, Any]:
        if path.name != "vocab.json":
            return super().read_spec(path)
        lines = path.with_name("merges.txt").read_text(encoding="utf-8-sig").splitlines()
        merges = [line for line in lines if line and not line.startswith("#version")]
        added = read_json(path.with_name("tokenizer_config.json"))["added_tokens_decoder"]
        split = {"type": "Split", "pattern": {"Regex": _PIECE}, "behavior": "Isolated"}
        in_bytes = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False}
        steps = [split | {"invert": False}, in_bytes | {"trim_offsets": False}]
        return {
            "version": "1.0",
            "added_tokens": [{"id": int(n), **added[n]} for n in sorted(added, key=int)],
            "normalizer": {"type": "NFC"},
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
            "model": {"type": "BPE", "vocab": read_json(path), "merges": merges},
        }
