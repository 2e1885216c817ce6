"""Finds G2PW, and rewrites it once in a form that any number of processes map as one copy."""

import atexit
import logging
import platform
import shutil
import tempfile
import zipfile
import zlib
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from ...errors import ModelError
from .files import G2PW, G2PW_REPOSITORY, Files, download_g2pw
from .text import g2pw

log = logging.getLogger(__name__)

_PUBLISHED = (g2pw.NETWORK, *g2pw.TABLES)
_BLOCK = 1 << 20


def prepare_g2pw(files: Files) -> Path | None:
    """A folder that ``text.g2pw`` can open. The user's own copy must be sound, as any weights."""
    if own := files.own(G2PW) or files.own(f"{G2PW}.zip"):
        return _prepare(own)
    try:
        return _prepare(download_g2pw())
    except ModelError as error:
        log.warning(
            "%s will misread more Mandarin characters, since it has no G2PW (%s). Go online once, "
            "or put %s.zip from %s in a fine-tune's folder",
            *(files.name, error, G2PW, G2PW_REPOSITORY),
        )
        return None


def _prepare(source: Path) -> Path:
    """``source`` is the published zip, or its folder. The libraries' errors share no base class."""
    try:
        # Packed matrices suit one build of the runtime.
        build = f"{version('onnxruntime')}-{platform.machine()}"
        folder = user_cache_path("legato") / G2PW / f"{_checksum(source):08x}-{build}"
        if not folder.exists():
            folder = _writable(folder)
            with FileLock(f"{folder}.lock"):
                if not folder.exists():
                    _write(source, folder)
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        raise ModelError(
            f"cannot use {source} ({cause}): check the disk's space, and download it again"
        ) from error
    return folder


def _writable(folder: Path) -> Path:
    """The folder, or a temporary one if the cache cannot be written to."""
    with suppress(OSError):
        folder.parent.mkdir(parents=True, exist_ok=True)
        Path(f"{folder}.lock").touch()
        return folder
    temporary = tempfile.mkdtemp(prefix="legato-")
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    return Path(temporary, folder.name)


def _write(source: Path, folder: Path) -> None:
    draft = Path(f"{folder}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    with tempfile.TemporaryDirectory(dir=draft) as unpacked:
        if source.is_dir():
            network, *tables = (source / name for name in _in_folder(source))
        else:
            with zipfile.ZipFile(source) as archive:
                names = _published(archive.namelist())
                network, *tables = (Path(archive.extract(name, unpacked)) for name in names)
        for table, name in zip(tables, g2pw.TABLES, strict=True):
            shutil.copyfile(table, draft / name)
        g2pw.save_shareable(network, draft)
    g2pw.G2pw(draft).check()
    draft.rename(folder)


def _checksum(source: Path) -> int:
    if not source.is_dir():
        with zipfile.ZipFile(source) as archive:
            sums = [archive.getinfo(name).CRC for name in _published(archive.namelist())]
    else:
        sums = [_crc(source / name) for name in _in_folder(source)]
    return zlib.crc32(repr(sums).encode())


def _crc(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            crc = zlib.crc32(block, crc)
    return crc


def _in_folder(folder: Path) -> list[str]:
    return _published([path.name for path in folder.iterdir()])


def _published(names: list[str]) -> list[str]:
    """The network and its tables. Upstream takes both g2pW.onnx and g2pw.onnx."""
    found = {name.rpartition("/")[2].lower(): name for name in names}
    if missing := [name for name in _PUBLISHED if name.lower() not in found]:
        raise FileNotFoundError(f"it lacks {', '.join(missing)}")
    return [found[name.lower()] for name in _PUBLISHED]
