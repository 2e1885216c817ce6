"""Frames to samples."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .higgs.codec import HiggsCodec

__all__ = ["HiggsCodec"]


def __getattr__(name: str) -> object:
    # Imported on demand, so that the audio formats can be used without loading torch.
    if name == "HiggsCodec":
        from .higgs.codec import HiggsCodec

        return HiggsCodec
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
