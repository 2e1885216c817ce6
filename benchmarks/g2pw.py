"""What G2PW adds to a Mandarin sentence, and to each worker's memory, at its full size.

    python benchmarks/g2pw.py [G2PWModel]

With no folder, the network is seeded and the tables are the published ones.
"""

import argparse
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import harness  # noqa: F401  # first, since it puts the tests' builders on the path

# isort: split
import gpt_sovits_text_reference as reference
import psutil
import seeded_g2pw

from legato.models.gpt_sovits.files import G2PW, Files
from legato.models.gpt_sovits.g2pw_files import prepare_g2pw
from legato.models.gpt_sovits.text.phrases import PhraseReader

SENTENCES = [
    "今天天气很冷。",
    "这条路很长。",
    "你好，欢迎使用语音合成系统。",
    "银行的系统还在升级，我们得重新提交一次申请，请您过一会儿再试，给您带来不便十分抱歉。",
]


def measure(tokenizer: Path, g2pw: Path) -> None:
    """In a process of its own, as a worker is."""
    reader, process = PhraseReader(tokenizer, g2pw, "zh", "zh"), psutil.Process()
    drafts = [reader.draft(sentence) for sentence in SENTENCES]
    before = process.memory_info()
    for draft in filter(None, drafts):
        times = []
        for _ in range(10):
            started = time.perf_counter(), time.process_time()
            reader.finish(draft)
            times.append((time.perf_counter() - started[0], time.process_time() - started[1]))
        wall, cpu = (1000 * statistics.median(each) for each in zip(*times, strict=True))
        print(f"{wall:4.0f} ms, {cpu:4.0f} ms of CPU: {draft.text}")
    after = process.memory_info()
    shared = after.shared - before.shared
    print(
        f"{(after.rss - before.rss - shared) / 1e6:.0f} MB a worker, {shared / 1e6:.0f} MB shared"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    given = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["XDG_CACHE_HOME"] = scratch
        if given:
            (folder / G2PW).symlink_to(given.resolve())
        else:
            seeded_g2pw.write(folder / G2PW, reference.folder() / "text" / G2PW, **seeded_g2pw.FULL)
        started = time.perf_counter()
        prepared = prepare_g2pw(Files("benchmark", folder, folder, folder=folder))
        assert prepared
        size = sum(path.stat().st_size for path in prepared.iterdir())
        print(f"Prepared in {time.perf_counter() - started:.1f} s, as {size / 1e6:.0f} MB")
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(measure, reference.tokenizer_file(), prepared).result()


if __name__ == "__main__":
    main()
