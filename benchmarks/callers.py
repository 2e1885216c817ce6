"""Callers who listen in real time and keep talking, against a seeded model at full size.

A row is a number of callers. With `v32` they speak in 32 clones, and with `n` they make a new
connection for each try. It needs a CUDA device. ``--small`` rehearses it on a CPU. Seeded weights
take the published ones' time but do not speak. A reply is three sentences and 12 s long, in however
many segments the server makes of it.
"""

import asyncio
import io
import multiprocessing
import random
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean
from string import ascii_letters

import httpx
import numpy as np
import soundfile
from eight_bits import add_quantization, serve_flags
from harness import add_server_arguments, processor, server_tree
from load_tools import (
    BUFFER_SECONDS,
    AudienceTable,
    Targets,
    failures,
    frames_a_segment,
    sample_during,
)
from seeded_calls import check_same_bytes, speak_alone, speak_together

from legato.stream_server.bench.audience import Audience
from legato.stream_server.bench.callers import Target
from legato.stream_server.bench.load import Load, measure
from legato.stream_server.bench.summary import summarize

CLIP_SECONDS, CLIP_RATE = 10, 24_000
REHEARSAL = {"rows": ["2", "2v2", "24n"], "fit": 2, "ramp": 2, "duration": 14}
ROW = re.compile(r"(?P<callers>[1-9]\d*)(v(?P<voices>[1-9]\d*))?n?")


@dataclass(frozen=True)
class Subject:
    """A model, what its callers say, and its targets."""

    name: str
    write_checkpoint: Callable[[Path, bool], None]
    # The first words are sent at once, so that first audio is the server's time alone.
    opening: str
    rest: str
    reply_frames: int
    # Of the clips that are cloned. With none, the callers speak in the model's own voice.
    transcript: str | None
    rows: tuple[str, ...]
    # The most callers that must all be served, and their first audio in ms at p95.
    fit: int
    first_audio: float
    lone_first_audio: float | None = None

    @property
    def reply(self):
        return Load(
            [self.opening + self.rest],
            tokens_per_second=50,
            head_start=len(self.opening),
            buffer=BUFFER_SECONDS,
            cancels=0,
            timeout=20,
        )


@dataclass(frozen=True)
class InClones(Target):
    """Each connection picks one of ``voices``, if there are any."""

    voices: tuple[str, ...] = ()

    def connect(self):
        voice = {"voice": random.choice(self.voices)} if self.voices else {}
        return Target(self.url, options={**self.options, **voice}).connect()

    @property
    def in_first_voice(self):
        voice = {"voice": self.voices[0]} if self.voices else {}
        return Target(self.url, options={**self.options, **voice})


@contextmanager
def checkpoint(subject, folder, small):
    with tempfile.TemporaryDirectory() as temporary:
        folder = folder or Path(temporary)
        if not (folder / "written").exists():
            # In a process of its own, which gives the device back when it ends.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                pool.submit(subject.write_checkpoint, folder, small).result()
            (folder / "written").touch()
        yield folder


def fill_card(free):
    import torch

    size = torch.cuda.mem_get_info()[0] - int(free * 2**30)
    fill_card.held = torch.empty(size, dtype=torch.uint8, device="cuda")
    return torch.cuda.mem_get_info()[0] / 2**30


@contextmanager
def card_with(free):
    """Another process takes all but so many GiB. The server's CUDA context comes out of those."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        if free:
            print(f"{pool.submit(fill_card, free).result():.2f} GiB are free", flush=True)
        yield


def clone(url, number, transcript):
    clip = io.BytesIO()
    noise = np.random.default_rng(number).normal(0, 0.1, CLIP_SECONDS * CLIP_RATE)
    soundfile.write(clip, noise, CLIP_RATE, format="wav")
    answer = httpx.post(
        f"{url}/v1/voices",
        # Seeded weights may give two clips the same codes, so the transcripts differ too.
        data={"name": f"agent-{number}", "transcript": ascii_letters[number % 52] + transcript[1:]},
        files={"clip": clip.getvalue()},
        timeout=120,
        trust_env=False,
    )
    return answer.raise_for_status().json()["voice_id"]


@contextmanager
def cloned_server(subject, folder, command, count, *flags):
    """Yield a server, and the target that speaks in so many voices which it has cloned."""
    started = time.monotonic()
    with server_tree(folder, "--log-level", "error", *flags, command=command) as server:
        clones = range(count if subject.transcript else 0)
        voices = tuple(clone(server.url, number, subject.transcript) for number in clones)
        print(f"{shlex.join(command)}: ready in {time.monotonic() - started:.0f} s", flush=True)
        target, (text,) = InClones(server.url, voices=voices), subject.reply.texts
        voice = target.in_first_voice.options
        frames = asyncio.run(frames_a_segment(server.url, text, subject.reply_frames, **voice))
        yield server, replace(target, options={"max_frames": frames})


def lone_caller(subject, target):
    """Its first audio in ms and its audio seconds a second, at the median."""
    load = replace(subject.reply, requests=11)
    found = summarize(asyncio.run(measure(target.in_first_voice, load)))
    if found["errors"]:
        raise RuntimeError(f"a lone caller failed: {found['error_messages']}")
    first, speed = found["first_audio_ms"]["p50"], found["realtime_factor"]
    print(f"A lone caller: first audio {first:.1f} ms, {speed:.2f} audio s/s", flush=True)
    print_stages(found)
    return first, speed


def print_stages(found):
    """The server's own times, of which ``queue`` and ``first_audio`` are the first segment's."""
    stages = (
        f"{name} {ms['p50']:.1f} / {ms['p95']:.1f}" for name, ms in found["server_ms"].items()
    )
    print("    In the server, p50 / p95 ms:", ", ".join(stages), flush=True)


def ask_gpu(field):
    command = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader,nounits"]
    return subprocess.check_output(command, text=True).splitlines()[0]


async def watch(server, load, has_gpu):
    """Over the counted time: how busy the GPU is, and each thread's share of a core."""

    async def gpu_percent():
        return float(await asyncio.to_thread(ask_gpu, "utilization.gpu")) if has_gpu else None

    async def thread_shares():
        before, began = server.thread_seconds(), time.monotonic()
        await asyncio.sleep(load.duration)
        after, elapsed = server.thread_seconds(), time.monotonic() - began
        return [(seconds - before.get(thread, 0)) / elapsed for thread, seconds in after.items()]

    await asyncio.sleep(load.ramp)
    shares, percents = await sample_during(thread_shares(), gpu_percent, every=0.5)
    return mean(percents) if has_gpu else None, sorted(shares, reverse=True)


async def offer(subject, audience, server, target, given):
    """Return each row's name, summary and GPU percentage, and the seeds' audio beside it."""
    has_gpu, seeded = not given.small, target.in_first_voice
    table, rows = AudienceTable("GPU %", "Server's cores", "Its busiest threads"), []
    for name in given.rows:
        voices = target.voices[: voices_in(name)]
        load = replace(
            subject.reply,
            concurrency=callers_in(name),
            reconnect=name.endswith("n"),
            ramp=given.ramp,
            duration=given.duration,
        )
        run, (gpu, shares), beside = await asyncio.gather(
            audience.measure(replace(target, voices=voices), load),
            watch(server, load, has_gpu),
            speak_together(seeded, load.ramp + 1, load.duration / 2),
        )
        found, busiest = summarize(run), " ".join(f"{share:.2f}" for share in shares[:4])
        table.add(name, found, round(gpu) if has_gpu else "-", f"{sum(shares):.2f}", busiest)
        print_stages(found)
        rows.append((name, found, gpu, beside))
    return rows


def judge(subject, targets, rows, fit, alone):
    best = max(found["served"] for _, found, *_ in rows)
    for name, found, gpu, beside in rows:
        print(f"{name} callers")
        fits = callers_in(name) <= fit
        targets.check_none("replies with a gap", found["requests_with_underruns"])
        targets.check_none("failures", failures(found))
        p95, most = found["first_audio_ms"]["p95"], subject.first_audio if fits else 1000
        targets.check("first audio at p95, ms", p95, most, p95 is not None and p95 <= most)
        if fits:
            targets.check_none("refusals", found["refusals"])
            check_same_bytes(targets, "beside them", alone, beside)
            continue
        served = found["served"]
        # Callers who are never refused have had all the replies that they had time to hear.
        holds = served >= 0.9 * best or not found["refusals"]
        targets.check("replies", served, f"90% of {best}, or all that were asked for", holds)
        if gpu is not None:
            targets.check("GPU busy", f"{gpu:.0f}%", "85%", gpu >= 85)


def callers_in(row):
    return int(ROW.fullmatch(row)["callers"])


def voices_in(row):
    return int(ROW.fullmatch(row)["voices"] or 1)


def row(text):
    if not ROW.fullmatch(text):
        raise ValueError(text)
    return text


def add_arguments(parser):
    parser.epilog = __doc__
    parser.add_argument("rows", nargs="*", type=row, help="without any, the model's usual ones")
    parser.add_argument("--small", action="store_true", help="a tiny model on the CPU")
    parser.add_argument("--folder", type=Path, help="keep the checkpoint here, or reuse it")
    parser.add_argument("--ramp", type=float, help="uncounted seconds at the start of a row (12)")
    parser.add_argument("--duration", type=float, help="counted seconds of a row (24)")
    parser.add_argument("--fit", type=int, help="the most callers that must all be served")
    parser.add_argument("--processes", type=int, default=8, help="that share the callers (8)")
    parser.add_argument(
        "--baseline",
        type=shlex.split,
        metavar="COMMAND",
        help="another `legato`, whose lone caller this one's must be within 5%% of",
    )
    parser.add_argument("--free", type=float, metavar="GIB", help="leave only so much of the card")
    add_quantization(parser)
    add_server_arguments(parser)
    return parser


def run(subject, given):
    full = {"rows": subject.rows, "fit": subject.fit, "ramp": 12, "duration": 24}
    for name, default in (REHEARSAL if given.small else full).items():
        if getattr(given, name) in (None, []):
            setattr(given, name, default)
    card, targets = "no GPU" if given.small else ask_gpu("name"), Targets()
    print(f"{subject.name} on {card} and {processor()}", flush=True)
    device = ("--device", "cpu" if given.small else "cuda")
    # Room for two rows' sockets, since the last row's may still be closing.
    room = ("--max-connections", 2 * max(map(callers_in, given.rows)) + 16)
    flags = (*device, *room, *serve_flags(given.quantization), *given.serve_flags)
    voices = max(map(voices_in, given.rows))
    with (
        checkpoint(subject, given.folder, given.small) as folder,
        Audience(given.processes) as audience,
    ):
        with (
            card_with(given.free),
            cloned_server(subject, folder, given.server, voices, *flags) as (server, target),
        ):
            first, speed = lone_caller(subject, target)
            alone = asyncio.run(speak_alone(target.in_first_voice, targets))
            rows = asyncio.run(offer(subject, audience, server, target, given))
        if most := subject.lone_first_audio:
            targets.check("a lone caller's first audio, ms", first, most, first <= most)
        judge(subject, targets, rows, given.fit, alone)
        if given.baseline:
            with cloned_server(subject, folder, given.baseline, 1, *device) as (_, target):
                baseline = lone_caller(subject, target)
            targets.check_change("first audio", baseline[0], first, "ms", 0.05)
            targets.check_change("throughput", baseline[1], speed, "audio s/s", -0.05)
    targets.exit()
