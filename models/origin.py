"""What a model was loaded from, by which a reload tells whether to load it again."""

from collections.abc import Sequence
from contextlib import suppress
from glob import escape
from pathlib import Path

from ..runtime.devices.memory_plan import Memory


class Origin:
    """``source`` is what was typed after ``--model``, and ``parts`` are other paths that it needs.

    ``memory`` is what the plan gave it, if its family says what it needs.
    """

    def __init__(self, source: str, parts: Sequence[Path], memory: Memory | None) -> None:
        self.source, self.memory = source, memory
        # A download has no files of its own, since it never changes by itself.
        self._paths: list[str | Path] = [source, *parts] if _stamp(source) else [source]
        self._stamps = list(map(_stamp, self._paths))

    @property
    def has_changed(self) -> bool:
        return list(map(_stamp, self._paths)) != self._stamps


def _stamp(place: str | Path) -> set[tuple[str, int, int]]:
    stamp = set()
    with suppress(OSError, RuntimeError):  # It is no path.
        path = Path(place).expanduser()
        # A file's companions begin with its name, as voice.onnx.json does.
        files = (
            path.rglob("*")
            if path.is_dir()
            else [path, *path.parent.glob(f"{escape(path.name)}.*")]
        )
        for file in filter(Path.is_file, files):
            status = file.stat()
            stamp.add((str(file.resolve()), status.st_size, status.st_mtime_ns))
    return stamp
