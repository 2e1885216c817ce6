"""The text side: a segment, its voice, its language and its instructions, as ids."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import regex

from ...text.duration import usual_seconds
from ...text.end_marks import with_end_mark
from ...text.lexicon import primary_language
from ..description import Intake, Prompter, Reference, Voice
from .options import QwenOptions
from .tokenizer import QwenTokenizer

# A voice's name is this and its description, for clients that cannot send instructions.
DESIGNED = "design:"
# The default cap is three seconds and then over three times an ordinary pace, since instructions
# can ask for a slow one. Bytes even out scripts: a Chinese character has three.
_SPARE_FRAMES, _FRAMES_A_BYTE = 38, 3
# In seconds at an ordinary pace. Shorter text often runs away unless it ends in a mark, and longer
# speech quickens if its text is streamed.
_VERY_SHORT, _LONGEST_STREAMED = 1.0, 10.0
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")


class Preset(NamedTuple):
    code: int
    # The language code that it speaks in place of Chinese.
    dialect: int | None


@dataclass(frozen=True)
class Vocabulary:
    """What a checkpoint can be told. Codes are rows of the talker's table."""

    tokenizer: QwenTokenizer
    languages: Mapping[str, int]  # by tag
    presets: Mapping[str, Preset]
    # Instructions direct a preset's delivery, or describe the voice itself, or are not understood.
    directs: bool
    designs: bool
    most_frames: int

    def compose(self, name: str) -> Voice | None:
        """A designed voice, or a preset in other capitals, as the makers' examples write them."""
        if self.designs and name.startswith(DESIGNED):
            return Voice(name, name)
        found = (preset for preset in self.presets if preset.lower() == name.lower())
        return next((Voice(preset, preset) for preset in found), None)


@dataclass(frozen=True, slots=True)
class QwenPrompt:
    """One segment. Text is in the tokenizer's ids."""

    text: tuple[int, ...]
    instructions: tuple[int, ...]  # a whole turn, or nothing
    language: int | None
    preset: int | None
    # Of the cloned voice's clip, if the model is to go on from that.
    transcript: tuple[int, ...]
    # The text comes a token a frame, and not all of it first.
    streamed: bool
    max_frames: int
    speed: float
    # It may be begun before all of its text has come, and whether all has.
    is_eager: bool = False
    is_whole: bool = True


class QwenPrompter(Prompter[QwenPrompt]):
    def __init__(
        self, vocabulary: Vocabulary, voice: Voice | Reference, options: QwenOptions
    ) -> None:
        self._vocabulary, self._voice, self._options = vocabulary, voice, options
        self._preset = vocabulary.presets.get(voice.id) if isinstance(voice, Voice) else None
        self._language = self._language_code()
        self._has_spoken = False
        # The clip's frames, if the model goes on from them. Text must first lie over them all.
        self._clip_frames = 0
        if isinstance(voice, Reference) and voice.transcript and not options.x_vector_only_mode:
            self._clip_frames = len(voice.codes)
        if not options.non_streaming_mode:
            self.intake = Intake.MUCH if self._clip_frames else Intake.LITTLE

    def shows(self, emotion: str) -> bool:
        return self._vocabulary.directs and bool(emotion)

    def succeed(self, earlier: Self) -> None:
        self._has_spoken = earlier._has_spoken

    def prompt(self, spoken: str) -> QwenPrompt | None:
        if not _has_words(spoken):
            return None
        options, seconds = self._options, usual_seconds(spoken)
        if seconds < _VERY_SHORT and options.normalize:
            spoken = with_end_mark(spoken)
        if self._vocabulary.designs and self._has_spoken and not _UNSPACED.match(spoken):
            spoken = f" {spoken}"  # It goes on from the text that set the voice.
        self._has_spoken = True
        streamed = isinstance(self._voice, Reference) and seconds <= _LONGEST_STREAMED
        if options.non_streaming_mode is not None:
            streamed = not options.non_streaming_mode
        return self._prompt(spoken, streamed=streamed)

    def prompt_so_far(self, spoken: str, *, is_whole: bool) -> QwenPrompt | None:
        """The tokenizer parts text wherever a word ends, so later text changes no earlier id."""
        if is_whole:
            whole = self.prompt(spoken)
            return whole and replace(whole, streamed=True, is_eager=True)
        if not _has_words(spoken):
            return None
        begun = replace(self._prompt(spoken, streamed=True), is_eager=True, is_whole=False)
        return begun if len(begun.transcript) + len(begun.text) > self._clip_frames else None

    def _prompt(self, spoken: str, *, streamed: bool) -> QwenPrompt:
        options = self._options
        by_length = _SPARE_FRAMES + _FRAMES_A_BYTE * len(spoken.encode(errors="ignore"))
        return QwenPrompt(
            text=tuple(self._vocabulary.tokenizer.encode(spoken)),
            instructions=self._instructions,
            language=self._language,
            preset=self._preset.code if self._preset else None,
            transcript=self._transcript,
            streamed=streamed,
            max_frames=options.max_frames or min(by_length, self._vocabulary.most_frames),
            speed=options.speed,
        )

    def _language_code(self) -> int | None:
        tag = primary_language(self._options.language)
        if self._preset and self._preset.dialect is not None and tag in (None, "zh"):
            return self._preset.dialect
        return self._vocabulary.languages[tag] if tag else None

    @cached_property
    def _instructions(self) -> tuple[int, ...]:
        vocabulary, voice = self._vocabulary, self._voice
        name = voice.id if isinstance(voice, Voice) else ""
        described = name.removeprefix(DESIGNED) if name.startswith(DESIGNED) else ""
        words = f"{described} {self._options.instructions or ''}".strip()
        if not (words and (vocabulary.directs or vocabulary.designs)):
            return ()
        token, encode = vocabulary.tokenizer.token, vocabulary.tokenizer.encode
        return token("<|im_start|>"), *encode(f"user\n{words}"), token("<|im_end|>"), *encode("\n")

    @cached_property
    def _transcript(self) -> tuple[int, ...]:
        if not isinstance(self._voice, Reference) or self._options.x_vector_only_mode:
            return ()
        return tuple(self._vocabulary.tokenizer.encode(with_end_mark(self._voice.transcript or "")))


def _has_words(spoken: str) -> bool:
    """Given none, the model would make some up."""
    return any(map(str.isalnum, spoken))
