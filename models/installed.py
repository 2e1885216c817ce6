"""The families that are installed, found through their entry points."""

import logging
from collections.abc import Callable, Iterable
from functools import cache
from importlib.metadata import entry_points
from typing import Any, TypeVar

from ..errors import LegatoError
from .description import Description
from .family import Family

log = logging.getLogger(__name__)

T = TypeVar("T")


@cache
def families() -> dict[str, Family[Any]]:
    """In the order in which they are asked: by name, and other packages' before Legato's own."""
    found: dict[str, Family[Any]] = {}
    points = entry_points(group="legato.families")
    for point in sorted(points, key=lambda point: (point.module.startswith("legato."), point.name)):
        try:
            if not isinstance(family := point.load(), Family):
                raise TypeError(f"it is a {type(family).__name__}, not a Family")
        except (Exception, SystemExit) as error:
            log.warning("The model family %s (%s) is left out: %r", point.name, point.value, error)
        else:
            found.setdefault(point.name, family)
    return found


def titles(chosen: Callable[[Family[Any]], bool] = bool) -> str:
    """Such as "Higgs, Kokoro or Piper", for a message."""
    *others, last = [each.title for each in families().values() if chosen(each)] or ["none"]
    return f"{', '.join(others)} or {last}" if others else last


def how_to_clone(models: Iterable[Description]) -> str:
    """Advice for one who has only these models, none of which clones."""
    own = next(filter(None, (model.how_to_clone for model in models)), None)
    return own or f"use a checkpoint that clones, of {titles(lambda family: family.clones)}"


def ask_each(question: Callable[[Family[Any]], T]) -> Iterable[tuple[str, T]]:
    """The families' answers by name, as far as they are read. One family's bug stops no other."""
    for name, family in families().items():
        try:
            yield name, question(family)
        except LegatoError:
            raise
        except Exception as error:
            log.warning("The model family %s failed: %r", name, error)
