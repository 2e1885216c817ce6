"""The text side of Higgs Audio v3, whose tags are single tokens."""

import re

from ...errors import BadOptionError
from ..description import Reference, Voice
from ..transformer.tokenizer import TextTokenizer
from .prompter import HiggsOptions, HiggsPrompter

_CONTROL_TAG = re.compile(r"<\|(?:emotion|style|sfx|prosody|env):\w+\|>")


class V3Vocabulary:
    """A checkpoint's tokenizer, and those of its structural tokens that users may type."""

    def __init__(self, tokenizer: TextTokenizer) -> None:
        self._tokenizer = tokenizer
        self.tag_ids = {k: v for k, v in tokenizer.structural.items() if _CONTROL_TAG.fullmatch(k)}
        self.tags = re.compile("|".join(map(re.escape, self.tag_ids)) or "(?!)")

    def encode(self, text: str) -> list[int]:
        ids, start = [], 0
        for tag in self.tags.finditer(text):
            ids += [*self._tokenizer.encode(text[start : tag.start()]), self.tag_ids[tag[0]]]
            start = tag.end()
        return ids + self._tokenizer.encode(text[start:])


class V3Prompter(HiggsPrompter):
    def __init__(
        self, vocabulary: V3Vocabulary, voice: Voice | Reference, options: HiggsOptions
    ) -> None:
        super().__init__(voice, options)
        self._vocabulary, self._speed = vocabulary, _speed_tag(options.speed)
        if self._speed and self._speed not in vocabulary.tag_ids:
            raise BadOptionError(
                "speed", f"this checkpoint has no {self._speed} tag; leave it at 1"
            )

    def _tagged(self, spoken: str) -> str:
        return self._speed + spoken

    def _encode(self, text: str) -> list[int]:
        return self._vocabulary.encode(text)


def _speed_tag(speed: float) -> str:
    if speed == 1:
        return ""
    degree = "" if 0.75 <= speed <= 1.3 else "very_"
    return f"<|prosody:speed_{degree}{'slow' if speed < 1 else 'fast'}|>"
