"""Fetches from the Hugging Face hub what the cache lacks, and tells how that goes or why it failed.

What is cached is used with no network call, and stays at its commit until the user removes it.
"""

import logging
import re
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import constants, errors
from huggingface_hub.utils.tqdm import are_progress_bars_disabled

from ...errors import ModelError
from .cache import Pin, cache_folder, holds

log = logging.getLogger(__name__)

_REPORT_SECONDS = 5.0
_ANSWER_SECONDS = 10.0
_MEGABYTE = 1_000_000
# The hub answers 401 for a repository that does not exist, since it might be a private one.
_NOT_THERE = (401, 403, 404)
_MISSING_FILES = re.compile(r"are missing \((.*?)\)\. ")


def fetch_snapshot(repository: str, revision: str | None, patterns: Sequence[str]) -> Path:
    """A folder with the files that match. Those fetched later share their commit."""
    pin = Pin(repository, revision)
    snapshot = pin.snapshot()
    if snapshot and holds(repository, snapshot, patterns):
        return pin.keep(snapshot)
    with _downloading(f"{repository}@{revision}" if revision else repository, repository):
        folder = huggingface_hub.snapshot_download(
            repository,
            revision=snapshot.name if snapshot else revision,
            allow_patterns=list(patterns),
        )
    return pin.keep(Path(folder))


def fetch_part(what: str, pin: Pin, files: Sequence[str]) -> Path:
    """A folder with one model's files, from a repository of many. Put a small file first."""
    snapshot = pin.snapshot()
    if snapshot and all((snapshot / file).exists() for file in files):
        return pin.keep(snapshot)
    with _downloading(what, pin.repository):
        if not _answers(pin.repository, files[0], pin.revision):
            raise errors.LocalEntryNotFoundError(files[0])
        for file in files:
            path = huggingface_hub.hf_hub_download(pin.repository, file, revision=pin.revision)
    return pin.keep(Path(path.removesuffix(str(Path(file)))))


def fetch_newest(what: str, repository: str, file: str) -> Path:
    """The newest copy of a file, or with no network the last that was fetched."""
    pin = Pin(repository, None, file)
    with _downloading(what, repository):
        if _answers(repository, file, None):
            path = huggingface_hub.hf_hub_download(repository, file)
            return pin.keep(Path(path.removesuffix(str(Path(file))))) / file
        if (snapshot := pin.snapshot()) and (snapshot / file).exists():
            return snapshot / file
        raise errors.LocalEntryNotFoundError(file)


@contextmanager
def _downloading(what: str, repository: str) -> Iterator[None]:
    """Show progress, and report a failure in one line. The hub's errors share no base class."""
    try:
        with _deadlines(), _logged_progress(what, repository):
            yield
    except Exception as error:
        raise ModelError(f"could not download {what}: {_explain(error, repository)}") from error


@contextmanager
def _deadlines() -> Iterator[None]:
    """The hub's client waits for a list of files for ever, and has no setting to change that."""

    def limit(request: Any) -> None:
        given = request.extensions["timeout"]
        request.extensions["timeout"] = {step: given[step] or _ANSWER_SECONDS for step in given}

    hooks = huggingface_hub.get_session().event_hooks["request"]
    hooks.append(limit)
    try:
        yield
    finally:
        hooks.remove(limit)


def _answers(repository: str, file: str, revision: str | None) -> bool:
    """One try, where a download would go on trying for minutes."""
    url = huggingface_hub.hf_hub_url(repository, file, revision=revision)
    try:
        huggingface_hub.get_hf_file_metadata(url, timeout=_ANSWER_SECONDS)
    except Exception as error:
        return isinstance(error, errors.HfHubHTTPError)
    return True


def _explain(error: Exception, repository: str) -> str:
    if isinstance(error, errors.GatedRepoError):
        page = f"https://huggingface.co/{repository}"
        return f"it is gated; accept its terms at {page}, then run `hf auth login`"
    if isinstance(error, errors.RevisionNotFoundError):
        return (
            "the Hugging Face hub has no such revision of it; check what follows the @, or remove "
            "an outdated copy with `hf cache rm`"
        )
    answer = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    if answer is not None and answer.status_code in _NOT_THERE:
        return (
            f"the Hugging Face hub does not offer it (HTTP {answer.status_code}); check the "
            "name, or run `hf auth login` if it is private"
        )
    if isinstance(error, errors.LocalEntryNotFoundError | errors.OfflineModeIsEnabled):
        files = _MISSING_FILES.search(str(error))
        missing = f"the cache at {constants.HF_HUB_CACHE} lacks {files[1] if files else 'it'}"
        if constants.HF_HUB_OFFLINE:
            return f"HF_HUB_OFFLINE is set, and {missing}; unset it once, or give a local path"
        return (
            f"the Hugging Face hub cannot be reached, and {missing}; go online once, or give a "
            "local path"
        )
    cause = " ".join(str(error).split())[:300] or type(error).__name__
    return f"check the network and the disk, or give a local path ({cause})"


@contextmanager
def _logged_progress(what: str, repository: str) -> Iterator[None]:
    """The hub's client draws bars on a terminal alone, which would leave a log silent for long."""
    if (sys.stderr and sys.stderr.isatty()) or are_progress_bars_disabled():
        yield
        return
    folder = cache_folder(repository)
    before, over = _size(folder), threading.Event()

    def report(message: str) -> None:
        if (megabytes := (_size(folder) - before) // _MEGABYTE) > 0:
            log.warning(message, what, megabytes)

    def watch() -> None:
        while not over.wait(_REPORT_SECONDS):
            report("Downloading %s: %d MB so far")

    threading.Thread(target=watch, name="legato-download", daemon=True).start()
    try:
        yield
    finally:
        over.set()
    report("Downloaded %s: %d MB")


def _size(folder: Path) -> int:
    """Where it can make no links, as on Windows, the hub's client moves files out of blobs/."""
    total = 0
    for file in folder.rglob("*"):
        with suppress(OSError):  # It has just been finished and renamed.
            total += file.lstat().st_size
    return total
