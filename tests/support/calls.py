"""Plain calls to a server, written from the protocol and not with Legato's client."""

import json
import socket
from urllib.parse import urlsplit

import httpx
from prometheus_client.parser import text_string_to_metric_families
from websockets.sync.client import connect

# With the tone model, 1.1 s a sentence: far more than any buffer holds.
LONG_TEXT = "Onward rolls the endless river. " * 2000


def open_socket(url, path="/v1/stream", **settings):
    return connect("ws" + url.removeprefix("http") + path, proxy=None, **settings)


def narrow_socket(url):
    """A connection whose own kernel buffer hides little of a stalled reader."""
    sock = socket.socket()
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
    sock.connect((urlsplit(url).hostname, urlsplit(url).port))
    return sock


def receive(websocket):
    message = websocket.recv(timeout=60)
    return json.loads(message) if isinstance(message, str) else message


def send(websocket, kind, **fields):
    websocket.send(json.dumps({"type": kind, **fields}))


def say(websocket, text):
    send(websocket, "text", text=text)
    send(websocket, "end")


def first_audio(websocket):
    while not isinstance(message := receive(websocket), bytes):
        assert message["type"] != "error", message
    return message


def hear(websocket):
    """Return the audio up to the next ``done`` or ``error``, and that message."""
    audio = bytearray()
    while True:
        message = receive(websocket)
        if isinstance(message, bytes):
            audio += message
        elif message["type"] in ("done", "error"):
            return bytes(audio), message


def speak(url, text, path="/v1/stream?seed=1", **settings):
    with open_socket(url, path, **settings) as websocket:
        say(websocket, text)
        audio, last = hear(websocket)
    assert last["type"] == "done", last
    return audio


def speech_request(text):
    """The body for ``/v1/audio/speech``."""
    return {"model": "tts-1", "voice": "alloy", "input": text, "response_format": "pcm"}


def scrape(url, **settings):
    """Map each sample, as ``name`` or ``name:label value``, to its value."""
    response = httpx.get(f"{url}/metrics", timeout=60, **settings).raise_for_status()
    return {
        ":".join([sample.name, *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(response.text)
        for sample in family.samples
    }
