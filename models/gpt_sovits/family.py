"""GPT-SoVITS's record."""

from typing import TYPE_CHECKING

from ...errors import did_you_mean
from ..family import Config, Family, deferred
from .files import NAMES, Files, locate

if TYPE_CHECKING:
    from .checkpoint import Checkpoint


def _find(source: str, config: Config) -> "tuple[Files, Checkpoint] | None":
    if not (files := locate(source)):
        return None
    from .checkpoint import open_checkpoint

    return files, open_checkpoint(files)


FAMILY = Family(
    title="GPT-SoVITS",
    sources="gpt-sovits-VERSION or a fine-tune's folder",
    find=_find,
    load=deferred(f"{__package__}.model:load"),
    memory=deferred(f"{__package__}.model:memory"),
    suggest=lambda name: did_you_mean(name, NAMES),
    clones=True,
    quantizes=True,
)
