"""The folder of cloned voices, which several processes may share.

The folder is the only truth: each call checks it, so what another process adds or deletes shows
at once. Any thread may call any method, and all but ``cached_reference`` block. Only a ``Cloner``
brings in torch.
"""

import functools
import logging
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from stat import S_ISREG
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
import platformdirs
import soxr
from cachetools import LRUCache
from filelock import FileLock

from ...errors import BadOptionError, LegatoError, UnknownVoiceError
from ...models.description import Reference
from . import file, names
from .file import About, UnreadableVoiceError, VoiceFile
from .transcriber import Transcriber

if TYPE_CHECKING:  # Listing and deleting do not wait for torch to load.
    from ...models.base import Cloner

log = logging.getLogger(__name__)

_SAMPLE_RATE = 24_000
_SUFFIX = ".safetensors"
_CACHED_DESCRIPTIONS, _CACHED_REFERENCES = 16_384, 256
_LOCK_SECONDS = 30

# Tells one state of a file from the next: inode, size and time of change.
_Stamp: TypeAlias = tuple[int, int, int]


class _Use(NamedTuple):
    """What a model asks of a voice."""

    recipe: str
    needs_transcript: bool


class _Found(NamedTuple):
    """What one state of a file gives for one use."""

    path: Path
    stamp: _Stamp
    reference: Reference | None


@dataclass(frozen=True, slots=True)
class StoredVoice:
    id: str
    name: str
    transcript: str | None
    seconds: float


class VoiceStore:
    """``folder`` defaults to the user's data folder, and is made when the first voice is added."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = Path(folder or platformdirs.user_data_path("legato") / "voices").expanduser()
        # Keyed by a file's stamp, so an entry is never stale and a bad file is reported once.
        self._describe = functools.lru_cache(_CACHED_DESCRIPTIONS)(_describe)
        self._found: LRUCache[tuple[str, _Use], _Found] = LRUCache(_CACHED_REFERENCES)  # by id
        self._found_lock = threading.Lock()
        # One clip at a time: encoding takes much memory, and the cores that streams need.
        self._encoding = threading.Lock()
        self._transcriber = Transcriber()

    def find(self, voice: str) -> StoredVoice | None:
        """Look a voice up by id or name. Raises if its file is there but cannot be used."""
        path = self._path(voice)
        stamp = path and _stamp(path)
        if path is None or stamp is None:
            return None
        found = self._describe(path, stamp)
        if isinstance(found, str):
            raise _unusable(path, found)
        return found

    def add(
        self,
        name: str,
        clip: bytes,
        transcript: str | None = None,
        *,
        cloners: Sequence["Cloner"] = (),
        reserved: Iterable[str] = (),
    ) -> StoredVoice:
        """``record`` and ``keep`` in one."""
        return self.keep(self.record(name, clip, transcript, reserved), cloners)

    def record(
        self, name: str, clip: bytes, transcript: str | None, reserved: Iterable[str]
    ) -> VoiceFile:
        """Check a new voice and read its clip. ``reserved`` are the built-in voices' ids."""
        from ...codecs.audio.clips import read_clip  # loads FFmpeg

        name, transcript = names.clean_name(name), names.clean_transcript(transcript)
        path = self._path(name)
        assert path is not None
        if path.stem in map(names.voice_id, reserved):
            raise BadOptionError("name", f"{name!r} is a built-in voice; choose another name")
        _check_free(path)
        with self._encoding:
            audio = read_clip(clip, _SAMPLE_RATE)
        description = About(
            name=name,
            transcript=transcript,
            sample_rate=_SAMPLE_RATE,
            seconds=len(audio) / _SAMPLE_RATE,
            rms=float(np.sqrt(np.mean(np.square(audio)))),
        )
        return VoiceFile(description, audio, {})

    def keep(self, recorded: VoiceFile, cloners: Sequence["Cloner"]) -> StoredVoice:
        """Store a new voice, encoded for ``cloners``."""
        path = self._path(recorded.description.name)
        assert path is not None
        voice = self._encode_new(recorded, cloners)
        with self._changing():
            _check_free(path)
            file.write(path, voice)
        return _stored(path, voice.description)

    def delete(self, voice: str) -> None:
        """Remove a voice, readable or not. Streams that are using it play on."""
        path, _ = self._existing(voice)
        with self._changing():
            self._existing(voice)
            file.remove(path)
        with self._found_lock:
            self._found.clear()

    def cached_reference(
        self, voice: str, recipe: str, *, needs_transcript: bool = False
    ) -> Reference | None:
        """``reference``, if that needs no reading. It costs one ``stat``, and never raises."""
        found = self._recall(voice, _Use(recipe, needs_transcript))
        return found.reference if found else None

    def reference(
        self, voice: str, recipe: str, *, needs_transcript: bool = False
    ) -> Reference | None:
        """The voice as a model is prompted with it, or ``None`` if it must first be prepared."""
        use = _Use(recipe, needs_transcript)
        found = self._recall(voice, use)
        return found.reference if found else self._remember(*self._read(voice), use)

    def prepare(self, voice: str, cloner: "Cloner") -> Reference:
        """Make what the voice lacks for ``cloner``, and store it if the folder can be written."""
        use = _Use(cloner.recipe, cloner.needs_transcript)
        if (found := self._recall(voice, use)) and found.reference:
            return found.reference
        path, stamp, stored = self._read(voice)
        # Whisper is slow, and voices that need only codes do not wait for it.
        prepared = self._transcriber.complete(stored) if cloner.needs_transcript else stored
        with self._encoding:
            if (found := self._recall(voice, use)) and found.reference:
                return found.reference  # made while this thread waited
            prepared = _with_codes(prepared, cloner)
            if prepared is not stored:
                stamp = self._replace(path, stamp, prepared)
            reference = self._remember(path, stamp, prepared, use)
        assert reference is not None
        return reference

    def list(self) -> list[StoredVoice]:
        """The usable voices, by id. Any other file is left out, with one warning."""
        found = (
            self._describe(path, stamp)
            for path in sorted(self.folder.glob(f"[!.]*{_SUFFIX}"), key=lambda path: path.stem)
            if (stamp := _stamp(path))
        )
        return [voice for voice in found if isinstance(voice, StoredVoice)]

    def _path(self, voice: str) -> Path | None:
        voice_id = names.voice_id(voice)
        return self.folder / (voice_id + _SUFFIX) if voice_id else None

    def _existing(self, voice: str) -> tuple[Path, _Stamp]:
        path = self._path(voice)
        if path and (stamp := _stamp(path)):
            return path, stamp
        raise UnknownVoiceError(
            f"there is no {voice!r:.80}; GET /v1/voices or `legato voices list` gives the ids"
        )

    def _encode_new(self, voice: VoiceFile, cloners: Sequence["Cloner"]) -> VoiceFile:
        """Raises for want of a transcript only if no model could speak the voice."""
        if any(cloner.needs_transcript for cloner in cloners):
            try:
                voice = self._transcriber.complete(voice)
            except BadOptionError as error:
                cloners = [cloner for cloner in cloners if not cloner.needs_transcript]
                if not cloners:
                    raise
                log.warning("only some of the loaded models can speak a new voice: %s", error)
        with self._encoding:
            for cloner in cloners:
                voice = _with_codes(voice, cloner)
        return voice

    def _read(self, voice: str) -> tuple[Path, _Stamp, VoiceFile]:
        path, stamp = self._existing(voice)
        try:
            return path, stamp, file.read(path)
        except UnreadableVoiceError as error:
            self._existing(voice)  # It may just have been deleted.
            raise _unusable(path, str(error)) from error

    def _recall(self, voice: str, use: _Use) -> _Found | None:
        key = (names.voice_id(voice) or "", use)
        with self._found_lock:
            found = self._found.get(key)
        return found if found and _stamp(found.path) == found.stamp else None

    def _remember(self, path: Path, stamp: _Stamp, voice: VoiceFile, use: _Use) -> Reference | None:
        reference = _reference(voice, use)
        with self._found_lock:
            # A reader that found nothing must not undo what ``prepare`` could only keep here.
            known = self._found.get((path.stem, use))
            if known and known.stamp == stamp:
                reference = known.reference or reference
            self._found[path.stem, use] = _Found(path, stamp, reference)
        return reference

    def _replace(self, path: Path, stamp: _Stamp, voice: VoiceFile) -> _Stamp:
        """Write over the state that was read, and return the stamp that ``voice`` stands for."""
        try:
            with self._changing():
                if _stamp(path) == stamp:  # Else a deleted or replaced voice would come back.
                    file.write(path, voice)
                    return _stamp(path) or stamp
        except LegatoError as error:
            log.warning("voice %r will be prepared again after a restart: %s", path.stem, error)
        return stamp

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Keep other writers out. Readers need no lock, and a dead process holds none."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / ".lock", timeout=_LOCK_SECONDS):
                yield
        except OSError as error:
            raise LegatoError(
                f"cannot write to {self.folder} ({error.strerror or error}); "
                "give --voices-dir a writable folder with free space"
            ) from error


def _stamp(path: Path) -> _Stamp | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_ino, status.st_size, status.st_ctime_ns) if S_ISREG(status.st_mode) else None


def _describe(path: Path, _: _Stamp) -> StoredVoice | str:
    """The voice in a file, or why there is none."""
    try:
        if names.voice_id(path.stem) != path.stem:
            raise UnreadableVoiceError("its name is not an id; use lower-case words and hyphens")
        return _stored(path, file.read_about(path))
    except UnreadableVoiceError as error:
        log.warning("skipping %r: %s", str(path), error)
        return str(error)


def _stored(path: Path, description: About) -> StoredVoice:
    return StoredVoice(path.stem, description.name, description.transcript, description.seconds)


def _unusable(path: Path, reason: str) -> UnknownVoiceError:
    return UnknownVoiceError(f"the file of {path.stem!r} cannot be used: {reason}")


def _check_free(path: Path) -> None:
    if os.path.lexists(path):
        raise BadOptionError(
            "name", f"the voice {path.stem!r} already exists; delete it or choose another name"
        )


def _reference(voice: VoiceFile, use: _Use) -> Reference | None:
    about = voice.description
    if use.recipe not in voice.codes or (use.needs_transcript and not about.transcript):
        return None
    codes = voice.codes[use.recipe].astype(np.int64)
    return Reference(voice.digest(use.recipe), codes, about.transcript, about.rms)


def _with_codes(voice: VoiceFile, cloner: "Cloner") -> VoiceFile:
    if cloner.recipe in voice.codes:
        return voice
    about, audio = voice.description, voice.audio
    if about.sample_rate != cloner.sample_rate:
        audio = soxr.resample(audio, about.sample_rate, cloner.sample_rate)
    codes = cloner.codes(audio, about.transcript)
    return replace(
        voice, codes={**voice.codes, cloner.recipe: np.ascontiguousarray(codes, np.int32)}
    )
