"""Where the audio goes. A file appears whole or not at all."""

import os
import secrets
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ...codecs.audio.formats import AudioFormat
from ...codecs.audio.writer import AudioWriter
from ...errors import BadInputError


@contextmanager
def open_output(path: Path | None) -> Iterator[BinaryIO]:
    """Open a path, or standard output for ``None``. On an error an older file is left as it was."""
    if path is None:
        if sys.stdout.isatty():
            raise BadInputError(
                "audio cannot go to a terminal; pipe it to a player, or give -o FILE"
            )
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():  # A pipe or a device must not be renamed over.
        with path.open("wb") as stream:
            yield stream
    else:
        with _replacing(path) as stream:
            yield stream


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".legato-{secrets.token_hex(4)}.part")
    try:
        stream = draft.open("xb")
    except OSError as error:
        raise BadInputError(f"cannot write {path}: {error.strerror}") from None
    try:
        with _removed_if_terminated(draft), stream:
            yield stream
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _removed_if_terminated(path: Path) -> Iterator[None]:
    # Not by an exception: one raised inside the event loop's own code can leave it waiting.
    def remove_and_die(number: int, _: object) -> None:
        path.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    before = signal.signal(signal.SIGTERM, remove_and_die)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


class Sink:
    """Encodes float32 audio into a stream as it comes."""

    def __init__(self, stream: BinaryIO, source_rate: int, audio_format: AudioFormat) -> None:
        self._stream = stream
        self._writer = AudioWriter(source_rate, audio_format)
        self._start = stream.tell() if _can_rewrite(stream) else None

    def write(self, data: bytes) -> None:
        self._emit(self._writer.write(np.frombuffer(data, "<f4")).data)

    def finish(self) -> None:
        self._emit(self._writer.finish().data)
        # A streamed header cannot state the length, without which some readers refuse a file.
        if self._start is not None:
            end = self._stream.tell()
            self._stream.seek(self._start)
            self._stream.write(self._writer.sized_header())
            self._stream.seek(end)

    def _emit(self, data: bytes) -> None:
        self._stream.write(data)
        self._stream.flush()  # A player at the end of a pipe is waiting for it.


def _can_rewrite(stream: BinaryIO) -> bool:
    if sys.platform != "win32":
        import fcntl

        # After the shell's >>, every write goes to the end, wherever it was aimed.
        if fcntl.fcntl(stream, fcntl.F_GETFL) & os.O_APPEND:
            return False
    return stream.seekable()
