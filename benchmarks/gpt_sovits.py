"""GPT-SoVITS at full size on seeded weights, through the websocket, beside the reference's modules.

    python benchmarks/gpt_sovits.py [--version v2] [--device cpu] [--quick] [--tiny]

It needs the references in scripts/references.txt. Seeded weights take the real ones' time but do
not speak. Every sentence is 85 tokens long, which is 3.4 s, in a voice cloned from 5 s. Where
the server joins sentences, a reply keeps its length, which its segments share equally.
"""

import argparse
import asyncio
import gc
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import harness  # first, since it puts the tests' builders on the path
import torch
from gpt_sovits_models import error, load, run
from gpt_sovits_peer import SECONDS, SENTENCE, STAGES, TOKENS, Peer, write
from load_tools import BUFFER_SECONDS, AudienceTable, Targets, failures, frames_a_segment
from stepping import begin

from legato.models.gpt_sovits.options import MOST_TOKENS
from legato.models.gpt_sovits.version import Version
from legato.runtime.devices.choice import choose_device, unrounded_convolutions
from legato.runtime.devices.cores import usable_cores
from legato.stream_server.bench.audience import Audience
from legato.stream_server.bench.callers import Target
from legato.stream_server.bench.load import Load
from legato.stream_server.bench.summary import summarize
from legato.stream_server.client import Audio, Client, Done

SENTENCES = [
    SENTENCE,
    "今天天气很好，我们出去走走吧。",
    "请在听到提示音以后留下口信。",
    "下一班火车将在九点半出发。",
]
# By version and device: the most milliseconds to first audio, and the least lead over the peer.
FIRST_AUDIO = {("v5turbo", "cuda"): (100, 5), ("v5dev", "cuda"): (350, 3), ("v2", "cpu"): (None, 3)}
CALLERS, TOLERANCE = 250, 1e-4
# Torch's threads spin for a while after their work, on the cores that Legato needs next.
REST_SECONDS = 0.25


def check_and_make_peer(folder, version, device):
    """Return the peer in the type that upstream would use, and the sentences' prompts."""
    model = load(folder, batched=device.type == "cuda", device=device)
    generations = [begin(model, text, top_k=1, max_frames=TOKENS) for text in SENTENCES]
    prompts = [generation.request.prompt for generation in generations]
    given = folder, version, model.clips["voice"], prompts[0].transcript, device
    with unrounded_convolutions():
        peer = Peer(*given, torch.float32)
        tokens, samples, _ = peer.speak(prompts[0], top_k=1)
    together = generations if device.type == "cuda" else generations[:1]
    found = error(model.decoder.decode(run(model, *together)[0]), samples)
    same = generations[0].request.tokens == tokens
    print(f"In float32: greedy tokens {'equal' if same else 'DIFFER'}, samples within {found:.1e}")
    if not (same and found < TOLERANCE):
        raise SystemExit("Legato's output is wrong, so its speed would mean nothing")
    return Peer(*given, torch.float16) if device.type == "cuda" else peer, prompts


async def time_legato(client, text):
    """Seconds to the first audio and to the last, and in each stage."""
    started, times = time.perf_counter(), {}
    async for event in client.speak(text):
        if isinstance(event, Audio):
            times["all"] = time.perf_counter() - started
            times.setdefault("first audio", times["all"])
        elif isinstance(event, Done):
            times |= {stage: event.timings[stage] / 1000 for stage in STAGES}
    return times


def time_peer(peer, prompts):
    stages = [peer.speak(prompt)[2] for prompt in prompts]
    time.sleep(REST_SECONDS)
    times = {stage: sum(each.get(stage, 0) for each in stages) for stage in STAGES}
    return times | {"first audio": sum(stages[0].values()), "all": sum(times.values())}


def medians(runs):
    return {name: median(each[name] for each in runs) for name in runs[0]}


async def against_peer(url, peer, prompts, rounds):
    """They alternate, so that a machine whose speed drifts treats both alike."""
    text, ours, theirs = "".join(SENTENCES[: len(prompts)]), [], []
    frames = await frames_a_segment(url, text, TOKENS * len(prompts))
    async with Client(url, max_frames=frames) as client:
        await time_legato(client, SENTENCE)
        for _ in range(rounds):
            ours.append(await time_legato(client, text))
            theirs.append(time_peer(peer, prompts))
    return medians(ours), medians(theirs)


async def after_a_long_one(server, rounds, targets, others):
    """``others`` is the gigabytes of the card that were in use before the server started."""

    async def short():
        async with Client(server.url, max_frames=TOKENS) as client:
            times = medians([await time_legato(client, SENTENCE) for _ in range(rounds)])
        card = harness.device_gigabytes() - others
        figures = {("time", "ms"): 1000 * times["all"], ("memory", "MB"): server.megabytes()}
        return figures | ({("GPU memory", "GB"): card} if card > 0 else {})

    before = await short()
    async with Client(server.url, max_frames=MOST_TOKENS) as client:
        await time_legato(client, SENTENCE)
    after = await short()
    for (name, unit), figure in before.items():
        figures = figure, after[name, unit]
        targets.check_change(f"{name}, before and after 1,500 tokens", *figures, unit, 0.1)


def check_callers(url, callers, sentences, duration, targets):
    texts = ["".join(islice(cycle(SENTENCES), sentences))] if sentences > 1 else SENTENCES
    load = Load(texts, concurrency=callers, duration=duration, buffer=BUFFER_SECONDS)
    frames = asyncio.run(frames_a_segment(url, texts[0], TOKENS * sentences))
    target = Target(url, options={"max_frames": frames})
    with Audience() as audience:
        found = summarize(asyncio.run(audience.measure(target, load)))
    AudienceTable().add(callers, found)
    faults = found["refusals"] + failures(found) + found["requests_with_underruns"]
    targets.check_none(f"refusals, failures and gaps among {callers} callers", faults)


def measure(given, folder, device, targets):
    peer, prompts = check_and_make_peer(folder, given.version, device)
    gc.collect()
    torch.cuda.empty_cache()
    gc.freeze()  # or the callers would pause to walk transformers' objects
    rounds, case = 1 if given.quick else 7, (given.version, device.type)
    connections = 4 * (given.callers or CALLERS)
    flags = "--device", device, "--max-connections", connections, *given.serve_flags
    peer.speak(prompts[0])  # which takes all the memory that it will
    others = harness.device_gigabytes()
    with harness.server_tree(folder, *flags, command=given.server) as server:
        ours, theirs = asyncio.run(against_peer(server.url, peer, prompts[:1], rounds))
        print(f"{'ms':>11}  {'Legato':>7}  {'Reference':>9}")
        for name in (*STAGES, "first audio", "all"):
            print(f"{name:>11}  {1000 * ours[name]:7.1f}  {1000 * theirs[name]:9.1f}")
        if case in FIRST_AUDIO:
            (most, lead), first = FIRST_AUDIO[case], 1000 * ours["first audio"]
            sooner = theirs["first audio"] / ours["first audio"]
            figure, met = (
                f"{first:.0f} ms, {sooner:.1f}x",
                sooner >= lead and first <= (most or first),
            )
            targets.check("first audio", figure, f"{most} ms and " * bool(most) + f"{lead}x", met)
        if case == ("v2", "cpu"):
            both = asyncio.run(against_peer(server.url, peer, prompts, -(-rounds // 2)))
            ours, theirs = (len(prompts) * SECONDS / each["all"] for each in both)
            figure = f"{ours:.2f} against {theirs:.2f}, {ours / theirs:.2f}x"
            targets.check("audio seconds a second", figure, "2x", ours / theirs >= 2)
        if device.type == "cuda" or not Version(given.version).has_dit:
            asyncio.run(after_a_long_one(server, rounds, targets, others))
        if callers := given.callers or CALLERS * (case == ("v5turbo", "cuda")):
            check_callers(server.url, callers, given.sentences, 10 if given.quick else 30, targets)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", choices=list(Version), help="v5turbo on a GPU, else v2")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--callers", type=int, help="who listen in real time, all at once")
    parser.add_argument("--sentences", type=int, default=1, help="in each caller's reply (1)")
    parser.add_argument("--quick", action="store_true", help="a shorter and noisier run")
    parser.add_argument("--tiny", action="store_true", help="to try the benchmark itself")
    harness.add_server_arguments(parser)
    given, targets = parser.parse_args(), Targets()
    device, threads = choose_device(given.device), usable_cores()
    torch.set_num_threads(threads)
    given.version = given.version or ("v5turbo" if device.type == "cuda" else "v2")
    card = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{threads} threads"
    print(f"GPT-SoVITS {given.version} on {card}, {harness.processor()}", flush=True)
    torch.set_grad_enabled(False)
    with tempfile.TemporaryDirectory() as temporary:
        measure(given, write(Path(temporary), given.version, full=not given.tiny), device, targets)
    targets.exit()


if __name__ == "__main__":
    main()
