"""Keeps networks on disk as they were packed for this kernel, so that a start only reads them.

An entry is a pickle whose arrays lie beside it, aligned. It is read into the process's own memory,
not mapped: weights need huge pages, and nothing that happens to the file later can reach them.
"""

import hashlib
import inspect
import logging
import os
import pickle
import secrets
import struct
import sys
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

import numpy as np
from platformdirs import user_cache_path

from ... import IMPORTED_AT
from ...devices.huge_pages import huge_pages
from ...devices.reclaim import trim_heap
from ...files import changed_ns
from . import _kernel
from .records import choose_isa

log = logging.getLogger(__name__)

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

VARIABLE = "LEGATO_WEIGHTS_CACHE"
MOST_BYTES = 2 << 30

_SUFFIX = ".packed"
_ROOT = Path(__file__).resolve().parents[3]
# With the builder's own folder, this is all the code that decides what an entry holds.
_PACKING_CODE = _ROOT / "runtime", _ROOT / "codecs"
# The entry's key, and the checksum of all that follows: the count of parts, their sizes, the parts.
_HEADER = struct.Struct("<32sI")
_ALIGNMENT = 64
# So much is still in the processor's cache when its checksum is taken.
_READ_BYTES = 1 << 18


def cached(build: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """``build(*arguments)``, which must depend on nothing else, and be picklable.

    A path stands for the file as it is now, and any other argument for its ``repr``.
    """
    files = [each.resolve() for each in arguments if isinstance(each, Path)]
    # One entry for each model, which a changed file or a new release of Legato writes over.
    name = _digest([_ROOT, build.__qualname__, choose_isa(), files]).hex()[:24]
    folder = Path(os.environ.get(VARIABLE) or user_cache_path("legato") / "weights").expanduser()
    entry = folder / f"{name}{_SUFFIX}"
    try:
        key = _digest([_code(build), *map(_identity, arguments)])
    except (OSError, ValueError):  # If a file is at fault, the builder will say so.
        return build(*arguments)
    with suppress(OSError, ValueError):
        found: T = _read(entry, key)
        with suppress(OSError):
            os.utime(entry)
        return found
    made = build(*arguments)
    trim_heap()
    try:
        _write(entry, key, made)
        _trim(folder)
    except OSError as error:
        log.debug("packed weights are not kept in %s: %s", folder, error)
    return made


def _identity(argument: object) -> object:
    """Voices of one quality are all of one size, and copying can keep a modification time."""
    if not isinstance(argument, Path):
        return argument
    status = argument.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _code(build: Callable[..., object]) -> object:
    folders = *_PACKING_CODE, Path(inspect.getfile(build)).parent
    sources = [file for folder in folders for file in sorted(folder.rglob("*.py"))]
    sources.append(Path(_kernel.__file__))
    # Or a server that outlives an upgrade would file the old layout under the new code's key.
    if any(changed_ns(file.stat()) / 1e9 > IMPORTED_AT for file in sources):
        raise ValueError("Legato has changed since it was imported")
    sums = [zlib.crc32(file.read_bytes()) for file in sources]
    return sums, sys.version, np.__version__


def _digest(facts: Iterable[object]) -> bytes:
    return hashlib.sha256(ascii(facts).encode()).digest()


def _read(entry: Path, key: bytes) -> Any:
    """Raises ValueError unless the entry is whole and was written for this key."""
    with entry.open("rb", buffering=0) as file:
        status, header = os.fstat(file.fileno()), file.read(_HEADER.size)
        # A pickle is code, so like Python's own compiled files it must not be a stranger's.
        if sys.platform != "win32" and status.st_uid not in (0, os.geteuid()):
            raise ValueError("it is another user's")
        if not (header.startswith(key) and _HEADER.size < status.st_size <= MOST_BYTES):
            raise ValueError("it is stale")
        body, checksum = huge_pages(status.st_size - _HEADER.size), 0
        for start in range(0, len(body), _READ_BYTES):
            file.readinto(piece := body[start : start + _READ_BYTES].data)
            checksum = zlib.crc32(piece, checksum)
    if header != _HEADER.pack(key, checksum):
        raise ValueError("it is damaged")
    words = body.view(np.int64)
    parts, start = [], 0
    for size in words[1 : 1 + words[0]].tolist():
        parts.append(body[start : start + size].data)
        start += size + -size % _ALIGNMENT
    _, pickled, *arrays = parts
    return pickle.loads(pickled, buffers=arrays)


def _write(entry: Path, key: bytes, value: object) -> None:
    """It appears whole or not at all, so any number of processes may read and write at once."""
    arrays: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(value, protocol=5, buffer_callback=arrays.append)
    parts = [memoryview(pickled), *(array.raw() for array in arrays)]
    count = 1 + len(parts)
    table = np.array([count, 8 * (1 + count), *(part.nbytes for part in parts)], np.int64)
    entry.parent.mkdir(parents=True, exist_ok=True)
    draft = entry.with_suffix(f".{secrets.token_hex(4)}{_SUFFIX}")
    try:
        with draft.open("xb") as file:
            file.seek(_HEADER.size)
            checksum = 0
            for part in (table.data, *parts):
                for piece in (part, bytes(-part.nbytes % _ALIGNMENT)):
                    file.write(piece)
                    checksum = zlib.crc32(piece, checksum)
            file.seek(0)
            file.write(_HEADER.pack(key, checksum))
        draft.replace(entry)
    finally:
        draft.unlink(missing_ok=True)


def _trim(folder: Path) -> None:
    """Drop what was used longest ago. The draft of a process that was killed goes the same way."""
    entries = []
    for entry in folder.glob(f"*{_SUFFIX}"):
        with suppress(FileNotFoundError):
            entries.append((entry.stat(), entry))
    total = 0
    for status, entry in sorted(entries, key=lambda each: -each[0].st_mtime_ns):
        if (total := total + status.st_size) > MOST_BYTES:
            entry.unlink(missing_ok=True)
