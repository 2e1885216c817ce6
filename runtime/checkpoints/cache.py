"""Which of the hub's cached snapshots a model uses. Nothing here touches the network."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import quote

import huggingface_hub
from huggingface_hub import constants, errors


def cache_folder(repository: str) -> Path:
    return Path(constants.HF_HUB_CACHE, "--".join(["models", *repository.split("/")]))


@dataclass(frozen=True, slots=True)
class Pin:
    """Keeps a model at the commit that it first started with.

    The cache's own ``refs/main`` cannot, since it moves whenever any program fetches any file of
    the repository. A pin is one more ref beside it, which ``hf cache prune`` respects and
    ``hf cache rm`` removes. ``part`` tells apart the models that share a repository.
    """

    repository: str
    revision: str | None
    part: str = "all"

    def snapshot(self) -> Path | None:
        """The pinned snapshot or, before there is a pin, the one cached for the revision."""
        folder, revision = cache_folder(self.repository), self.revision or "main"
        commits = _read(self._ref()), _read(folder / "refs" / revision), revision
        snapshots = (folder / "snapshots" / commit for commit in commits if commit)
        return next(filter(Path.is_dir, snapshots), None)

    def keep(self, snapshot: Path) -> Path:
        ref, commit = self._ref(), snapshot.name
        folder = cache_folder(self.repository)
        if (folder / "snapshots" / commit).is_dir() and _read(ref) != commit:
            with suppress(OSError):  # What cannot be written to does not change either.
                ref.parent.mkdir(parents=True, exist_ok=True)
                draft = folder / f".{secrets.token_hex(4)}.pin"
                draft.write_text(commit)
                draft.replace(ref)
        return snapshot

    def _ref(self) -> Path:
        name = quote(f"{self.part}@{self.revision or 'main'}", safe="@")
        return cache_folder(self.repository) / "refs" / "legato" / name


def holds(repository: str, snapshot: Path, patterns: Sequence[str]) -> bool:
    """Whether the snapshot has every file of its commit that matches, so none is to be fetched."""
    try:
        tree = huggingface_hub.get_cached_repo_tree(repository, revision=snapshot.name)
    except errors.CachedRepoTreeNotFoundError:  # It was filled one file at a time.
        absent = cache_folder(repository) / ".no_exist" / snapshot.name
        return all(any(snapshot.glob(each)) or (absent / each).exists() for each in patterns)
    wanted = (file.path for file in tree for each in patterns if fnmatchcase(file.path, each))
    return all((snapshot / path).exists() for path in wanted)


def _read(ref: Path) -> str:
    try:
        return ref.read_text().strip()
    except OSError:
        return ""
