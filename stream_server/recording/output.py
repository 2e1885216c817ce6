"""Where the bytes go. A file appears whole or not at all."""

import os
import secrets
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from ...errors import BadInputError
from ...runtime.files import once_free

# On Windows, Ctrl-Break and the closing of the window stand in for SIGTERM.
_TERMINATE = getattr(signal, "SIGBREAK", signal.SIGTERM)
_drafts: dict[Path, BinaryIO] = {}


class Output(NamedTuple):
    stream: BinaryIO
    # The file that the stream writes, unless it is a pipe, a device or the shell's.
    draft: Path | None = None


@contextmanager
def open_output(path: Path | None) -> Iterator[Output]:
    """Open a path, or standard output for ``None``. On an error an older file is left as it was."""
    if path is None:
        if sys.stdout.isatty():
            raise BadInputError(
                "audio cannot go to a terminal; pipe it to a player, or give -o FILE"
            )
        yield Output(sys.stdout.buffer)
    elif path.exists() and not path.is_file():  # A pipe or a device must not be renamed over.
        with _open(path, "wb", path) as stream:
            yield Output(stream)
    else:
        with _replacing(path) as output:
            yield output


@contextmanager
def _replacing(path: Path) -> Iterator[Output]:
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".legato-{secrets.token_hex(4)}.part")
    stream = _open(draft, "xb", path)
    _drafts[draft] = stream
    try:
        with stream:
            yield Output(stream, draft)
        if target.exists():
            shutil.copymode(target, draft)
        once_free(lambda: draft.replace(target))
    finally:
        draft.unlink(missing_ok=True)
        del _drafts[draft]


def _open(file: Path, mode: Literal["wb", "xb"], asked_for: Path) -> BinaryIO:
    try:
        return file.open(mode)
    except OSError as error:
        raise BadInputError(f"cannot write {asked_for}: {error.strerror}") from None


@contextmanager
def drafts_removed_if_terminated() -> Iterator[None]:
    """For a command. A library leaves signals to its program."""

    # Not by an exception: one raised inside the event loop's own code can leave it waiting.
    def remove_and_die(number: int, _: object) -> None:
        for draft, stream in list(_drafts.items()):
            with suppress(OSError, ValueError):
                if sys.platform == "win32":  # which deletes no open file
                    os.close(stream.fileno())
                draft.unlink()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    before = signal.signal(_TERMINATE, remove_and_die)
    try:
        yield
    finally:
        signal.signal(_TERMINATE, before)
