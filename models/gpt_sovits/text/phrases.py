"""A text in any mix of languages, as the phones and BERT tokens that the networks take."""

import functools
import json
from pathlib import Path

import numpy as np

from ....errors import ModelError
from ..prompt import Mandarin, Phrase
from . import cantonese, english, japanese, korean, mandarin
from .runs import plain, split_runs
from .supplies import require_language
from .symbols import IDS, MARKS, UNKNOWN

# The model babbles on fewer, so upstream leads them in with a stop.
_FEWEST_PHONES = 6
_READERS = {"en": english.read, "ja": japanese.read, "ko": korean.read, "yue": cantonese.read}
_MARK_IDS = frozenset(IDS[mark] for mark in MARKS)
_SILENT_IDS = _MARK_IDS | {IDS[symbol] for symbol in (UNKNOWN, "空", "停")}


def read_phrase(text: str, language: str | None, usual: str, tokenizer: Path) -> Phrase | None:
    """It ends in a mark. None means that nothing in it has a sound."""

    def read(written: str) -> Phrase:
        return _join_runs(written, language, usual, tokenizer)

    text = plain(text)
    phrase = read(text)
    if _SILENT_IDS.issuperset(phrase.phones.tolist()):
        return None
    if phrase.phones[-1] not in _MARK_IDS:
        phrase = read(text := text + "。")
    return phrase if len(phrase.phones) >= _FEWEST_PHONES else read("。" + text)


def _join_runs(text: str, language: str | None, usual: str, tokenizer: Path) -> Phrase:
    phones: list[str] = []
    featured = []
    for run in split_runs(text, language, usual):
        require_language(run.language)
        if run.language != "zh":
            phones += _READERS[run.language](run.text)
        elif characters := mandarin.read(run.text):
            vocabulary = _vocabulary(tokenizer)
            pieces = ["[CLS]", *(written for written, _ in characters), "[SEP]"]
            tokens = [vocabulary.get(piece, vocabulary["[UNK]"]) for piece in pieces]
            repeats = [len(sounds) for _, sounds in characters]
            featured.append(
                Mandarin(len(phones), np.array(tokens, np.int64), np.array(repeats, np.int64))
            )
            phones += (sound for _, sounds in characters for sound in sounds)
    ids = [IDS.get(phone, IDS[UNKNOWN]) for phone in phones]
    return Phrase(np.array(ids, np.int64), tuple(featured))


@functools.lru_cache(maxsize=8)
def _vocabulary(tokenizer: Path) -> dict[str, int]:
    """BERT takes Han characters and marks one at a time, so its table is all that is needed."""
    try:
        table = json.loads(tokenizer.read_bytes())["model"]["vocab"]
        special = {name: table[name] for name in ("[CLS]", "[SEP]", "[UNK]")}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ModelError(
            f"cannot read {tokenizer}: {error!r}; use chinese-roberta-wwm-ext-large's"
        ) from error
    return {piece: token for piece, token in table.items() if len(piece) == 1} | special
