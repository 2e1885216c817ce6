"""A conversation for code without an event loop. It lives on a thread of its own."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from typing import Self, TypeVar

import anyio
from anyio.from_thread import BlockingPortal, start_blocking_portal

from ...codecs.audio.pcm import Samples
from ...session.events import Done
from .closing import Closer
from .conversation import Conversation, StrPath, not_connected
from .exchange import Event, Text
from .remote import ConnectionFailedError, Option, Ready

T = TypeVar("T")


class BlockingConversation:
    """Any thread may call it, even one that is running an event loop."""

    ready: Ready  # set once it is connected

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._portal: BlockingPortal | None = None

    def __enter__(self) -> Self:
        if self._portal is None:
            self._connect()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Do what leaving the ``with`` block does."""
        if self._portal is not None:
            self._portal = None
            self._closer.close()

    def speak(self, text: Text) -> Iterator[Event]:
        """Yield an utterance's events, ending with ``Done``, while its text is still being sent."""
        events = self._conversation.speak(text)

        async def next_event() -> Event | None:
            return await anext(events, None)

        while (event := self._call(next_event)) is not None:
            yield event

    def synthesize(self, text: Text) -> bytes:
        """Return a whole utterance's raw audio, in the format that ``ready`` names."""
        return self._call(partial(self._conversation.synthesize, text))

    def array(self, text: Text) -> Samples:
        """Return a whole utterance as a NumPy array of float32 samples, from -1 to 1."""
        return self._call(partial(self._conversation.array, text))

    def save(
        self,
        text: Text,
        path: StrPath,
        *,
        subtitles: StrPath | None = None,
        loudness: float | None = None,
    ) -> Done:
        """Speak into a file, whose extension gives its format. It appears whole or not at all.

        ``subtitles`` names an ``.srt`` or ``.vtt`` file to write too. ``loudness`` is in LUFS.
        """
        save = self._conversation.save
        return self._call(partial(save, text, path, subtitles=subtitles, loudness=loudness))

    def configure(self, **options: Option) -> None:
        """Change options for the utterances that follow. ``None`` restores a default."""
        self._call(partial(self._conversation.configure, **options))
        self.ready = self._conversation.ready

    def flush(self) -> None:
        """Have the text sent so far spoken now, without waiting for its sentence to end."""
        self._call(self._conversation.flush)

    def cancel(self) -> None:
        """End the running ``speak`` loop and wait for the speech to stop, from any thread."""
        self._call(self._conversation.cancel)

    def _connect(self) -> None:
        with ExitStack() as stack:
            portal = stack.enter_context(start_blocking_portal())
            stack.enter_context(portal.wrap_async_context_manager(self._conversation))
            self._closer = Closer(stack.pop_all().close)
        self._portal, self._process = portal, os.getpid()
        self.ready = self._conversation.ready

    def _call(self, method: Callable[[], Awaitable[T]]) -> T:
        if self._portal is None:
            raise not_connected(self)
        if self._process != os.getpid():
            raise ConnectionFailedError("its threads did not survive a fork; make one per process")
        # After a KeyboardInterrupt, the work must not go on unseen. One may come as the work is
        # being started, before the portal has returned a future by which to cancel it.
        left: Future[None] = Future()
        try:
            result = self._portal.call(_until, left, method)
        finally:
            left.cancel()
        if isinstance(result, BaseException):
            raise result
        return result


async def _until(left: Future[None], method: Callable[[], Awaitable[T]]) -> T | BaseException:
    """Cancel the method if its caller has ``left``."""
    watch = asyncio.wrap_future(left)
    with anyio.CancelScope() as scope:
        watch.add_done_callback(lambda _: scope.cancel())
        try:
            return await _carrying_exits(method)
        finally:
            watch.cancel()
    return asyncio.CancelledError()


async def _carrying_exits(method: Callable[[], Awaitable[T]]) -> T | BaseException:
    """Return a token source's ``KeyboardInterrupt``, which would end the portal if raised."""
    try:
        return await method()
    except (Exception, asyncio.CancelledError, GeneratorExit):
        raise
    except BaseException as error:
        return error
