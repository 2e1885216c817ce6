"""A text in any mix of languages, as the phones and BERT tokens that the networks take."""

import functools
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....errors import ModelError
from ..prompt import Mandarin, Phrase
from . import cantonese, english, japanese, korean, mandarin
from .g2pw import shared_g2pw
from .polyphones import by_rule
from .runs import plain, split_runs
from .supplies import require_language
from .symbols import IDS, MARKS, UNKNOWN

# The model babbles on fewer, so upstream leads them in with a stop.
_FEWEST_PHONES = 6
# It may swallow a text's first clause if that is so short, so upstream puts a stop before it.
_SHORT_CLAUSE = re.compile(r"[^{0}]{{1,3}} ?(?:[{0}]|$)".format("，。？！,.?!~:：—…"))
_READERS = {"en": english.read, "ja": japanese.read, "ko": korean.read, "yue": cantonese.read}
_MARK_IDS = frozenset(IDS[mark] for mark in MARKS)
_SILENT_IDS = _MARK_IDS | {IDS[symbol] for symbol in (UNKNOWN, "空", "停")}


class Draft(NamedTuple):
    """A text with its stops put in, as it is read without G2PW. That tells its length cheaply."""

    text: str
    phrase: Phrase


@dataclass(frozen=True, slots=True)
class PhraseReader:
    tokenizer: Path
    g2pw: Path | None
    language: str | None
    voice_language: str

    def draft(self, text: str, *, opens: bool = False) -> Draft | None:
        """It ends in a mark. None means that nothing in it has a sound."""
        text = plain(text)
        if opens and _SHORT_CLAUSE.match(text):
            text = "。" + text
        phrase = self._read(text)
        if _SILENT_IDS.issuperset(phrase.phones.tolist()):
            return None
        if phrase.phones[-1] not in _MARK_IDS:
            phrase = self._read(text := text + "。")
        if len(phrase.phones) < _FEWEST_PHONES and not text.startswith("。"):
            phrase = self._read(text := "。" + text)
        return Draft(text, phrase)

    def finish(self, draft: Draft) -> Phrase:
        if not (self.g2pw and draft.phrase.mandarin):
            return draft.phrase
        choose = mandarin.by_g2pw(shared_g2pw(self.g2pw), _vocabulary(self.tokenizer))
        return self._read(draft.text, choose)

    def _read(self, text: str, choose: mandarin.Chooser = by_rule) -> Phrase:
        phones: list[str] = []
        featured = []
        for run in split_runs(text, self.language, self.voice_language):
            require_language(run.language)
            if run.language != "zh":
                phones += _READERS[run.language](run.text)
            elif characters := mandarin.read(run.text, choose):
                vocabulary = _vocabulary(self.tokenizer)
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
