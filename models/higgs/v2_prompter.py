"""The text side of Higgs Audio v2, whose tags are plain text."""

import re
from functools import cached_property
from typing import Self

import regex
from pydantic import field_validator

from ...runtime.transformer.tokenizer import TextTokenizer
from ..description import Reference, Voice
from .prompter import (
    HiggsOptions,
    HiggsPrompt,
    HiggsPrompter,
    Temperature,
    TopK,
    TopP,
    split_at_first_word,
)

INSTRUCTION = "Generate audio following instruction."
_SCENE_MARKS = "<|scene_desc_start|>", "<|scene_desc_end|>"
_SCENE_TOKENS = 256
# This and the replacements are those of the makers' script.
_USUAL_SCENE = "Audio is recorded from a quiet room."
_PLAIN_MARKS = str.maketrans(
    dict(zip("。：；？！【】《》“”「」『』‘’、—·()（）", '.:;?![]<>""""""\'\',-.    ', strict=True))
    | {"，": ", ", "…": "..."}
)
_DEGREES = {"°F": " degrees Fahrenheit", "°C": " degrees Celsius"}
_SOUNDS = {
    "laugh": "Laughter",
    "music": "Music",
    "applause": "Applause",
    "cheering": "Cheering",
    "cough": "Cough",
}
_SPANS = {"humming": "Humming", "music": "Music", "sing": "Singing"}
_AS_LEARNED = {
    **{f"[{name}]": f"<SE>[{sound}]</SE>" for name, sound in _SOUNDS.items()},
    **{f"[{name} start]": f"<SE_s>[{sound}]</SE_s>" for name, sound in _SPANS.items()},
    **{f"[{name} end]": f"<SE_e>[{sound}]</SE_e>" for name, sound in _SPANS.items()},
}
_SPAN = "|".join(_SPANS)
TAGS = re.compile(rf"\[(?:{'|'.join(_SOUNDS)}|SPEAKER\d+|(?:{_SPAN})\s(?:start|end))\]")
_ENDED = regex.compile(rf"(?:[\p{{Sentence_Terminal}},;\"']|{TAGS.pattern})$")
_LASTING = re.compile(rf"\[(?:SPEAKER(\d+)|({_SPAN})\s(start|end))\]\s*")


class V2Options(HiggsOptions):
    temperature: Temperature = 1.0
    top_k: TopK = 50
    top_p: TopP = 0.95

    @field_validator("speed")
    @classmethod
    def _refuse_speed(cls, speed: float) -> float:
        if speed != 1:
            raise ValueError("Higgs v2 cannot change its pace; leave it at 1")
        return speed


class V2Prompter(HiggsPrompter):
    laughter = "[laugh]"
    _lasting = _LASTING

    def __init__(
        self, tokenizer: TextTokenizer, voice: Voice | Reference, options: V2Options
    ) -> None:
        super().__init__(voice, options, TAGS)
        self._tokenizer = tokenizer
        self._speaker: int | None = None
        self._spans: list[str] = []  # those that are open

    def succeed(self, earlier: Self) -> None:
        self._speaker, self._spans = earlier._speaker, earlier._spans

    def prompt(self, spoken: str) -> HiggsPrompt | None:
        """Each segment names its speaker, and opens and closes every span that it lies in."""
        lead, words = split_at_first_word(spoken, TAGS)
        self._follow(lead)
        lead = _LASTING.sub("", lead)
        if not (words or TAGS.search(lead)):
            return None
        speaker = self._speaker
        label = "" if speaker is None else f"[SPEAKER{speaker}] "
        opening = [f"[{span} start]" for span in self._spans]
        self._follow(words)
        closing = (f"[{span} end]" for span in reversed(self._spans))
        text = label + " ".join([*opening, lead + words, *closing])
        text = _cleaned(text) if self._options.normalize else text
        return self._prompt(text, (speaker or 0) if words else None, label)

    @cached_property
    def _system(self) -> tuple[int, ...]:
        """``instructions`` are the scene: the model's name for how a recording sounds."""
        tokenizer, scene = (
            self._tokenizer,
            (self._options.instructions or "").strip() or _USUAL_SCENE,
        )
        start, end = map(tokenizer.structural.get, _SCENE_MARKS)
        if start is None or end is None:
            return ()
        described = tokenizer.encode(f"\n{scene}\n")[:_SCENE_TOKENS]
        return (*message_body(tokenizer, f"{INSTRUCTION}\n\n"), start, *described, end)

    def _follow(self, text: str) -> None:
        for speaker, span, edge in _LASTING.findall(text):
            self._spans = [other for other in self._spans if other != span]
            if edge == "start":
                self._spans.append(span)
            elif speaker:
                self._speaker = int(speaker)

    def _encode(self, text: str) -> list[int]:
        learned = TAGS.sub(lambda tag: _AS_LEARNED.get(tag[0], tag[0]), text)
        return message_body(self._tokenizer, learned)


def _cleaned(text: str) -> str:
    """With the punctuation that the model knows best, and a mark or a sound at its end."""
    for sign, words in _DEGREES.items():
        text = text.replace(sign, words)
    text = " ".join(text.translate(_PLAIN_MARKS).split())
    return text if _ENDED.search(text) else text + "."


def message_body(tokenizer: TextTokenizer, text: str) -> list[int]:
    """The blank line after a header is encoded with the text, since tokens can span both."""
    return tokenizer.encode(f"\n\n{text}")
