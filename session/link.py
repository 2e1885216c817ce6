"""The two ways in which messages travel: within a process, and between two."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import TypeAlias

from .messages import Hangup, Message

# Called with each batch, on a thread that is not the receiver's own. It must not block.
Receiver: TypeAlias = Callable[[Sequence[Message]], None]


class Link(ABC):
    """One end. Messages arrive in order, and the last is a ``Hangup``.

    A link sets no bound of its own: credit bounds the audio, and look-ahead the prompts.
    """

    @abstractmethod
    def listen(self, receive: Receiver) -> None:
        """Call this once, before either end sends."""

    @abstractmethod
    def send(self, messages: Sequence[Message]) -> None:
        """Any thread may. It never waits for the other end, which may be stuck or dead."""


class LocalLink(Link):
    """Hands each batch straight to the other end's receiver."""

    _other: "LocalLink"
    _receive: Receiver

    @classmethod
    def pair(cls) -> tuple["LocalLink", "LocalLink"]:
        one, other = cls(), cls()
        one._other, other._other = other, one
        return one, other

    def listen(self, receive: Receiver) -> None:
        self._receive = receive

    def send(self, messages: Sequence[Message]) -> None:
        self._other._receive(messages)


class PipeLink(Link):
    """Pickles over a pipe that only this server's processes hold, with a thread each way.

    All that is waiting goes in one write, so the writes do not grow with the number of streams.
    """

    def __init__(self, pipe: "Connection[list[Message], list[Message]]") -> None:
        self._pipe = pipe
        self._unsent: SimpleQueue[Sequence[Message] | None] = SimpleQueue()
        self._ended = False

    def listen(self, receive: Receiver) -> None:
        threading.Thread(target=self._read, args=(receive,), name="link-in", daemon=True).start()

    def send(self, messages: Sequence[Message]) -> None:
        if not self._ended:
            self._unsent.put(messages)

    def _read(self, receive: Receiver) -> None:
        writer = threading.Thread(target=self._write, name="link-out", daemon=True)
        writer.start()
        last: list[Message] = [Hangup()]
        try:
            with suppress(EOFError, OSError):
                while not isinstance((messages := self._pipe.recv())[-1], Hangup):
                    receive(messages)
                last = messages
        finally:
            self._ended = True
            receive(last)
            self._unsent.put(None)
            writer.join()
            self._pipe.close()

    def _write(self) -> None:
        with suppress(OSError):  # The reader finds the pipe broken too, and reports it.
            while True:
                batches = [self._unsent.get()]
                batches += [self._unsent.get() for _ in range(self._unsent.qsize())]
                if None in batches:
                    return
                self._pipe.send([message for batch in batches for message in batch or ()])
