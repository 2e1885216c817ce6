"""What a model was loaded from, by which a reload tells whether to load it again."""

from contextlib import suppress
from glob import escape
from pathlib import Path
from typing import NamedTuple

from ..runtime.devices.memory_plan import Memory


class Origin(NamedTuple):
    # What was typed after ``--model``.
    source: str
    stamp: frozenset[tuple[str, int, int]]
    # What the plan gave it, if its family says what it needs.
    memory: Memory | None


def stamp_of(source: str) -> frozenset[tuple[str, int, int]]:
    """It changes with the source's files. A download has none, since it never changes by itself."""
    stamp = set()
    with suppress(OSError, RuntimeError):  # It is no path.
        path = Path(source).expanduser()
        # A file's companions begin with its name, as voice.onnx.json does.
        files = (
            path.rglob("*")
            if path.is_dir()
            else [path, *path.parent.glob(f"{escape(path.name)}.*")]
        )
        for file in filter(Path.is_file, files):
            status = file.stat()
            stamp.add((str(file.resolve()), status.st_size, status.st_mtime_ns))
    return frozenset(stamp)
