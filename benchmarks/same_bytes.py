"""Does every family give the same bytes for a seed, on a CPU, as in another checkout?

    python benchmarks/same_bytes.py OTHER_CHECKOUT [FAMILY ...] [--keep FOLDER]

Piper and Kokoro run their published weights, and the others small seeded checkpoints, which
``--keep`` saves for the next run. Each checkout is driven through its public names alone, and must
have its kernel built. It exits with an error if any audio differs.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness

TEXT = "The rain stays on the plain. How are you today?"
TRANSCRIPT = "This is how I sound."
SEEDS = 1, 2
# Each family's options, and whether it is also heard in a cloned voice.
FAMILIES = {
    "piper": ({}, False),
    "kokoro": ({}, False),
    "higgs-v2": ({"max_frames": 80}, True),
    "higgs-v3": ({"max_frames": 80}, True),
    "omnivoice": ({"steps": 4}, True),
    "gpt-sovits-v2Pro": ({"max_frames": 80}, True),
    "gpt-sovits-v5turbo": ({"max_frames": 30}, False),
    "qwen3-tts-custom_voice": ({"max_frames": 20}, False),
    "qwen3-tts-base": ({"max_frames": 20, "voice": "clone"}, False),
    "pocket": ({"max_frames": 20}, True),
}


def model_for(family, folder):
    """What ``--model`` takes. The builders are imported late: the other checkout lacks them."""
    import seeded_gpt_sovits
    from kokoro_files import real_kokoro
    from seeded_higgs import write_v2, write_v3
    from seeded_omnivoice import write_omnivoice
    from seeded_pocket import write_pocket
    from seeded_qwen import write_qwen

    if family in ("piper", "kokoro"):
        return str(real_kokoro()) if family == "kokoro" else None
    if not (folder := folder / family).exists():
        folder.mkdir()
        if family.startswith("higgs"):
            (write_v2 if family.endswith("v2") else write_v3)(folder, ending=1.0)
        elif family == "omnivoice":
            write_omnivoice(folder, [TEXT])
        elif family.startswith("qwen"):
            write_qwen(folder, kind=family.rpartition("-")[2])
        elif family == "pocket":
            write_pocket(folder)
        else:
            seeded_gpt_sovits.write(folder, family.rpartition("-")[2])
    return str(folder / "pocket.yaml" if family == "pocket" else folder)


def speak(models, voices):
    """Runs in a process of its own. The seeds are spoken at once, so that they share batches."""
    from legato import Synthesizer

    digests = {}
    for family, model in models.items():
        options, clones = FAMILIES[family]
        options = {"device": "cpu", "threads": 1, "voices_dir": voices, **options}

        def digest(choices, model=model, options=options):
            with Synthesizer(model, **options, **choices) as tts:
                audio = tts.synthesize(TEXT)
            return f"{len(audio)} bytes, {hashlib.sha256(audio).hexdigest()[:12]}"

        cases = [{"seed": seed} for seed in SEEDS] + [{"seed": 1, "voice": "clone"}] * clones
        with Synthesizer(model, **options), ThreadPoolExecutor() as pool:
            for case, found in zip(cases, pool.map(digest, cases), strict=True):
                digests[", ".join([family, *(f"{k} {v}" for k, v in case.items())])] = found
    print(json.dumps(digests))


def digests_of(checkout, models, clip):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "legato").symlink_to(checkout.resolve())
        voices = str(Path(scratch, "voices"))

        def run(*command):
            path = os.pathsep.join([scratch, os.environ.get("PYTHONPATH", "")])
            environment = os.environ | {"PYTHONPATH": path}
            return subprocess.check_output(command, cwd=scratch, env=environment, text=True)

        add = "voices", "add", clip, "--transcript", TRANSCRIPT, "--voices-dir", voices
        run(*harness.LEGATO, *add)
        return json.loads(run(sys.executable, __file__, "--speak", json.dumps([models, voices])))


def main():
    import seeded_gpt_sovits
    import soundfile

    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("other", type=Path)
    parser.add_argument("families", nargs="*", help=f"any of {', '.join(FAMILIES)}")
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (arguments.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        models = {family: model_for(family, folder) for family in arguments.families or FAMILIES}
        soundfile.write(clip := folder / "clone.wav", seeded_gpt_sovits.speech(seed=1), 32_000)
        ours, theirs = (
            digests_of(checkout, models, clip)
            for checkout in (Path(__file__).parents[1], arguments.other)
        )
    for case, found in ours.items():
        print(f"{case}: {found}:", "same" if found == theirs[case] else f"NOT {theirs[case]}")
    sys.exit(ours != theirs)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--speak"]:
        speak(*json.loads(sys.argv[2]))
    else:
        main()
