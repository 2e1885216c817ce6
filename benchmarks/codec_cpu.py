"""The Higgs codec on the CPU, at full size on seeded weights, against transformers' decoder.

python benchmarks/codec_cpu.py
"""

import ctypes
import multiprocessing
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import harness  # noqa: F401
import psutil
import torch
from load_tools import Targets
from seeded_codec import seeded_codec, write_codec

from legato.codecs import HiggsCodec
from legato.runtime.devices.cores import usable_cores

FRAME_RATE = 25
ROUNDS = 7


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def stream(codec, codes, kind, frames):
    decoder = codec.stream(kind)
    return [*map(decoder.push, codes.split(frames, dim=1)), decoder.finish()]


def peak_meter(folder, threads):
    """A function that measures this machine's multiply-add peak in FLOP/s, on all threads."""
    library, source = Path(folder) / "peak.so", Path(__file__).with_name("peak.c")
    flags = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, source, "-o", library], check=True)
    burn = ctypes.CDLL(library).burn
    burn.restype = ctypes.c_double

    def measure():
        with ThreadPoolExecutor(threads) as pool:
            start = time.perf_counter()
            return sum(pool.map(burn, [200_000_000] * threads)) / (time.perf_counter() - start)

    return measure


def peak_memory(folder, minutes):
    """The most bytes resident during one decode, output aside. Runs in a process of its own."""
    codec, process = HiggsCodec.from_pretrained(folder), psutil.Process()
    with ThreadPoolExecutor(1) as pool:
        decoding = pool.submit(codec.decode, torch.randint(1024, (8, minutes * 60 * FRAME_RATE)))
        peak = 0
        while not decoding.done():
            time.sleep(0.005)
            peak = max(peak, process.memory_info().rss)
    return peak - decoding.result().nbytes


@torch.no_grad()
def compare_speed(stock, folder, threads, targets):
    codec, codes = HiggsCodec.from_pretrained(folder), torch.randint(1024, (8, 10 * FRAME_RATE))
    expected = stock.decode(codes[None]).audio_values.flatten()
    error = (codec.decode(codes) - expected).abs().max() / expected.abs().max()
    targets.check("error against transformers", f"{error:.1e} of peak", "1e-4", error < 1e-4)
    runs = {
        "transformers": lambda: stock.decode(codes[None]),
        "ring, 4-frame pushes": lambda: stream(codec, codes, "ring", 4),
        "window, 25-frame pushes": lambda: stream(codec, codes, "window", 25),
        "one-shot": lambda: codec.decode(codes),
    }
    measure_peak, peaks, times = peak_meter(folder, threads), [], {name: [] for name in runs}
    for _ in range(ROUNDS):
        peaks.append(measure_peak())
        for name, work in runs.items():
            times[name].append(timed(work))
    peak, peer = statistics.median(peaks), statistics.median(times.pop("transformers"))
    print(
        f"  transformers, 10 s in one shot: {peer:.2f} s; machine's peak: {peak / 1e9:.0f} GFLOP/s"
    )
    for name, seconds in times.items():
        took = statistics.median(seconds)
        useful = codec.decoder.flops_per_frame * codes.shape[1] / took
        figure = f"{took:.2f} s, {peer / took:.1f}x, {useful / peak:.0%} of peak"
        targets.check(name, figure, "1.6x", peer / took >= 1.6)


def main():
    threads, targets, stock = usable_cores(), Targets(), seeded_codec(full_size=True)
    torch.set_num_threads(threads)
    print(f"Higgs codec on {threads} threads")
    with tempfile.TemporaryDirectory() as folder:
        compare_speed(stock, write_codec(stock, folder), threads, targets)
        with ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
        ) as pool:
            short, long = pool.map(peak_memory, [folder] * 2, [1, 10])
    figure = f"{long / 2**20:.0f} MiB against {short / 2**20:.0f} MiB"
    targets.check("peak memory, 10 minutes against 1", figure, "within 10%", long <= 1.1 * short)
    targets.exit()


if __name__ == "__main__":
    main()
