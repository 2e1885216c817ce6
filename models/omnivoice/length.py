"""How many frames a text needs. OmniVoice has no stop token: its canvas is sized beforehand."""

import unicodedata
from bisect import bisect_right

MAX_FRAMES = 750  # 30 s: the model's authors split whatever is longer
# Enough to fill an H100's tensor cores. A larger pass only makes a newcomer's 32 steps slower.
PASS_TOKENS = 4096

# The time a letter takes, against a Latin one, by the first code point of each run of scripts.
_LETTERS = {
    0x0000: 1.0, 0x0590: 1.5, 0x0900: 1.8, 0x0E00: 1.5, 0x0F00: 1.8, 0x10A0: 1.0,
    0x1100: 2.5, 0x1200: 3.0, 0x13A0: 1.0, 0x1780: 1.8, 0x1800: 1.0, 0x1900: 1.8,
    0x1C80: 1.0, 0x1CC0: 1.8, 0x1D00: 1.0, 0x1F00: 2.2, 0x3100: 3.0, 0x3130: 2.5,
    0x3190: 3.0, 0xA4D0: 1.0, 0xA800: 1.8, 0xA830: 1.0, 0xA880: 1.8, 0xA960: 2.5,
    0xA980: 1.8, 0xAB00: 3.0, 0xAB30: 1.0, 0xABC0: 1.8, 0xAC00: 2.5, 0xD7B0: 3.0,
    0xFB00: 1.5, 0xFE00: 1.0, 0xFE70: 1.5, 0xFF00: 1.0, 0x20001: 3.0,
}  # fmt: skip
_RUN_STARTS = tuple(_LETTERS)
_CATEGORIES = {"M": 0.0, "P": 0.5, "S": 0.5, "Z": 0.2, "N": 3.5}
_TATWEEL = "\u0640"  # stretches Arabic writing and has no sound
_SHORT_FRAMES = 50


def _char_weight(char: str) -> float:
    if char == _TATWEEL:
        return 0.0
    weight = _CATEGORIES.get(unicodedata.category(char)[0])
    if weight is not None:
        return weight
    return _LETTERS[_RUN_STARTS[bisect_right(_RUN_STARTS, ord(char)) - 1]]


def _weight(text: str) -> float:
    return sum(map(_char_weight, text))


DEFAULT_PACE = _weight("Nice to meet you.") / 25


def pace_of(transcript: str, frames: int) -> float:
    """The weight of text that a clip gets through in one frame."""
    return _weight(transcript) / frames or DEFAULT_PACE


def estimate_frames(text: str, pace: float, speed: float) -> int:
    """The canvas length for ``text``. Short texts are given proportionally longer."""
    frames = _weight(text) / pace
    if frames < _SHORT_FRAMES:
        frames = _SHORT_FRAMES * (frames / _SHORT_FRAMES) ** (1 / 3)
    return max(1, int(frames / speed))
