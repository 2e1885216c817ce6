"""Plays speech on this machine's speakers, through a program that reads samples from a pipe."""

import importlib.util
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from ...codecs.audio.pcm import Samples, encode, limit
from ...errors import LegatoError

# PulseAudio's, which PipeWire also serves, and ALSA's. Their own buffers would be up to 2 s long.
_SYSTEM_PLAYERS = {
    "pacat": "--raw --format=s16le --channels=1 --rate={rate} --latency-msec=200",
    "aplay": "--quiet --file-type=raw --format=S16_LE --channels=1 --rate={rate} -B 200000",
}
_TRIAL_RATE, _TRIAL_SAMPLES, _TRIAL_SECONDS = 24_000, 240, 5.0
_WAIT_SECONDS = 0.1
_INSTEAD = "give -o FILE to save the speech instead"


class PlaybackError(LegatoError):
    pass


class Player:
    """A sink, once it is started. Making one finds a player that works, or says why none does."""

    def __init__(self) -> None:
        problems = []
        for name, command in _installed():
            self._name, self._command = name, command
            if not (problem := self._try()):
                return
            problems.append(problem)
        if sys.platform == "linux" and not any(map(shutil.which, _SYSTEM_PLAYERS)):
            problems = ["no player is installed, such as pulseaudio-utils or alsa-utils"]
        why = "; ".join(problems) or "the sounddevice package is not installed"
        raise PlaybackError(f"cannot play sound here: {why}; {_INSTEAD}")

    def start(self, sample_rate: int) -> "Player":
        *program, arguments = self._command
        with ExitStack() as stack:
            # A file, since nobody reads it meanwhile and a full pipe would stop the player.
            self._complaints = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
            self._process = subprocess.Popen(
                [*program, *arguments.format(rate=sample_rate).split()],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=self._complaints,
            )
            self._stack = stack.pop_all()
        return self

    def write(self, samples: Samples) -> None:
        """It waits while the player is behind, which holds the model back too."""
        assert self._process.stdin
        try:
            self._process.stdin.write(encode(limit(samples), "pcm_s16le"))
            self._process.stdin.flush()
        except OSError:
            raise self._stopped() from None

    def finish(self) -> Iterator[None]:
        self._end_input()
        while self._process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_WAIT_SECONDS)
            yield
        if self._process.returncode:
            raise self._stopped()

    def close(self) -> None:
        """Fall silent at once."""
        self._process.kill()
        self._process.wait()
        self._end_input()
        self._stack.close()

    def _try(self) -> str | None:
        """Play a moment of silence: a player may be installed where its sound server is not."""
        self.start(_TRIAL_RATE)
        try:
            with suppress(PlaybackError):
                self.write(np.zeros(_TRIAL_SAMPLES, np.float32))
            self._end_input()
            return self._complaint() if self._process.wait(_TRIAL_SECONDS) else None
        except subprocess.TimeoutExpired:
            return f"{self._name} does not answer"
        finally:
            self.close()

    def _end_input(self) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()

    def _stopped(self) -> PlaybackError:
        return PlaybackError(f"the sound stopped: {self._complaint()}; {_INSTEAD}")

    def _complaint(self) -> str:
        status = self._process.wait()
        self._complaints.seek(0)
        last = self._complaints.read().strip().rpartition("\n")[2]
        return f'{self._name} says "{last:.200}"' if last else f"{self._name} ended with {status}"


def _installed() -> Iterator[tuple[str, list[str]]]:
    """Each player's name and its command, whose last item is its arguments."""
    for name, arguments in _SYSTEM_PLAYERS.items():
        if program := shutil.which(name):
            yield name, [program, arguments]
    if importlib.util.find_spec("sounddevice"):
        script = Path(__file__).with_name("portaudio.py")
        yield "PortAudio", [sys.executable, "-P", str(script), "{rate}"]
