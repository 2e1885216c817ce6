"""The Python client for ``/v1/stream``, as asyncio and as blocking calls. It imports no torch.

async with Client("http://127.0.0.1:8000", speed=1.1) as client:
    async for event in client.speak(tokens):
        if isinstance(event, Audio):
            play(event.data)
"""

from ...session.events import Audio, Bookmark, Done, Ignored, Phoneme, Segment, Word, Words
from .clients import BlockingClient, Client
from .exchange import Event
from .remote import ConnectionFailedError, Ready

__all__ = [
    "Audio",
    "BlockingClient",
    "Bookmark",
    "Client",
    "ConnectionFailedError",
    "Done",
    "Event",
    "Ignored",
    "Phoneme",
    "Ready",
    "Segment",
    "Word",
    "Words",
]
