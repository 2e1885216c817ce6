"""The Higgs codec and Qwen3-TTS's decoder on a GPU, at full size on seeded weights.

python benchmarks/codec_gpu.py [higgs] [qwen]
"""

import statistics
import sys
import tempfile
import time

import numpy as np
import torch
from harness import processor
from seeded_codec import seeded_codec, write_codec
from stacks import FULL_QWEN, qwen_like, random_frames, reference

from legato.codecs import HiggsCodec
from legato.codecs.convolutional import ConvDecoder

STREAMS, FRAMES, CONTEXT = 64, 4, 32
# Longer than a window of Qwen3-TTS's attention.
QWEN_FRAMES = 80


def milliseconds(work, repeats=20):
    times = []
    for _ in range(repeats + 3):
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[3:])


def time_batch(decoder, kind, count, batches=1, frames=FRAMES, past=20):
    """From new codes on the host to samples on the host, with streams at different positions.

    Of several ``batches``, each is prepared while the last one runs, as in the server.
    """
    streams = [decoder.stream(kind) for _ in range(count)]
    _, books = decoder.blank(0).shape
    for position, stream in enumerate(streams):
        stream.push(np.random.randint(1024, size=(past + position, books)))
    codes = np.random.randint(1024, size=(frames, books))

    def step():
        running = []
        for _ in range(batches):
            for stream in streams:
                stream.feed(codes)
            running.append(decoder.submit([(stream, stream.ready) for stream in streams]))
            if len(running) > 1:
                running.pop(0).result()
        running.pop().result()

    return milliseconds(step) / batches


def streams_exactly(decoder, frames, expected):
    """Every chunk size and both decoders, in one batch that shrinks as streams end."""
    sizes = [size * decoder.hop + size % 2 for size in (1, 2, 4, 7, 25, 33)] * 2 * 7
    sizes = [min(size, decoder.max_chunk) for size in sizes]
    streams = {decoder.stream(("window", "ring")[n // 6 % 2]): size for n, size in enumerate(sizes)}
    heard = {stream: [] for stream in streams}
    for stream in streams:
        stream.feed(frames)
        stream.end()
    while reads := [(s, min(size, s.ready)) for s, size in streams.items() if s.ready]:
        for (stream, _), samples in zip(reads, decoder.submit(reads).result(), strict=True):
            heard[stream].append(samples)
    return all(np.array_equal(np.concatenate(pieces), expected) for pieces in heard.values())


def decibels_from(expected, samples):
    return 20 * np.log10(np.linalg.norm(expected) / np.linalg.norm(samples - expected))


@torch.no_grad()
def higgs():
    stock = seeded_codec(full_size=True)
    with tempfile.TemporaryDirectory() as folder:
        codec = HiggsCodec.from_pretrained(write_codec(stock, folder), "cuda")
    codec.decoder.warm_up()
    print(f"Higgs codec on {torch.cuda.get_device_name()} and {processor()}")

    codes = torch.randint(1024, (8, 100))
    expected, samples = stock.decode(codes[None]).audio_values.flatten(), codec.decode(codes)
    decibels = decibels_from(expected.numpy(), samples.numpy())
    identical = streams_exactly(codec.decoder, codes.T.numpy(), samples)
    print(f"  from transformers in float32 on the CPU: {decibels:.1f} dB")
    print(f"  identical bits across chunk and batch sizes: {identical}")

    stock.cuda()
    windows = torch.randint(1024, (STREAMS, 8, 2 * CONTEXT + FRAMES), device="cuda")
    wanted = slice(960 * CONTEXT, 960 * (CONTEXT + FRAMES))
    peer = milliseconds(lambda: stock.decode(windows).audio_values[..., wanted].cpu(), repeats=5)
    print(f"  transformers, {STREAMS} windows of {CONTEXT} + {FRAMES} + {CONTEXT}: {peer:.1f} ms")
    for kind in ("window", "ring"):
        many, one = (time_batch(codec.decoder, kind, count) for count in (STREAMS, 1))
        print(f"  {kind}, {STREAMS} streams x {FRAMES} frames: {many:.2f} ms, {peer / many:.1f}x")
        each = time_batch(codec.decoder, kind, STREAMS, batches=20)
        print(f"  {kind}, twenty such batches back to back: {each:.2f} ms each")
        print(f"  {kind}, one stream x {FRAMES} frames: {one:.2f} ms")
    if not identical or decibels < 80:
        raise SystemExit("the GPU codec is wrong")


def qwen():
    stack = qwen_like(*FULL_QWEN)
    codes = random_frames(stack, QWEN_FRAMES)
    expected = reference(stack, codes)
    print(f"Qwen3-TTS's decoder on {torch.cuda.get_device_name()} and {processor()}")
    for half, tolerance in ((True, 1e-2), (False, 1e-4)):
        decoder = ConvDecoder(stack, device="cuda", half=half)
        decoder.warm_up()
        samples = decoder.decode(codes)
        error = abs(samples - expected).max() / abs(expected).max()
        identical = streams_exactly(decoder, codes, samples)
        decibels = decibels_from(expected, samples)
        print(f"  in {16 if half else 32} bits, with {decoder.ring_bytes / 1e6:.1f} MB a stream")
        print(f"    from float64 on the CPU: {decibels:.1f} dB, at most {error:.1e} of the peak")
        print(f"    identical bits across chunk and batch sizes: {identical}")
        for count, frames in ((1, 1), (8, 4), (10, 10), (20, 10), (STREAMS, 4)):
            once, each = (
                time_batch(decoder, "ring", count, n, frames, QWEN_FRAMES) for n in (1, 10)
            )
            print(
                f"    {count} streams x {frames} frames: {once:.2f} ms, or {each:.2f} "
                f"back to back, which is {1000 * count * frames / each:,.0f} frames a second"
            )
        if not identical or error > tolerance:
            raise SystemExit("the GPU decoder is wrong")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("higgs", "qwen"):
        {"higgs": higgs, "qwen": qwen}[name]()
