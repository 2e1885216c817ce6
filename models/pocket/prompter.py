"""Prepares a segment's text as the makers do, and decides how long its speech may be."""

import math
import re
from dataclasses import dataclass

from ...text.unreadable import in_own_script
from ..description import Prompter, Reference, Voice
from .config import PocketConfig, Spelling
from .options import PocketOptions
from .tokenizer import Tokenizer

# The model skips clauses of a longer piece.
PIECE_TOKENS = 50
# What the cache is sized for: twice a piece, for one letter under a pile of accents, and a minute.
MOST_TOKENS, MOST_FRAMES = 2 * PIECE_TOKENS, 750
_SPARE_SECONDS, _TOKENS_A_SECOND = 2, 3
# So few words get a longer tail, and in the first model spaces before them.
_FEW_WORDS, _TAIL, _LONG_TAIL, _PADDING = 4, 3, 5, " " * 8

_STOPS, _PAUSES, _CLOSERS = ".!?…", ",;:-–— ", "\"'”’)]» "
_PAUSE_AFTER_STOP = re.compile(rf"([{_STOPS}])\s*[,;:]")


@dataclass(frozen=True, slots=True)
class PocketPrompt:
    tokens: tuple[int, ...]
    max_frames: int
    # The frames that are kept from the first that signals the end.
    tail: int


class PocketPrompter(Prompter[PocketPrompt]):
    def __init__(
        self,
        config: PocketConfig,
        tokenizer: Tokenizer,
        language: str | None,
        voice: Voice | Reference,
        options: PocketOptions,
    ) -> None:
        self._config, self._tokenizer, self._language = config, tokenizer, language
        self._max_frames = options.max_frames

    def readable(self, word: str) -> str:
        """Letters that the model never heard come out as made-up syllables."""
        return in_own_script(word, self._language) if self._language else word

    def fits(self, spoken: str) -> bool:
        return len(self._tokenizer.encode(prepare(spoken, self._config))) <= PIECE_TOKENS

    def prompt(self, spoken: str) -> PocketPrompt | None:
        config, text = self._config, prepare(spoken, self._config)
        if not any(letter.isalnum() for letter in text):
            return None
        is_short = len(text.split()) <= _FEW_WORDS
        padding = _PADDING if is_short and config.pad_with_spaces_for_short_inputs else ""
        tokens = self._tokenizer.encode(padding + text)[:MOST_TOKENS]
        # A digit that was not spelled out is one token, but takes as long as a word.
        units = len(tokens) + sum(map(str.isdecimal, text))
        frames = math.ceil((units / _TOKENS_A_SECOND + _SPARE_SECONDS) * config.mimi.frame_rate)
        if (tail := config.model_recommended_frames_after_eos) is None:
            tail = _LONG_TAIL if is_short else _TAIL
        return PocketPrompt(tuple(tokens), min(self._max_frames or frames, MOST_FRAMES), tail)


def prepare(text: str, spelling: Spelling) -> str:
    """One sentence as the model was trained on it."""
    text = " ".join(text.translate(str.maketrans(spelling.replace_characters)).split())
    if spelling.replace_characters:
        text = _PAUSE_AFTER_STOP.sub(r"\1", text)  # as when a closing quote was taken out
    if spelling.remove_semicolons:
        text = text.replace(";", ",")
    if spelling.capitalize_first_letter:
        text = text[:1].upper() + text[1:]
    return _with_stop(text) if spelling.append_terminal_punctuation else text


def _with_stop(text: str) -> str:
    """Without one, the model often slurs or repeats the last word."""
    words = text.rstrip(_CLOSERS)
    if not words or words[-1] in _STOPS:
        return text
    if words[-1] in _PAUSES:
        return f"{words.rstrip(_PAUSES)}.{text[len(words) :].strip()}"
    return f"{text}."
