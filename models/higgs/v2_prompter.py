"""The text side of Higgs Audio v2, whose tags are plain text."""

import re

from pydantic import Field, field_validator

from ..description import Reference, Voice
from ..transformer.tokenizer import TextTokenizer
from .prompter import HiggsOptions, HiggsPrompter

_SOUNDS = {
    "[laugh]": "<SE>[Laughter]</SE>",
    **{f"[{x.lower()}]": f"<SE>[{x}]</SE>" for x in ("Music", "Applause", "Cheering", "Cough")},
}
TAGS = re.compile("|".join([*map(re.escape, _SOUNDS), r"\[SPEAKER\d+\]"]))


class V2Options(HiggsOptions):
    temperature: float = Field(1.0, ge=0, le=10)
    top_k: int = Field(50, ge=0)
    top_p: float = Field(0.95, gt=0, le=1)

    @field_validator("speed")
    @classmethod
    def _refuse_speed(cls, speed: float) -> float:
        if speed != 1:
            raise ValueError("Higgs v2 cannot change its pace; leave it at 1")
        return speed


class V2Prompter(HiggsPrompter):
    def __init__(
        self, tokenizer: TextTokenizer, voice: Voice | Reference, options: V2Options
    ) -> None:
        super().__init__(voice, options)
        self._tokenizer = tokenizer

    def _encode(self, text: str) -> list[int]:
        return message_body(
            self._tokenizer, TAGS.sub(lambda tag: _SOUNDS.get(tag[0], tag[0]), text)
        )


def message_body(tokenizer: TextTokenizer, text: str) -> list[int]:
    """The blank line after a header is encoded with the text, since tokens can span both."""
    return tokenizer.encode(f"\n\n{text}")
