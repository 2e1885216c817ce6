"""The two ways in which messages travel: within a process, and between two."""

import pickle
import socket
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeAlias

from .messages import Hangup, Message

# Called with each batch, on a thread that is not the receiver's own. It must not block.
Receiver: TypeAlias = Callable[[Sequence[Message]], None]

_BUFFER_BYTES = 1 << 20
_CUT_OFF = (EOFError, OSError, pickle.UnpicklingError)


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


class SocketLink(Link):
    """Pickles over one of a pair of sockets, which only this server's processes hold.

    The sender writes what the socket will take at once, and a thread writes any rest. Waking a
    thread for every batch would cost a busy engine a fifth of its time, in waits for the GIL.
    """

    def __init__(self, end: socket.socket) -> None:
        self._socket = end
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        self._changed = threading.Condition()
        self._unsent: deque[memoryview] = deque()
        self._ended = False

    def listen(self, receive: Receiver) -> None:
        threading.Thread(target=self._read, args=(receive,), name="link-in", daemon=True).start()

    def send(self, messages: Sequence[Message]) -> None:
        data = memoryview(pickle.dumps(messages, pickle.HIGHEST_PROTOCOL))
        with self._changed:
            if self._ended:
                return
            if not self._unsent:
                with suppress(OSError):  # It is full, or broken, which the reader reports.
                    data = data[self._socket.send(data, socket.MSG_DONTWAIT) :]
            if data:
                self._unsent.append(data)
                self._changed.notify()

    def _read(self, receive: Receiver) -> None:
        writer = threading.Thread(target=self._write, name="link-out", daemon=True)
        writer.start()
        last: Sequence[Message] = [Hangup()]
        try:
            with self._socket.makefile("rb", _BUFFER_BYTES) as batches, suppress(*_CUT_OFF):
                while not isinstance((messages := pickle.load(batches))[-1], Hangup):
                    receive(messages)
                last = messages
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify()
            receive(last)
            with self._socket, suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)  # frees a writer that is stuck
                writer.join()

    def _write(self) -> None:
        with suppress(OSError):
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._unsent or self._ended)
                    if self._ended:
                        return
                self._socket.sendall(self._unsent[0])
                self._unsent.popleft()
