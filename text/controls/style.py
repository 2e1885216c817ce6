"""How a stretch of text is to be spoken, and the values of SSML 1.1 that set it."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from .scanner import Control

_DEEPEST = 32
# What the labels stand for is left to each processor, provided that they ascend.
_RATES = {"x-slow": 0.5, "slow": 0.75, "medium": 1.0, "fast": 1.25, "x-fast": 1.75, "default": 1.0}
_VOLUMES = {"silent": 0.0, "x-soft": 0.25, "soft": 0.5, "medium": 1.0, "loud": 1.4, "x-loud": 2.0}
_BREAKS = {"none": 0.0, "x-weak": 0.1, "weak": 0.2, "medium": 0.4, "strong": 0.7, "x-strong": 1.2}
_QUANTITY = re.compile(r"([-+]?)([0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+)\s*(%|db|ms|s|)")
_MOST_DECIBELS = 120


class Style(NamedTuple):
    """Speed and volume are factors of the caller's own. ``None`` leaves theirs."""

    voice: str | None = None
    language: str | None = None
    speed: float = 1.0
    volume: float = 1.0
    emotion: str | None = None


def _quantity(written: str) -> tuple[bool, float, str]:
    """Whether it has a sign, its value and its unit."""
    if not (match := _QUANTITY.fullmatch(written.lower())):
        raise ValueError(written)
    return bool(match[1]), float(match[1] + match[2]), match[3]


def _factor(written: str, current: float) -> float:
    """A signed percentage changes the current value, as in SSML 1.0."""
    match _quantity(written):
        case True, percent, "%":
            return current * max(1 + percent / 100, 0)
        case False, percent, "%":
            return percent / 100
        case False, factor, "":
            return factor
    raise ValueError(written)


def _rate(written: str, current: float) -> float:
    return _RATES[written] if written in _RATES else _factor(written, current)


def _volume(written: str, current: float) -> float:
    if written in _VOLUMES or written == "default":
        return _VOLUMES.get(written, 1.0)
    match _quantity(written):
        case _, decibels, "db":
            return float(current * 10 ** (min(decibels, _MOST_DECIBELS) / 20))
        case False, level, "":  # SSML 1.0's scale, on which 100 is the default
            return level / 100
    return _factor(written, current)


def _name(written: str, _: object) -> str:
    if not written:
        raise ValueError(written)
    return written


def break_seconds(attributes: Mapping[str, str]) -> float | None:
    """How long a ``break`` is, or ``None`` if its values are not SSML's."""
    if "time" not in attributes:
        return _BREAKS.get(attributes.get("strength", "medium"))
    try:
        _, time, unit = _quantity(attributes["time"])
    except ValueError:
        return None
    scale = {"s": 1, "ms": 1000}.get(unit)
    return time / scale if scale and time >= 0 else None


_Setter = tuple[str, Callable[[str, Any], Any]]
_LANGUAGE: dict[str, _Setter] = {"xml:lang": ("language", _name)}
# For each tag, the field that each attribute sets, and how.
STYLING: dict[str, dict[str, _Setter]] = {
    **dict.fromkeys(("speak", "p", "s", "lang"), _LANGUAGE),
    "voice": {"name": ("voice", _name), **_LANGUAGE},
    "prosody": {"rate": ("speed", _rate), "volume": ("volume", _volume)},
    "speed": {"ratio": ("speed", _factor)},
    "volume": {"ratio": ("volume", _factor)},
    "emotion": {"value": ("emotion", _name)},
}
# These carry attributes that ask for nothing, such as a namespace or HTML's class.
_STRUCTURAL = ("speak", "p", "s")
_NESTING = ("lang", "voice", "prosody")


class Spans:
    """The spans that are open, and the style that they add up to."""

    def __init__(self) -> None:
        self.style = Style()
        # Each one's name, and the values to put back when it closes.
        self._open: list[tuple[str, dict[str, Any]]] = []
        self._too_deep = 0

    def follow(self, tag: Control) -> Iterator[tuple[str, str]]:
        """Apply a tag of ``STYLING``. Yields what is ignored, and why."""
        nests = tag.name in _NESTING
        if tag.closes and nests and self._too_deep:
            self._too_deep -= 1
        elif tag.closes:
            self._close(tag.name)
        elif nests and tag.is_empty:
            pass
        elif nests and len(self._open) >= _DEEPEST:
            self._too_deep += 1
            yield "nesting", f"at most {_DEEPEST} spans may be open at once"
        else:
            yield from self._begin(tag, nests)

    def _begin(self, tag: Control, nests: bool) -> Iterator[tuple[str, str]]:
        if not (nests or tag.is_empty):
            self._close(tag.name)  # HTML's <p> is often left open
        changes = {}
        for attribute, written in tag.attributes.items():
            if setter := STYLING[tag.name].get(attribute):
                field, read = setter
                try:
                    changes[field] = read(written, getattr(self.style, field))
                except ValueError:
                    yield tag.name, f"{written!r:.40} is not a valid {attribute}"
            elif tag.name not in _STRUCTURAL:
                yield tag.name, f"{attribute!r:.40} is not supported"
        # Cartesia's tags are empty, and last until the next of their kind.
        if not tag.is_empty:
            self._open.append((tag.name, {field: getattr(self.style, field) for field in changes}))
        self.style = self.style._replace(**changes)

    def _close(self, name: str) -> None:
        """Spans that were left open inside it end with it."""
        while any(name == other for other, _ in self._open):
            closed, before = self._open.pop()
            self.style, self._too_deep = self.style._replace(**before), 0
            if closed == name:
                return
