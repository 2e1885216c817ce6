"""Piper's record."""

import logging
from pathlib import Path

from ...errors import ModelError
from ...runtime.devices.memory_plan import GIB, Memory
from ...runtime.devices.placement import Placement
from ..family import Family, Offer, deferred
from .files import locate, nearest
from .published import downloaded, published

log = logging.getLogger(__name__)


def _memory(voice: Path, placement: Placement) -> Memory:
    """The workspace is the decoder's scratch."""
    return Memory(weights={"weights": voice.stat().st_size}, workspace=GIB // 4)


def _offers() -> list[Offer]:
    try:
        return [
            Offer(v.name, None, v.language, v.quality, v.speakers, v.size, v.downloaded)
            for v in published()
        ]
    except ModelError as error:
        log.warning("Only downloaded Piper voices are listed: %s", error)
    here = ((name, name.split("-")) for name in downloaded())
    return [
        Offer(name, None, parts[0].replace("_", "-"), parts[-1], 1, None, True)
        for name, parts in here
    ]


FAMILY = Family(
    title="Piper",
    sources="a voice's name or its .onnx file",
    find=lambda source, config: locate(source),
    load=deferred(f"{__package__}.model:PiperModel"),
    memory=_memory,
    offers=_offers,
    suggest=nearest,
)
