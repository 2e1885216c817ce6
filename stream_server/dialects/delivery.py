"""Speed, volume and emotion that change within an utterance, written as the tags for them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ...errors import BadOptionError
from ...models.description import MAX_INSTRUCTIONS, MAX_SPEED, MIN_SPEED
from ...session.frontend.settings import MAX_VOLUME


class _Manner(NamedTuple):
    speed: float
    volume: float
    emotion: str


class Delivery:
    """Takes options by their ``/v1/stream`` names. The first are the utterance's own."""

    def __init__(self, first: Mapping[str, object]) -> None:
        self._first = first
        self._now: _Manner | None = None

    def change_to(self, options: Mapping[str, object]) -> str:
        """The tags to put before the next text. Options that give nothing change nothing."""
        if all(value is None for value in options.values()):
            return ""
        given = {name: value for name, value in options.items() if value not in (None, "")}
        if not self._now and given == {k: v for k, v in self._first.items() if k in options}:
            return ""  # The model checks these, and can say more of what is wrong.
        first, after = _manner(self._first), _manner(options)
        before, tags = self._now or first, ""
        # A tag's ratio is to the utterance's own option.
        if after.speed != before.speed:
            tags += f'<speed ratio="{after.speed / first.speed:.6f}"/>'
        if after.volume != before.volume:
            if not first.volume:
                raise BadOptionError("volume", "cannot rise in a context that began at 0")
            tags += f'<volume ratio="{after.volume / first.volume:.6f}"/>'
        if after.emotion != before.emotion:
            tags += f'<emotion value="{after.emotion}"/>'
        self._now = after
        return tags


def _manner(options: Mapping[str, object]) -> _Manner:
    emotion = options.get("instructions")
    # Only words, so that nothing in it can end the tag.
    words = re.findall(r"\w+", emotion[:MAX_INSTRUCTIONS]) if isinstance(emotion, str) else []
    return _Manner(
        _factor(options, "speed", MIN_SPEED, MAX_SPEED),
        _factor(options, "volume", 0, MAX_VOLUME),
        " ".join(words)[:64] or "neutral",
    )


def _factor(options: Mapping[str, object], name: str, least: float, most: float) -> float:
    match options.get(name):
        case None:
            return 1.0
        case int(value) | float(value) if least <= value <= most:
            return value
    raise BadOptionError(name, f"must be a number from {least:g} to {most:g}")
