"""The packages that each language needs, and loading what is in them."""

import functools
import importlib.util
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from ....errors import BadInputError

T = TypeVar("T")


class _Extra(NamedTuple):
    subject: str
    name: str
    # The package that each module comes in.
    packages: dict[str, str]

    def complaint(self) -> str | None:
        absent = [name for module, name in self.packages.items() if not _is_installed(module)]
        if not absent:
            return None
        return (
            f"{self.subject} needs the extra legato[{self.name}]; "
            f"run: pip install {' '.join(absent)}"
        )


_OPTIONAL = {
    "ja": _Extra("Japanese", "gpt-sovits-ja", {"pyopenjtalk": "pyopenjtalk-plus"}),
    "ko": _Extra("Korean", "gpt-sovits-ko", {"g2pk2": "g2pk2", "mecab_ko": "mecab-ko"}),
    "yue": _Extra("Cantonese", "gpt-sovits-yue", {"ToJyutping": "ToJyutping"}),
}


def require_language(language: str) -> None:
    if language in _OPTIONAL and (complaint := _OPTIONAL[language].complaint()):
        raise BadInputError(complaint)


def package_file(module: str, name: str) -> Path:
    """A package's data, found without importing it."""
    package = importlib.util.find_spec(module)
    assert package and package.origin
    return Path(package.origin).with_name(name)


def once(load: Callable[[], T]) -> Callable[[], T]:
    """Keep what ``load`` gives. Threads that ask meanwhile wait for it, and load no second copy."""
    cached, lock = functools.cache(load), threading.Lock()

    @functools.wraps(load)
    def loaded() -> T:
        with lock:
            return cached()

    return loaded


def _is_installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None
