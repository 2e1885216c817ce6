"""GPT-SoVITS's text side: the phones of a segment and of the voice's transcript."""

import functools
from pathlib import Path
from typing import Self

from ...errors import TooLargeError
from ...text.phonetics import to_arpabet
from ..description import Prompter, Reference, Voice
from .options import SovitsOptions
from .prompt import MOST_PHONES, ClipVoice, Phrase, SovitsPrompt
from .text import english
from .text.phrases import read_phrase
from .text.runs import guess_spoken_language
from .text.supplies import require_language

# About 20 s. The model skips words in longer segments, and none of one is heard until its end.
SEGMENT_PHONES = 200
# More than this is taken to have too many phones, which spares reading it.
_MOST_CHARACTERS = 600


class SovitsPrompter(Prompter[SovitsPrompt]):
    def __init__(self, tokenizer: Path, voice: Voice | Reference, options: SovitsOptions) -> None:
        self._tokenizer = tokenizer
        self._language = options.language and options.language.partition("-")[0]
        transcript = voice.transcript if isinstance(voice, Reference | ClipVoice) else None
        self._transcript = transcript or ""
        self._voice_language = guess_spoken_language(self._transcript[:_MOST_CHARACTERS]) or "en"
        require_language(self._language or "en")
        require_language(self._voice_language)
        self._segments = 0
        self._latest: tuple[str, Phrase | None] = ("", None)

    def pronounce(self, word: str) -> str | None:
        phones = to_arpabet(word)
        return english.pronounced(phones) if phones else None

    def succeed(self, earlier: Self) -> None:
        self._segments = earlier._segments

    def fits(self, spoken: str) -> bool:
        return len(spoken) <= _MOST_CHARACTERS and _fits(self._phrase(spoken), SEGMENT_PHONES)

    def prompt(self, spoken: str) -> SovitsPrompt | None:
        self._segments += 1
        if not (segment := self._phrase(spoken)):
            return None
        transcript = _read_transcript(self._transcript, self._voice_language, self._tokenizer)
        return SovitsPrompt(self._segments, segment, transcript)

    def _phrase(self, spoken: str) -> Phrase | None:
        """``prompt`` follows ``fits``, so one text is kept."""
        if spoken != self._latest[0]:
            phrase = read_phrase(spoken, self._language, self._voice_language, self._tokenizer)
            self._latest = spoken, phrase
        return self._latest[1]


def _fits(phrase: Phrase | None, most: int) -> bool:
    return phrase is None or len(phrase.phones) <= most


@functools.lru_cache(maxsize=256)
def _read_transcript(text: str, language: str, tokenizer: Path) -> Phrase | None:
    if len(text) <= _MOST_CHARACTERS:
        phrase = read_phrase(text, language, language, tokenizer)
        if _fits(phrase, MOST_PHONES):
            return phrase
    raise TooLargeError(
        f"the voice's transcript has more than {MOST_PHONES} phones; "
        "give only the words of its clip, which should last 3 to 10 s"
    )
