"""What a voice agent waits for: speech after a barge-in, and first audio through each dialect.

    python benchmarks/agents.py [--model M] [--rounds N]

Each figure is the time from sending a sentence to holding its first audio, on a connection that
is already open. The routes take turns within a round, so drift touches them all alike.
"""

import argparse
import asyncio
import json
import random
import socket
import statistics
import time
from base64 import b64decode
from contextlib import AsyncExitStack, closing, suppress
from http.client import HTTPConnection

from harness import add_server_arguments, served
from load_tools import Targets, arguments
from websockets.asyncio.client import connect

from legato.stream_server.dialects.wyoming import EventReader

TEXT = "Your table is booked for tonight as you asked."
LONG_REPLY = "There is a great deal more that I could tell you about the menu this evening. " * 40
RATE = 24_000
REST_SECONDS = 0.01

SPEAK = [{"type": "text", "text": TEXT}, {"type": "end"}]
# Stock voices, as a client that changed only its base URL would send.
CARTESIA = {
    "context_id": "turn",
    "transcript": TEXT,
    "voice": "f786b574-daa5-4673-aa0c-cbe3e8534c02",
    "output_format": {"container": "raw", "encoding": "pcm_s16le", "sample_rate": RATE},
    "add_timestamps": True,
}
DEEPGRAM = f"/v1/speak?model=aura-2-thalia-en&encoding=linear16&sample_rate={RATE}&container=none"
ELEVENLABS = f"/v1/text-to-speech/JBFqnCBsd6RMkjVDRZzb/{{}}?output_format=pcm_{RATE}"

NATIVE, NATIVE_UNRESAMPLED = "native", "native, the voice's own rate"
SOCKETS = {
    NATIVE: (f"/v1/stream?sample_rate={RATE}", SPEAK),
    NATIVE_UNRESAMPLED: ("/v1/stream", SPEAK),
    "Cartesia websocket": ("/tts/websocket", [CARTESIA]),
    "Deepgram websocket": (DEEPGRAM, [{"type": "Speak", "text": TEXT}, {"type": "Flush"}]),
    "ElevenLabs websocket": (
        ELEVENLABS.format("multi-stream-input"),
        [{"text": TEXT}, {"flush": True, "close_context": True}],
    ),
}
POSTS = {
    "OpenAI POST": ("/v1/audio/speech", {"input": TEXT, "voice": "nova", "response_format": "pcm"}),
    "Cartesia POST": ("/tts/bytes", CARTESIA),
    "Deepgram POST": (DEEPGRAM, {"text": TEXT}),
    "ElevenLabs POST": (ELEVENLABS.format("stream"), {"text": TEXT}),
}


async def send(websocket, messages):
    for message in messages:
        await websocket.send(json.dumps(message))


async def first_audio_time(websocket):
    """Read one utterance to its end, in any dialect. Return when its first audio was in hand."""
    first = None
    async for message in websocket:
        fields = {} if isinstance(message, bytes) else json.loads(message)
        if fields.get("type", "").lower() == "error" or "error" in fields:
            raise RuntimeError(message)
        if fields.get("isFinal") or fields.get("type") in ("done", "Flushed"):
            break
        if not fields or b64decode(fields.get("data") or fields.get("audio") or ""):
            first = first or time.perf_counter()
    return first


async def over_websocket(websocket, messages):
    start = time.perf_counter()
    await send(websocket, messages)
    return await first_audio_time(websocket) - start


async def after_cancel(websocket, delay):
    """Interrupt a long reply while the engine is busy with it."""
    await send(websocket, [{"type": "text", "text": LONG_REPLY}, {"type": "end"}])
    while not isinstance(await websocket.recv(), bytes):
        pass
    # Keep reading: a full socket would let the engine rest, and flatter the figure.
    with suppress(TimeoutError):
        async with asyncio.timeout(delay):
            async for _ in websocket:
                pass
    start = time.perf_counter()
    await send(websocket, [{"type": "cancel"}, *SPEAK])
    async for message in websocket:
        if isinstance(message, str) and json.loads(message)["type"] == "cancelled":
            break
    return await first_audio_time(websocket) - start


async def over_http(connection, path, body):
    start = time.perf_counter()
    connection.request("POST", path, json.dumps(body).encode())
    response = connection.getresponse()
    response.read(2)
    elapsed = time.perf_counter() - start
    rest = response.read()
    if response.status != 200:
        raise RuntimeError(rest)
    return elapsed


async def over_wyoming(stream):
    events, kinds, elapsed = EventReader(2**24), set(), None
    start = time.perf_counter()
    stream.sendall(json.dumps({"type": "synthesize", "data": {"text": TEXT}}).encode() + b"\n")
    while "audio-stop" not in kinds:
        if not (data := stream.recv(2**16)):
            raise RuntimeError("the Wyoming listener closed the connection")
        kinds.update(kind for kind, _ in events.read(data))
        if "audio-chunk" in kinds:
            elapsed = elapsed or time.perf_counter() - start
    return elapsed


async def open_routes(stack, host, wyoming_port, chance):
    """Map each route's name to a function that times one sentence on it."""
    routes = {}
    for name, (path, messages) in SOCKETS.items():
        websocket = await stack.enter_async_context(connect(f"ws://{host}{path}", proxy=None))
        routes[name] = lambda w=websocket, m=messages: over_websocket(w, m)
        if name == NATIVE:
            routes["after cancel"] = lambda w=websocket: after_cancel(w, chance.uniform(0, 0.1))
    http = stack.enter_context(closing(HTTPConnection(host)))
    for name, (path, body) in POSTS.items():
        routes[name] = lambda p=path, b=body: over_http(http, p, b)
    wyoming = stack.enter_context(socket.create_connection(("127.0.0.1", wyoming_port)))
    routes["Wyoming"] = lambda: over_wyoming(wyoming)
    return routes


async def measure(host, wyoming_port, rounds):
    chance = random.Random(0)
    async with AsyncExitStack() as stack:
        routes = await open_routes(stack, host, wyoming_port, chance)
        times = {name: [] for name in routes}
        for _ in range(rounds + 1):
            for name in chance.sample(list(routes), len(routes)):
                await asyncio.sleep(REST_SECONDS)
                times[name].append(1000 * await routes[name]())
    return {name: values[1:] for name, values in times.items()}  # the first round warms up


def report(times):
    medians = {name: statistics.median(values) for name, values in times.items()}
    targets = Targets()
    for name, median in medians.items():
        figure = f"{median:.1f} ms (slowest {max(times[name]):.1f})"
        if name in (NATIVE, NATIVE_UNRESAMPLED):
            print(f"{name}: {figure}")
            continue
        ratio = median / medians[NATIVE_UNRESAMPLED if name == "Wyoming" else NATIVE]
        target = 2.0 if name == "after cancel" else 1.1
        targets.check(name, f"{figure}, {ratio:.2f}x native", f"{target}x", ratio <= target)
    targets.exit()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="en_US-ljspeech-medium")
    parser.add_argument("--rounds", type=int, default=60)
    add_server_arguments(parser)
    given = arguments(parser)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        wyoming_port = probe.getsockname()[1]
    flags = ("--wyoming-port", wyoming_port, *given.serve_flags)
    with served(given.model, *flags, command=given.server) as url:
        host = url.removeprefix("http://")
        times = asyncio.run(measure(host, wyoming_port, given.rounds))
    report(times)


if __name__ == "__main__":
    main()
