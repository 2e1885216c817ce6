"""The text's tokens, from either of the files that the makers publish."""

from pathlib import Path
from typing import Protocol

from ...errors import ModelError
from .config import LookupTable


class Tokenizer(Protocol):
    def encode(self, text: str) -> list[int]: ...


def read_tokenizer(path: Path, table: LookupTable) -> Tokenizer:
    if table.tokenizer in ("tokenizers", "json") or path.suffix == ".json":
        from ...runtime.transformer.tokenizer import TextTokenizer

        return TextTokenizer(path, table.n_bins)
    return _Pieces(path, table.n_bins)


class _Pieces:
    def __init__(self, path: Path, size: int) -> None:
        from sentencepiece import SentencePieceProcessor

        try:
            self._model = SentencePieceProcessor(model_proto=path.read_bytes())
            pieces = self._model.vocab_size()
        except (OSError, RuntimeError) as error:
            raise ModelError(f"{path} is not a SentencePiece model: download it again") from error
        if pieces != size:
            raise ModelError(
                f"{path} has {pieces} pieces, but the model embeds {size}; "
                "use the tokenizer that came with the weights"
            )

    def encode(self, text: str) -> list[int]:
        # The library refuses lone surrogates.
        tokens: list[int] = self._model.encode(text.encode(errors="ignore").decode())
        return tokens
