"""How a segment's codes are drawn."""

from typing import NamedTuple


class Sampling(NamedTuple):
    """The talker's settings, then the code predictor's. A temperature of 0 is greedy."""

    temperature: float = 0.9
    top_k: int = 50
    top_p: float = 1.0
    repetition_penalty: float = 1.05
    subtalker_temperature: float = 0.9
    subtalker_top_k: int = 50
    subtalker_top_p: float = 1.0
