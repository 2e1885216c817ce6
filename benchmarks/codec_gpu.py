"""The Higgs codec on a GPU, at full size on seeded weights, against transformers' decoder.

python benchmarks/codec_gpu.py
"""

import statistics
import tempfile
import time

import numpy as np
import torch
from harness import processor
from seeded_codec import seeded_codec, write_codec

from legato.codecs import HiggsCodec

STREAMS, FRAMES, CONTEXT = 64, 4, 32


def milliseconds(work, repeats=20):
    times = []
    for _ in range(repeats + 3):
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[3:])


def time_batch(decoder, kind, count, batches=1):
    """From new codes on the host to samples on the host, with streams at different positions.

    Of several ``batches``, each is prepared while the last one runs, as in the server.
    """
    streams = [decoder.stream(kind) for _ in range(count)]
    for position, stream in enumerate(streams):
        stream.push(np.random.randint(1024, size=(20 + position, 8)))
    codes = np.random.randint(1024, size=(FRAMES, 8))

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
    streams = {decoder.stream(("window", "ring")[n // 6 % 2]): size for n, size in enumerate(sizes)}
    heard = {stream: [] for stream in streams}
    for stream in streams:
        stream.feed(frames.numpy(force=True))
        stream.end()
    while reads := [(s, min(size, s.ready)) for s, size in streams.items() if s.ready]:
        for (stream, _), samples in zip(reads, decoder.submit(reads).result(), strict=True):
            heard[stream].append(samples)
    return all(np.array_equal(np.concatenate(pieces), expected) for pieces in heard.values())


@torch.no_grad()
def main():
    stock = seeded_codec(full_size=True)
    with tempfile.TemporaryDirectory() as folder:
        codec = HiggsCodec.from_pretrained(write_codec(stock, folder), "cuda")
    codec.decoder.warm_up()
    print(f"Higgs codec on {torch.cuda.get_device_name()} and {processor()}")

    codes = torch.randint(1024, (8, 100))
    expected, samples = stock.decode(codes[None]).audio_values.flatten(), codec.decode(codes)
    decibels = 10 * torch.log10(expected.square().sum() / (samples - expected).square().sum())
    identical = streams_exactly(codec.decoder, codes.T, samples)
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


if __name__ == "__main__":
    main()
