"""The text part of a prompt: style, then what is said."""

import re

from ...runtime.transformer.tokenizer import TextTokenizer
from .instruct import HAN, parse_traits, word_traits
from .options import OmniVoiceOptions

_SOUNDS = (
    r"\[(?:laughter|sigh|confirmation-en|dissatisfaction-hnn"
    r"|question-(?:en|ah|oh|ei|yi)|surprise-(?:ah|oh|wa|yo))\]"
)
# Sounds, and pronunciations in CMU phones such as [B EY1 S], of which one at least is stressed.
TAGS = re.compile(rf"{_SOUNDS}|\[(?:[A-Z]{{1,2}}\s)*[A-Z]{{2}}[012](?:\s[A-Z]{{1,2}}[012]?)*\]")

_AROUND_SOUNDS = re.compile(f"({_SOUNDS})")
_BLANKS_BY_HAN = re.compile(rf"\s*({HAN.pattern})\s*")
_PLAIN = str.maketrans("（）", "()", "\r\n")


def _tidy(transcript: str, text: str) -> str:
    joined = " ".join(filter(None, [transcript.strip(), text.strip()])).translate(_PLAIN)
    return _BLANKS_BY_HAN.sub(r"\1", re.sub(r"[ \t]+", " ", joined))


class Layout:
    """Structural tokens are placed by id, so no text can pose as one."""

    def __init__(self, tokenizer: TextTokenizer) -> None:
        self._tokenizer = tokenizer
        self._denoise = tokenizer.token("<|denoise|>")
        self._brackets = {
            field: (tokenizer.token(f"<|{field}_start|>"), tokenizer.token(f"<|{field}_end|>"))
            for field in ("lang", "instruct", "text")
        }

    def tokens(self, text: str, transcript: str | None, options: OmniVoiceOptions) -> list[int]:
        """``transcript`` is ``None`` with no reference."""
        instruct = word_traits(parse_traits(options.instruct or ""), text)
        return [
            *([] if transcript is None else [self._denoise]),
            *self._field("lang", options.language or "None"),
            *self._field("instruct", instruct or "None"),
            *self._field("text", _tidy(transcript or "", text)),
        ]

    def _field(self, name: str, content: str) -> list[int]:
        start, end = self._brackets[name]
        # A sound's tag must give the same ids whatever stands next to it.
        parts = map(self._tokenizer.encode, filter(None, _AROUND_SOUNDS.split(content)))
        return [start, *(token for part in parts for token in part), end]
