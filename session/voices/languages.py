"""Which voice speaks a language, and which language a voice's text is read in."""

import re
from collections.abc import Iterable
from typing import Protocol, TypeVar


class _HasLanguage(Protocol):
    @property
    def language(self) -> str | None: ...


_VoiceT = TypeVar("_VoiceT", bound=_HasLanguage)
# Norwegian voices are filed under "no", and their users under its written standards.
_SAME = {"nb": "no", "nn": "no", "iw": "he"}


def closest(voices: Iterable[_VoiceT], language: str) -> _VoiceT | None:
    """The first voice of that region, else of that language, else of any language."""
    wanted = _subtags(language)

    def fit(voice: _VoiceT) -> int:
        if voice.language is None:
            return 1
        own = _subtags(voice.language)
        return 2 + len({*own[1:]} & {*wanted[1:]}) if own[0] == wanted[0] else 0

    best = max(voices, key=fit, default=None)
    return best if best and fit(best) else None


def narrowed(language: str, *others: str | None) -> str:
    """A bare ``language`` takes its region from the first of ``others`` that gives it one."""
    for tag in filter(None, (language, *others)):
        if len(subtags := _subtags(tag)) > 1 and subtags[0] == _subtags(language)[0]:
            return tag
    return language


def _subtags(tag: str) -> list[str]:
    primary, *rest = re.split("[-_]", tag.lower())
    return [_SAME.get(primary, primary), *rest]
