"""A tokenizer for which users' text is only ever text."""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

from tokenizers import Tokenizer

from ...errors import ModelError

_MARKUP = re.compile(r"<.+>")


class TextTokenizer:
    """Structural tokens come from ``token`` alone; ``encode`` spells them out as characters."""

    # The first of these that the folder has is read.
    files: ClassVar[Sequence[str]] = ("tokenizer.json",)

    def __init__(self, source: Path, vocab_size: int) -> None:
        """``source`` is the file, or its folder."""
        source = source.absolute()
        paths = [source] if source.is_file() else [source / name for name in self.files]
        self._path = next(filter(Path.exists, paths), paths[0])
        self._vocab_size = vocab_size
        try:
            spec = self.read_spec(self._path)
            for token in spec["added_tokens"]:
                token["special"] = token["special"] or bool(_MARKUP.fullmatch(token["content"]))
            self._tokenizer, self._encode = _build(spec | {"padding": None, "truncation": None})
        except ModelError:
            raise
        except Exception as error:  # the library raises plain Exception
            raise ModelError(f"cannot read {self._path}: {error}") from error
        model = spec["model"]
        self.structural: dict[str, int] = {
            token["content"]: self.token(token["content"])
            for token in spec["added_tokens"]
            if token["special"]
            # The unknown token stands for text. A unigram model names it by its id.
            and token["content"] != model.get("unk_token")
            and token["id"] != model.get("unk_id")
        }
        self._reserved = frozenset(self.structural.values())
        highest = max(self._tokenizer.get_vocab().values())
        if highest >= vocab_size:
            raise ModelError(
                f"{self._path} has ids up to {highest}, but the model embeds {vocab_size} tokens; "
                "use the tokenizer that came with the weights"
            )

    def __reduce__(self) -> tuple[type[Self], tuple[Path, int]]:
        """A copy reads the file again: the library's own pickle loses ``encode_special_tokens``."""
        return type(self), (self._path, self._vocab_size)

    def read_spec(self, path: Path) -> dict[str, Any]:
        """The content of a tokenizer.json. A subclass may make it from other files."""
        spec: dict[str, Any] = json.loads(path.read_bytes())
        return spec

    def token(self, name: str) -> int:
        """The id of one whole token that the prompt's layout needs."""
        found: int | None = self._tokenizer.token_to_id(name)
        if found is None:
            raise ModelError(f"{self._path} has no {name}; use the tokenizer of this model")
        return found

    def encode(self, text: str) -> list[int]:
        """Tokenize ``text`` with nothing added around it."""
        whole = text.encode(errors="ignore").decode()  # the library refuses lone surrogates
        ids = self._encode(whole, add_special_tokens=False).ids
        # A word-level vocabulary can hold the structural tokens as ordinary words too.
        return [token for token in ids if token not in self._reserved]


def _build(spec: dict[str, Any]) -> tuple[Any, Callable[..., Any]]:
    """The library's tokenizer, and its ``encode`` set to spell out special tokens."""
    tokenizer: Any = Tokenizer.from_str(json.dumps(spec))
    if hasattr(tokenizer, "compile"):  # tokenizers 1.0 and later
        tokenizer = tokenizer.compile()
        return tokenizer, partial(tokenizer.encode, encode_special_tokens=True)
    tokenizer.encode_special_tokens = True
    return tokenizer, tokenizer.encode
