"""Legato: streaming speech that equals the one-shot decode."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .stream_server.client import BlockingClient, Client
    from .stream_server.library.synthesizers import AsyncSynthesizer, Synthesizer

__all__ = ["AsyncSynthesizer", "BlockingClient", "Client", "Synthesizer"]


def __getattr__(name: str) -> object:
    # Imported on demand, since every other module of the package runs this one first.
    if name in __all__:
        module = "client" if name.endswith("Client") else "library.synthesizers"
        return getattr(import_module(f".stream_server.{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
