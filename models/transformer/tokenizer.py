"""A tokenizer for which users' text is only ever text."""

import json
import re
from pathlib import Path

from tokenizers import Tokenizer

from ...errors import ModelError

_MARKUP = re.compile(r"<.+>")


class TextTokenizer:
    """Structural tokens come from ``token`` alone; ``encode`` spells them out as characters."""

    def __init__(self, folder: Path, vocab_size: int) -> None:
        self._path = folder / "tokenizer.json"
        try:
            spec = json.loads(self._path.read_bytes())
            for token in spec["added_tokens"]:
                token["special"] = token["special"] or bool(_MARKUP.fullmatch(token["content"]))
            self._tokenizer = Tokenizer.from_str(json.dumps(spec))
        except Exception as error:  # the library raises plain Exception
            raise ModelError(f"cannot read {self._path}: {error}") from error
        self._tokenizer.encode_special_tokens = True
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self.structural: dict[str, int] = {
            token["content"]: self.token(token["content"])
            for token in spec["added_tokens"]
            if token["special"] and token["content"] != spec["model"].get("unk_token")
        }
        self._reserved = frozenset(self.structural.values())
        highest = max(self._tokenizer.get_vocab().values())
        if highest >= vocab_size:
            raise ModelError(
                f"{self._path} has ids up to {highest}, but the model embeds {vocab_size} tokens; "
                "use the tokenizer that came with the weights"
            )

    def token(self, name: str) -> int:
        """The id of one whole token that the prompt's layout needs."""
        found: int | None = self._tokenizer.token_to_id(name)
        if found is None:
            raise ModelError(f"{self._path} has no {name}; use the tokenizer of this model")
        return found

    def encode(self, text: str) -> list[int]:
        """Tokenize ``text`` with nothing added around it."""
        whole = text.encode(errors="ignore").decode()  # the library refuses lone surrogates
        ids = self._tokenizer.encode(whole, add_special_tokens=False).ids
        # A word-level vocabulary can hold the structural tokens as ordinary words too.
        return [token for token in ids if token not in self._reserved]
