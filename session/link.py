"""The two ways in which messages travel: within a process, and between two."""

import pickle
import socket
import struct
import sys
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import Protocol, TypeAlias

from .messages import Hangup, Message

# Called with each batch, on whichever thread has it. It must not block.
Receiver: TypeAlias = Callable[[Sequence[Message]], None]

_BUFFER_BYTES = 1 << 20
_WAIT_SECONDS = 1.0
_LENGTH = struct.Struct("<Q")  # before each batch


class Reader(Protocol):
    """A socket that has to be read for its messages to arrive."""

    def fileno(self) -> int: ...

    def read(self) -> bool:
        """Wait for bytes, and deliver the batches that they complete. False means the end."""

    def close(self) -> None: ...


def _read_to_the_end(reader: Reader) -> None:
    try:
        while reader.read():
            pass
    finally:
        reader.close()


def read_on_a_thread(reader: Reader) -> None:
    threading.Thread(target=_read_to_the_end, args=(reader,), name="link-in", daemon=True).start()


class Link(ABC):
    """One end. Messages arrive in order, and the last is a ``Hangup``.

    A link sets no bound of its own: credit bounds the audio, and look-ahead the prompts.
    """

    @abstractmethod
    def listen(self, receive: Receiver, watch: Callable[[Reader], None] = read_on_a_thread) -> None:
        """Call this once, before either end sends. ``watch`` sees to any reading that it needs."""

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

    def listen(self, receive: Receiver, watch: Callable[[Reader], None] = read_on_a_thread) -> None:
        self._receive = receive

    def send(self, messages: Sequence[Message]) -> None:
        self._other._receive(messages)


def _pack(messages: Sequence[Message]) -> list[bytes | memoryview]:
    """A batch's length, its arrays from where they lie, its pickle, and the size of each."""
    arrays: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(messages, pickle.HIGHEST_PROTOCOL, buffer_callback=arrays.append)
    parts: list[bytes | memoryview] = [*(array.raw() for array in arrays), rest]
    sizes = [*map(len, parts), len(parts)]
    index = struct.pack(f"<{len(sizes)}Q", *sizes)
    return [_LENGTH.pack(sum(sizes[:-1]) + len(index)), *parts, index]


def _unpack(unread: bytearray, stop: int) -> Sequence[Message]:
    """Read the batch that ends at ``stop``. Its last word counts the sizes before it."""
    (count,) = _LENGTH.unpack_from(unread, stop - _LENGTH.size)
    sizes = struct.unpack_from(f"<{count}Q", unread, stop - (count + 1) * _LENGTH.size)
    *arrays, rest = (unread[a:b] for a, b in pairwise(accumulate(sizes, initial=_LENGTH.size)))
    messages: Sequence[Message] = pickle.loads(rest, buffers=arrays)
    return messages


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """On Windows it is a TCP connection, which by default holds small writes back."""
    pair = socket.socketpair()
    for end in pair:
        if end.family in (socket.AF_INET, socket.AF_INET6):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return pair


class SocketLink(Link):
    """Pickles over one of a pair of sockets, which only this server's processes hold.

    The sender writes what the socket will take at once, and a thread writes any rest. Waking a
    thread for every batch would cost a busy engine a fifth of its time, in waits for the GIL.
    """

    def __init__(self, end: socket.socket) -> None:
        self._socket = end
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        self._impatient = end
        if sys.platform != "linux":
            # Only Linux lets a single write say that it will not wait. Elsewhere the socket never
            # waits, and Python waits for it on the copy that has a timeout.
            self._impatient = end.dup()
            self._impatient.setblocking(False)
            end.settimeout(_WAIT_SECONDS)
        self._changed = threading.Condition()
        self._unsent: deque[memoryview] = deque()
        self._ended = False
        self._writer = threading.Thread(target=self._write, name="link-out", daemon=True)
        self._landing, self._unread = memoryview(bytearray(_BUFFER_BYTES)), bytearray()
        self._last: Sequence[Message] = [Hangup()]

    def listen(self, receive: Receiver, watch: Callable[[Reader], None] = read_on_a_thread) -> None:
        self._receive = receive
        self._writer.start()
        watch(self)

    def send(self, messages: Sequence[Message]) -> None:
        parts, sent = _pack(messages), 0
        with self._changed:
            if self._ended:
                return
            if not self._unsent:
                with suppress(OSError):  # It takes no more, or is broken, which the reader reports.
                    sent = self._send_at_once(parts)
            if sent < sum(map(len, parts)):
                self._unsent.append(memoryview(b"".join(parts))[sent:])
                self._changed.notify()

    def _send_at_once(self, parts: list[bytes | memoryview]) -> int:
        if sys.platform == "linux":
            return self._impatient.sendmsg(parts, (), socket.MSG_DONTWAIT)
        return self._impatient.send(b"".join(parts))

    def fileno(self) -> int:
        return self._socket.fileno()

    def read(self) -> bool:
        try:
            count = self._socket.recv_into(self._landing)
        except TimeoutError:
            return True
        except OSError:
            return False
        unread = self._unread
        unread += self._landing[:count]
        while len(unread) >= _LENGTH.size:
            if len(unread) < (stop := _LENGTH.size + _LENGTH.unpack_from(unread)[0]):
                break
            messages = _unpack(unread, stop)
            del unread[:stop]
            if isinstance(messages[-1], Hangup):
                self._last = messages
                return False
            self._receive(messages)
        return count > 0

    def close(self) -> None:
        """Deliver the ``Hangup``, once nothing more can be sent."""
        with self._changed:
            self._ended = True
            self._changed.notify()
        self._receive(self._last)
        with self._socket, self._impatient, suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # frees a writer that is stuck
            self._writer.join()

    def _write(self) -> None:
        with suppress(OSError):
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._unsent or self._ended)
                    if self._ended:
                        return
                with suppress(TimeoutError):
                    self._unsent[0] = self._unsent[0][self._socket.send(self._unsent[0]) :]
                if not self._unsent[0]:
                    self._unsent.popleft()
