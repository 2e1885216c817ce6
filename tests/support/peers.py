"""Bare websocket clients, for tests that need every message as it was sent."""

import json
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import urlencode

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

PATIENCE = 60
FLUSH = object()


class Peer:
    def __init__(self, socket):
        self.socket = socket

    def send(self, **message):
        self.socket.send(json.dumps(message))

    def receive(self):
        message = self.socket.recv(PATIENCE)
        return message if isinstance(message, bytes) else json.loads(message)

    def until(self, wanted):
        """Every message up to and including the first that ``wanted`` accepts."""
        messages = [self.receive()]
        while not wanted(messages[-1]):
            messages.append(self.receive())
        return messages

    def until_type(self, kind):
        return self.until(lambda message: isinstance(message, dict) and message["type"] == kind)

    def until_closed(self):
        """Return the remaining messages and the close code."""
        messages = []
        try:
            while True:
                messages.append(self.receive())
        except ConnectionClosed as closed:
            return messages, closed.rcvd.code


@contextmanager
def peer(url, path, **query):
    address = f"{url.replace('http', 'ws', 1)}{path}?{urlencode(query)}"
    with connect(address, proxy=None, close_timeout=0.1) as socket:
        yield Peer(socket)


@dataclass
class Speech:
    """What a run of native messages holds."""

    messages: list = field(repr=False)

    def of(self, kind):
        return [m for m in self.messages if isinstance(m, dict) and m["type"] == kind]

    @property
    def audio(self):
        return b"".join(message for message in self.messages if isinstance(message, bytes))

    @property
    def text(self):
        return "".join(segment["text"] for segment in self.of("segment"))

    @property
    def words(self):
        return [word for message in self.of("words") for word in message["words"]]


def say(native, *parts):
    """Send one whole utterance, made of text and ``FLUSH``."""
    for part in parts:
        native.send(type="flush") if part is FLUSH else native.send(type="text", text=part)
    native.send(type="end")


def hear(native):
    return Speech(native.until_type("done"))


def speak(url, *parts, **options):
    """Speak on a native connection of its own: what every other route is compared with."""
    with peer(url, "/v1/stream", **options) as native:
        assert native.receive()["type"] == "ready"
        say(native, *parts)
        return hear(native)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
