"""The record by which Legato knows a family of models, whether its own or another package's.

A package offers one as an entry point in the group ``legato.families``. Every installed record is
imported at each start, so its module should be light, and leave its networks ``deferred``.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeAlias, TypeVar

from .base import Model

if TYPE_CHECKING:  # Front ends read the records too, and have no use for a device.
    from ..runtime.devices.memory_plan import Memory
    from ..runtime.devices.placement import Placement

FilesT = TypeVar("FilesT")
Config: TypeAlias = Mapping[str, Any]


def deferred(name: str) -> Callable[..., Any]:
    """The function ``module:function``, whose module is imported only when it is called."""
    return lambda *arguments: resolve_name(name)(*arguments)


class Offer(NamedTuple):
    """A voice that can be downloaded, as ``legato voices search`` lists it."""

    model: str
    voice: str | None  # if the model is not named after it
    language: str
    quality: str
    speakers: int
    size: int | None  # in bytes
    downloaded: bool


@dataclass(frozen=True, kw_only=True)
class Family(Generic[FilesT]):
    # Its name in messages, and what ``--model`` takes for it, as help words that.
    title: str
    sources: str
    # Takes what was typed after ``--model``. It gives ``None`` if that is not this family's, and
    # otherwise whatever ``load`` needs, downloaded. Every family is first asked with no config.
    # If none answers, and the source is a folder or a hub id, all are asked with its config.json.
    find: Callable[[str, Config], FilesT | None]
    load: Callable[[FilesT, "Placement"], Model[Any, Any]]
    # What ``load`` would take of the device. A family that stays off the GPU needs none.
    memory: Callable[[FilesT, "Placement"], "Memory"] | None = None
    # Files and folders that it reads outside the source's own path. A reload watches them too.
    parts: Callable[[FilesT], Sequence[Path]] = lambda files: ()
    offers: Callable[[], Sequence[Offer]] = tuple
    # For a name that no family knows: what may have been meant, as ``did_you_mean`` words it.
    suggest: Callable[[str], str] = lambda name: ""
    clones: bool = False
    quantizes: bool = False
