"""Downloads from the Hugging Face hub that tell how they are going, or why they failed."""

import logging
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import huggingface_hub
from huggingface_hub import constants, errors
from huggingface_hub.utils.tqdm import are_progress_bars_disabled

from ...errors import ModelError

log = logging.getLogger(__name__)

_REPORT_SECONDS = 5.0
_MEGABYTE = 1_000_000
# The hub answers 401 for a repository that does not exist, since it might be a private one.
_NOT_THERE = (401, 403, 404)
_MISSING_FILES = re.compile(r"are missing \((.*?)\)\. ")


@contextmanager
def downloading(what: str, repository: str) -> Iterator[None]:
    """Show progress, and report a failure in one line. The hub's errors share no base class."""
    try:
        with _logged_progress(what, repository):
            yield
    except Exception as error:
        raise ModelError(f"could not download {what}: {_explain(error)}") from error


def fetch_file(what: str, repository: str, file: str, revision: str | None = None) -> Path:
    """The newest copy of a file, or with no network the one in the cache."""
    with downloading(what, repository):
        if _answers(huggingface_hub.hf_hub_url(repository, file, revision=revision)):
            return Path(huggingface_hub.hf_hub_download(repository, file, revision=revision))
        cached = huggingface_hub.try_to_load_from_cache(repository, file, revision=revision)
        if not isinstance(cached, str):
            raise errors.LocalEntryNotFoundError(file)
        return Path(cached)


def _answers(url: str) -> bool:
    """One try, where a download would go on trying for over 20 s."""
    try:
        huggingface_hub.get_hf_file_metadata(url)
    except Exception as error:
        return isinstance(error, errors.HfHubHTTPError)
    return True


def cache_folder(repository: str) -> Path:
    return Path(constants.HF_HUB_CACHE, "--".join(["models", *repository.split("/")]))


def _explain(error: Exception) -> str:
    if isinstance(error, errors.GatedRepoError):
        return "it is gated; accept its terms on the Hugging Face hub, then run `hf auth login`"
    if isinstance(error, errors.RevisionNotFoundError):
        return "the Hugging Face hub has no such revision of it; check what follows the @"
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
    blobs = cache_folder(repository) / "blobs"
    before, over = _size(blobs), threading.Event()

    def report(message: str) -> None:
        if (megabytes := (_size(blobs) - before) // _MEGABYTE) > 0:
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
    total = 0
    for file in folder.glob("*"):
        with suppress(OSError):  # It has just been finished and renamed.
            total += file.stat().st_size
    return total
