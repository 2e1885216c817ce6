"""GPT-SoVITS's text side: the phones of a segment and of the voice's transcript."""

import functools
from dataclasses import replace
from pathlib import Path
from typing import Self

from ...errors import TooLargeError
from ...text.phonetics import to_arpabet
from ..description import Prompter, Reference, Voice
from .options import SovitsOptions
from .prompt import MOST_PHONES, AdaptedVoice, Phrase, SovitsPrompt, transcript_of
from .text import english
from .text.phrases import Draft, PhraseReader
from .text.runs import guess_language, guess_spoken_language
from .text.supplies import require_language

# About 20 s. The model skips words in longer segments, and none of one is heard until its end.
SEGMENT_PHONES = 200
# More than this is taken to have too many phones, which spares reading it.
_MOST_CHARACTERS = 600


class SovitsPrompter(Prompter[SovitsPrompt]):
    def __init__(
        self,
        tokenizer: Path,
        voice: Voice | Reference,
        options: SovitsOptions,
        *,
        g2pw: Path | None = None,
    ) -> None:
        language = options.language and options.language.partition("-")[0]
        transcript = transcript_of(voice)
        self._transcript = transcript or ""
        told = voice.clip_language if isinstance(voice, AdaptedVoice) else None
        voice_language = guess_spoken_language(self._transcript[:_MOST_CHARACTERS], told) or "en"
        require_language(language or "en")
        require_language(voice_language if transcript else "en")
        self._reader = PhraseReader(tokenizer, g2pw, language, voice_language)
        self._segments, self._has_spoken = 0, False
        self._latest: tuple[str, Draft | None] = ("", None)

    def pronounce(self, word: str) -> str | None:
        phones = to_arpabet(word)
        return english.pronounced(phones) if phones else None

    def succeed(self, earlier: Self) -> None:
        self._segments, self._has_spoken = earlier._segments, earlier._has_spoken

    def fits(self, spoken: str) -> bool:
        if len(spoken) > _MOST_CHARACTERS:
            return False
        draft = self._draft(spoken)
        return not draft or len(draft.phrase.phones) <= SEGMENT_PHONES

    def may_follow(self, earlier: str, sentence: str) -> bool:
        """One language is guessed for a whole segment's figures and Han characters."""
        return guess_language(earlier) == guess_language(sentence)

    def prompt(self, spoken: str) -> SovitsPrompt | None:
        self._segments += 1
        if not (draft := self._draft(spoken)):
            return None
        self._has_spoken, self._latest = True, ("", None)
        reader = replace(self._reader, language=self._reader.voice_language)
        transcript = _read_transcript(self._transcript, reader)
        return SovitsPrompt(self._segments, self._reader.finish(draft), transcript)

    def _draft(self, spoken: str) -> Draft | None:
        """``prompt`` follows ``fits``, so one text is kept."""
        if spoken != self._latest[0]:
            self._latest = spoken, self._reader.draft(spoken, opens=not self._has_spoken)
        return self._latest[1]


@functools.lru_cache(maxsize=256)
def _read_transcript(text: str, reader: PhraseReader) -> Phrase | None:
    if len(text) <= _MOST_CHARACTERS:
        if not (draft := reader.draft(text)):
            return None
        if len((phrase := reader.finish(draft)).phones) <= MOST_PHONES:
            return phrase
    raise TooLargeError(
        f"the voice's transcript has more than {MOST_PHONES} phones; "
        "give only the words of its clip, which should last 3 to 10 s"
    )
