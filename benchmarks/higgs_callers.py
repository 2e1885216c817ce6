"""Callers who listen in real time and keep talking, against Higgs v3 at full size in one clone.

    python benchmarks/higgs_callers.py 1000 1000v32 3200
    python benchmarks/higgs_callers.py 1300 3200n --quantization fp8 --fit 1300
    python benchmarks/higgs_callers.py 8 --quantization int8 --free 7.5

``callers.py`` says what the rows mean. It needs transformers and 10 GB of disk.
"""

import argparse

from callers import Subject, add_arguments, run

TRANSCRIPT = "Thirty-five tokens of a transcript."


def write_checkpoint(folder, small):
    import torch
    from seeded_higgs import FULL_V3, SMALL, write_v3

    sizes, device = (SMALL, "cpu") if small else (FULL_V3, "cuda")
    folder.mkdir(parents=True, exist_ok=True)
    write_v3(folder, sizes, device=device, dtype=torch.bfloat16)


HIGGS = Subject(
    "Higgs v3",
    write_checkpoint,
    # The seeded tokenizer makes a token of each byte, so a sentence is as dear as 25 real words.
    opening="Your parcel left us today. It ",
    rest="should come by Friday. Can I help with anything?",
    reply_frames=300,
    transcript=TRANSCRIPT,
    rows=("1000", "1000v32", "3200"),
    fit=1000,
    first_audio=300,
)

if __name__ == "__main__":
    run(HIGGS, add_arguments(argparse.ArgumentParser(description=__doc__)).parse_args())
