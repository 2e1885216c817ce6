"""A worker process: it answers each line of JSON on its input with one on its output."""

import ctypes
import json
import os
import signal
import sys
from typing import Any

from . import engines

_PR_SET_PDEATHSIG = 1
_WORD_END = ";"


def main(engine_name: str, parent: int, deadline: int) -> None:
    # A service manager signals every process, and a server that is draining still needs phonemes.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != parent:
            return
    # Libraries print, and that must not be taken for an answer.
    answers = os.dup(1)
    os.dup2(2, 1)
    with os.fdopen(answers, "w") as output:

        def answer(**fields: Any) -> None:
            print(json.dumps(fields), file=output, flush=True)

        try:
            engine = engines.load(engine_name)
        except ImportError as error:
            answer(error=f"it needs the package {error.name}: install it")
            return
        except Exception as error:
            answer(error=repr(error))
            return
        answer()
        # On macOS, an idle orphan ends with its input, and a stuck one at this alarm.
        alarm = getattr(signal, "alarm", int)
        for line in sys.stdin.buffer:
            alarm(2 * deadline)
            try:
                answer(**_transcribe(engine, **json.loads(line)))
            except Exception as error:
                answer(error=str(error) or repr(error))
            alarm(0)


def _transcribe(
    engine: engines.Engine, voice: str, words: list[str], each_alone: bool
) -> dict[str, list[str]]:
    phonemes = engine(voice, " ".join(words))
    if not each_alone:
        return {"phonemes": phonemes, "alone": []}
    # One call with a clause a word usually gives them all.
    bare = [word.strip(" .,;:!?\"'()…") for word in words]
    alone = "".join(engine(voice, f"{_WORD_END} ".join(bare))).split(_WORD_END)
    if len(alone) != len(words):
        alone = ["".join(engine(voice, word)) for word in bare]
    return {"phonemes": phonemes, "alone": alone}
