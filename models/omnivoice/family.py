"""OmniVoice's record."""

from pathlib import Path

from ...runtime.checkpoints.files import checkpoint_name
from ..family import Config, Family, deferred


def _find(source: str, config: Config) -> tuple[Path, str] | None:
    if config.get("model_type") != "omnivoice":
        return None
    from ...codecs.higgs.codec import fetch_with_codec

    return fetch_with_codec(source), checkpoint_name(source)


FAMILY = Family(
    title="OmniVoice",
    sources="a hub id or a folder",
    find=_find,
    load=deferred(f"{__package__}.model:load"),
    memory=deferred(f"{__package__}.model:memory"),
    clones=True,
    quantizes=True,
)
