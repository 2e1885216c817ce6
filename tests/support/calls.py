"""Calls for tests of the server itself, which need control of the connection."""

import socket
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
from peers import Peer, hear, say
from prometheus_client.parser import text_string_to_metric_families
from websockets.frames import Frame, Opcode
from websockets.sync.client import connect

# With the tone model, 1.4 s a sentence: far more than any buffer holds.
LONG_TEXT = "Onward rolls the endless river. " * 2000


@contextmanager
def open_socket(url, path="/v1/stream", **settings):
    """A ``Peer`` with any of the websockets library's settings."""
    with connect(url.replace("http", "ws", 1) + path, proxy=None, **settings) as websocket:
        yield Peer(websocket)


def narrow_socket(url):
    """A connection whose own kernel buffer hides little of a stalled reader."""
    sock = socket.socket()
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 14)
    sock.connect((urlsplit(url).hostname, urlsplit(url).port))
    return sock


def flood_with_pings(url, path="/v1/stream"):
    """Send 26 MB of them, and read none of the answers."""
    upgrade = (
        f"GET {path} HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
    )
    with narrow_socket(url) as sock:
        sock.sendall(upgrade.encode())
        assert sock.recv(12) == b"HTTP/1.1 101"
        sock.sendall(Frame(Opcode.PING, bytes(125)).serialize(mask=True) * 200_000)


def first_audio(native):
    return native.until(lambda message: isinstance(message, bytes))[-1]


def next_error(native):
    return native.until_type("error")[-1]


def audio_of(url, text, path="/v1/stream?seed=1", **settings):
    with open_socket(url, path, **settings) as native:
        say(native, text)
        return hear(native).audio


def speech_request(text):
    """The body for ``/v1/audio/speech``."""
    return {"model": "tts-1", "voice": "alloy", "input": text, "response_format": "pcm"}


def samples_of(url, **settings):
    response = httpx.get(f"{url}/metrics", timeout=60, **settings).raise_for_status()
    families = text_string_to_metric_families(response.text)
    return [sample for family in families for sample in family.samples]


def scrape(url, **settings):
    """Map each sample, as ``name`` or ``name:label value``, to its sum over models and teams."""
    sums = {}
    for name, labels, value, *_ in samples_of(url, **settings):
        name = ":".join([name, *(v for n, v in labels.items() if n not in ("model", "key"))])
        sums[name] = sums.get(name, 0) + value
    return sums
