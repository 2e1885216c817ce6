"""What a playing listener and newcomers hear while another caller sends text that is dear to say.

    python benchmarks/piper_neighbours.py

The text is sent at the listener's first audio, when it has least in hand. Newcomers then follow one
another for as long as the text is being worked on, and each is a listener too.
"""

import asyncio
import json
import statistics
from time import perf_counter
from urllib.parse import urlencode

from load_tools import (
    BUFFER_SECONDS,
    PARAGRAPH,
    SHORT,
    Targets,
    arguments,
    listen,
    milliseconds,
    piper_parser,
    piper_server,
    sample_during,
)
from websockets.asyncio.client import connect

from legato.errors import OverloadedError
from legato.stream_server.bench.trace import Trace
from legato.stream_server.client import Audio, Client

NEIGHBOURS = {
    "an ordinary paragraph": (PARAGRAPH, {}),
    '"√" * 290 + "2"': ("√" * 290 + "2", {}),
    '"7" * 300': ("7" * 300, {}),
    '"[" * 190000 + "a"': ("[" * 190_000 + "a", {}),
    "chunk_frames=4096 at speed=0.25": (PARAGRAPH, {"chunk_frames": 4096, "speed": 0.25}),
    "speed=4": (PARAGRAPH * 4, {"speed": 4}),
}
NEIGHBOUR_SECONDS = 4  # after which it hangs up
REST_SECONDS = 0.05


async def neighbour(websocket, text, cue):
    """Send it all in one message, which the Python client would not, and say how it ended."""
    await cue.wait()
    await websocket.send(json.dumps({"type": "text", "text": text}))
    await websocket.send(json.dumps({"type": "end"}))
    try:
        async with asyncio.timeout(NEIGHBOUR_SECONDS):
            while True:
                message = await websocket.recv()
                fields = {} if isinstance(message, bytes) else json.loads(message)
                if fields.get("type") in ("done", "error"):
                    return fields.get("code", "spoken")
    except TimeoutError:
        websocket.transport.abort()
        return "hung up"


async def play(client, playing):
    trace = Trace(perf_counter())
    async for event in client.speak(PARAGRAPH):
        if isinstance(event, Audio):
            trace.add(event.data, client.ready)
            playing.set()
    return trace


async def arrive(client):
    """A newcomer that is refused tries again, with its clock still running."""
    trace = Trace(perf_counter())
    while True:
        try:
            return await listen(client, SHORT, trace)
        except OverloadedError:
            await asyncio.sleep(REST_SECONDS)


async def beside(url, listener, newcomer, text, options):
    """Return how the neighbour's text ended, the gaps heard, and the slowest newcomer's start."""
    address, playing = (
        f"ws{url.removeprefix('http')}/v1/stream?{urlencode(options)}",
        asyncio.Event(),
    )
    async with (
        connect(address, proxy=None, compression=None, max_size=None) as websocket,
        asyncio.TaskGroup() as tasks,
    ):
        await websocket.recv()
        heard = tasks.create_task(play(listener, playing))
        sent = tasks.create_task(neighbour(websocket, text, playing))
        await playing.wait()
        await asyncio.sleep(0.01)  # for the text to get there first
        ending, newcomers = await sample_during(sent, lambda: arrive(newcomer), every=REST_SECONDS)
    # Work that the server cannot drop must not pass for the next text's, nor go unseen.
    newcomers.append(await arrive(newcomer))
    gaps = sum(len(trace.underruns(BUFFER_SECONDS)) for trace in (heard.result(), *newcomers))
    return ending, gaps, max(trace.arrivals[0] for trace in newcomers)


async def measure(targets, url, rounds):
    async with Client(url, seed=0) as listener, Client(url, seed=0) as newcomer:
        starts = []
        for _ in range(15):
            await asyncio.sleep(REST_SECONDS)
            starts.append((await arrive(newcomer)).arrivals[0])
        idle = statistics.median(starts)
        print(f"An idle start: {milliseconds(idle)}")
        for name, (text, options) in NEIGHBOURS.items():
            found = [await beside(url, listener, newcomer, text, options) for _ in range(rounds)]
            endings, gaps, starts = zip(*found, strict=True)
            print(f"Beside {name} ({', '.join(sorted(set(endings)))})")
            targets.check_none("gaps", sum(gaps))
            # The median over rounds, so that one hiccup of the machine does not decide it.
            start = statistics.median(starts)
            figure = f"{milliseconds(start)}, {start / idle:.1f}x idle"
            figure += f"; {milliseconds(max(starts))} in the worst round"
            targets.check("slowest newcomer", figure, "5x", start <= 5 * idle)


def main():
    given, targets = arguments(piper_parser(__doc__)), Targets()
    with piper_server(given) as server:
        asyncio.run(measure(targets, server.url, rounds=1 if given.quick else 3))
    targets.exit()


if __name__ == "__main__":
    main()
