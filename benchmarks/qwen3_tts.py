"""A lone caller and a crowd against Qwen3-TTS 1.7B, in a preset or in a cloned voice.

    python benchmarks/qwen3_tts.py
    python benchmarks/qwen3_tts.py 1200 1200v32 --cloned
    python benchmarks/qwen3_tts.py 1500 --quantization fp8 --fit 1500

``callers.py`` says what the rows mean. It needs 5 GB of disk.
"""

import argparse
from functools import partial

from callers import Subject, add_arguments, run

OPENING = "Your parcel left our depot early this morning, and is on its way. It "
REST = "should reach your door by Friday at the very latest. Is there anything else I can do today?"
# As long as the words of a 10 s clip.
TRANSCRIPT = (
    "Most of the passengers were reading or looking out at the fields, where the harvest had only "
    "just begun, when a conductor walked through the carriages and asked for tickets."
)


def write_checkpoint(kind, folder, small):
    from seeded_qwen import FULL_17B, SMALL_WIDE, write_qwen

    sizes, device = (SMALL_WIDE, "cpu") if small else (FULL_17B, "cuda")
    # Each of these words becomes one token, as in the published tokenizer.
    write_qwen(folder, sizes, kind=kind, device=device, corpus=f" {OPENING}{REST}\n{TRANSCRIPT}")


def subject(*, cloned):
    return Subject(
        "Qwen3-TTS 1.7B Base" if cloned else "Qwen3-TTS 1.7B CustomVoice",
        partial(write_checkpoint, "base" if cloned else "custom_voice"),
        opening=OPENING,
        rest=REST,
        reply_frames=150,
        transcript=TRANSCRIPT if cloned else None,
        rows=("1200",),
        fit=1200,
        first_audio=150,
        lone_first_audio=15,
    )


if __name__ == "__main__":
    parser = add_arguments(argparse.ArgumentParser(description=__doc__))
    parser.add_argument("--cloned", action="store_true", help="from a 10 s clip and its words")
    given = parser.parse_args()
    run(subject(cloned=given.cloned), given)
