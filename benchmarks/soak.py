"""Whether a server stays as it was over many requests, and serves others beside a greedy caller.

python benchmarks/soak.py [--parts lockouts cloning cluster]
"""

import asyncio
import random
import re
import resource
import statistics
import tempfile
from contextlib import aclosing
from pathlib import Path

import httpx
import psutil
import soak_leaks
import soak_lockouts
from harness import server_tree
from load_tools import (
    PARAGRAPH,
    SHORT,
    Targets,
    arguments,
    listen,
    piper_parser,
    piper_server,
    sample_during,
)

from legato.errors import LegatoError
from legato.stream_server.client import Audio, Client

WORDS = re.findall(r"[a-z]+", PARAGRAPH.lower())
SOAK_CALLERS = 4
SOAK_ROUNDS = 10


async def no_ratchet(targets, server, control_url, runs):
    """A second server that is spared the long request stands for "before", in alternate turns.

    On a shared machine, two timings made a minute apart differ by more than the target.
    """
    print("Short requests, before and after 1,200 words with no punctuation")
    async with Client(server.url, seed=0) as client, Client(control_url, seed=0) as control:

        async def first_audio(caller):
            return 1000 * (await listen(caller, SHORT)).arrivals[0]

        async def short_requests(runs):
            pairs = [(await first_audio(control), await first_audio(client)) for _ in range(runs)]
            return map(statistics.median, zip(*pairs, strict=True))

        await short_requests(5)
        memory = server.megabytes()
        await listen(client, " ".join(random.Random(0).choices(WORDS, k=1200)))
        targets.check_change("first audio", *await short_requests(runs), "ms", 0.1)
    targets.check_change("resident memory", memory, server.megabytes(), "MB", 0.1)


async def long_text(targets, server, rounds):
    print("A paragraph at a time, against ten in one text")

    async def resident():
        return server.megabytes()

    async with Client(server.url, seed=0) as client:

        async def measure(paragraphs):
            speech = listen(client, " ".join([PARAGRAPH] * paragraphs))
            trace, memory = await sample_during(speech, resident, every=0.02)
            return 1000 / trace.realtime_factor, max(memory)

        # In turns, so that a machine's drift touches both alike.
        short, long = [await measure(1) for _ in range(4)], []
        usual_memory = max(memory for _, memory in short)
        for _ in range(rounds):
            long.append(await measure(10))
            short += [await measure(1) for _ in range(4)]
    times = (statistics.mean(time for time, _ in runs) for runs in (short, long))
    targets.check_change("time an audio second", *times, "ms", 0.1)
    targets.check_change("peak resident memory", usual_memory, max(m for _, m in long), "MB", 0.02)


async def socket_request(url, text, fate, pick):
    options = {
        "sample_rate": pick([None, 8000, 16_000, 48_000]),
        "encoding": pick(["pcm_s16le", "pcm_f32le", "mulaw"]),
        "decoder": pick(["window", "ring"]),
        "speed": pick([0.8, 1.0, 1.5]),
    }
    fragments = pick([[text], re.findall(r"\S+\s*", text)])
    async with Client(url, **options) as client, aclosing(client.speak(fragments)) as events:
        heard = 0
        async for event in events:
            heard += isinstance(event, Audio)
            if heard and fate == "dropped":
                break
            if heard and fate == "cancelled":
                await client.cancel()
    return heard


async def http_request(http, text, fate, pick):
    kind = pick(["pcm", "wav", "mp3", "opus", "flac", "aac"])
    body = {"model": "tts-1", "voice": "alloy", "input": text, "response_format": kind}
    heard = 0
    async with http.stream("POST", "/v1/audio/speech", json=body) as response:
        async for _ in response.raise_for_status().aiter_raw():
            heard += 1
            if fate != "finished":
                break
    return heard


async def mixed_requests(url, seeds):
    """Make one request a seed, a third of them cut short. Return the errors."""
    errors = []

    async def caller(http):
        for seed in seeds:
            dice = random.Random(seed)
            words = dice.choices([*WORDS, "$18.40", "9:30,", "end."], k=dice.choice([2, 5, 9, 30]))
            text = " ".join(words).capitalize() + "."
            fate = dice.choices(["finished", "cancelled", "dropped"], [4, 1, 1])[0]
            request, where = dice.choice([(socket_request, url)] * 2 + [(http_request, http)])
            try:
                if not await request(where, text, fate, dice.choice):
                    errors.append("no audio")
            except (LegatoError, httpx.HTTPError) as error:
                errors.append(repr(error))

    async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as http:
        await asyncio.gather(*(caller(http) for _ in range(SOAK_CALLERS)))
    return errors


async def soak(targets, server, requests):
    print(f"{requests:,} mixed requests, a third cancelled or dropped, in {SOAK_ROUNDS} rounds")
    errors, rounds = [], []
    for first in range(SOAK_ROUNDS):
        errors += await mixed_requests(server.url, iter(range(first, requests, SOAK_ROUNDS)))
        await asyncio.sleep(0.2)  # for the last sockets to close
        open_files = sum(server.each(psutil.Process.num_fds))
        rounds.append((server.megabytes(), len(server.thread_seconds()), open_files))
    memory, threads, files = zip(*rounds, strict=True)
    print("  resident MB after each round:", *(f"{size:.0f}" for size in memory))
    half = SOAK_ROUNDS // 2
    targets.check_change("memory, by halves", max(memory[:half]), max(memory[half:]), "MB", 0.02)
    for name, counts in [("threads", threads), ("open files", files)]:
        before, after = max(counts[:half]), max(counts[half:])
        targets.check(f"{name}, by halves", f"{before} then {after}", "no more", after <= before)
    targets.check("errors", f"{len(errors)} {' '.join(set(errors))}".strip(), 0, not errors)


def drift(targets, given):
    # Each measure gets its own server, since memory that one has raised would hide another's.
    with piper_server(given) as control, piper_server(given) as server:
        asyncio.run(no_ratchet(targets, server, control.url, runs=15 if given.quick else 60))
    with piper_server(given) as server:
        asyncio.run(long_text(targets, server, rounds=1 if given.quick else 5))


def mixed(targets, given):
    with piper_server(given) as server:
        asyncio.run(soak(targets, server, requests=100 if given.quick else 2000))


def lockouts(targets, given):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    key = ("--api-key", soak_lockouts.KEY)
    with piper_server(given, *key, "--max-streams", soak_lockouts.MAX_STREAMS) as server:
        asyncio.run(soak_lockouts.queued_text(targets, server))
        asyncio.run(soak_lockouts.idle_contexts(targets, server))
        asyncio.run(soak_lockouts.no_descriptors(targets, server))
        asyncio.run(soak_lockouts.stalled_bodies(targets, server))
        asyncio.run(soak_lockouts.unread_pages(targets, server))
    with piper_server(given, *key) as server:
        asyncio.run(soak_lockouts.queued_text(targets, server))
        asyncio.run(soak_lockouts.books(targets, server))
        asyncio.run(soak_lockouts.waking_utterances(targets, server, 32 if given.quick else 127))


def cloning(targets, given):
    with tempfile.TemporaryDirectory() as folder:
        model = soak_leaks.write_cloning_model(Path(folder))
        with server_tree(model, "--device", "cpu", command=given.server) as server:
            soak_leaks.stalled_uploads(targets, server)
            soak_leaks.clones(targets, server, 8 if given.quick else 20)


def cluster(targets, given):
    flags = ("--device", "cpu", "--max-replicas", 1, "--idle-seconds", soak_leaks.IDLE_SECONDS)
    with server_tree(given.model, *flags, command=given.server, verb="cluster") as server:
        asyncio.run(soak_leaks.stalled_behind_ray(targets, server))


PARTS = {part.__name__: part for part in (drift, mixed, lockouts, cloning, cluster)}


def main():
    parser = piper_parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="by default, all")
    given, targets = arguments(parser), Targets()
    for name in given.parts:
        PARTS[name](targets, given)
    targets.exit()


if __name__ == "__main__":
    main()
