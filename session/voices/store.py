"""The folder of cloned voices, which several processes may share.

The folder is the only truth: each call checks it, so what another process adds or deletes shows
at once. Any thread may call any method, and those that read or write a file block.

The owner's voices lie in the folder itself, and each team's in ``teams/NAME`` below it.
"""

import copy
import functools
import logging
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple, Self, TypeAlias

import platformdirs
from cachetools import LRUCache
from filelock import FileLock

from ...errors import BadInputError, BadOptionError, LegatoError, UnknownVoiceError
from ...models.base import Cloner
from ...models.description import Reference
from ...runtime.files import changed_ns
from . import file, names
from .file import About, UnreadableVoiceError, VoiceFile
from .preparation import Use, prepared_for, reference_of, size_of
from .transcriber import Transcriber

log = logging.getLogger(__name__)

_SUFFIX = ".safetensors"
_CACHED_DESCRIPTIONS, _CACHED_REFERENCES, _CACHED_BYTES = 16_384, 256, 256 << 20
_LOCK_SECONDS = 30

# Tells one state of a file from the next: inode, size and time of change.
_Stamp: TypeAlias = tuple[int, int, int]


class SharedVoiceError(BadInputError):
    """A team tried to delete one of the owner's voices."""


class _Found(NamedTuple):
    """What one state of a file gives for one use."""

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
        # Where voices are looked for, in order. Only ``folder`` is added to and deleted from.
        self._folders: tuple[Path, ...] = (self.folder,)
        self.most: int | None = None
        # Keyed by a file's stamp, so an entry is never stale and a bad file is reported once.
        self._describe = functools.lru_cache(_CACHED_DESCRIPTIONS)(_describe)
        self._found: LRUCache[tuple[Path, Use], _Found] = LRUCache(
            _CACHED_BYTES, lambda found: _room_taken(found.reference)
        )
        self._lent: LRUCache[tuple[Path, str, str], Reference] = LRUCache(
            _CACHED_BYTES, _room_taken
        )
        self._found_lock = threading.Lock()
        # One clip at a time: encoding takes much memory, and the cores that streams need.
        self._encoding = threading.Lock()
        self._transcriber = Transcriber()

    def of_team(self, team: str | None, most: int | None = None) -> Self:
        """The store as a team sees it: up to ``most`` voices of its own, and then the owner's.

        With no team it is the owner's. All these views share their caches and their bounds.
        """
        view, owners = copy.copy(self), self._folders[-1]
        view._folders = (owners / "teams" / team, owners) if team else (owners,)
        view.folder, view.most = view._folders[0], most
        return view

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

    def has(self, voice: str) -> bool:
        """Whether a file is there, usable or not. It reads no file."""
        return bool((path := self._path(voice)) and _stamp(path))

    def is_shared(self, voice: str) -> bool:
        """Whether a team has it from the owner."""
        return (path := self._path(voice)) is not None and path.parent != self.folder

    def add(
        self,
        name: str,
        clip: bytes,
        transcript: str | None = None,
        *,
        cloners: Sequence[Cloner] = (),
        reserved: Iterable[str] = (),
    ) -> StoredVoice:
        """``record`` and ``keep`` in one."""
        return self.keep(self.record(name, clip, transcript, reserved), cloners)

    def record(
        self, name: str, clip: bytes, transcript: str | None, reserved: Iterable[str]
    ) -> VoiceFile:
        """Check a new voice and read its clip. ``reserved`` are the built-in voices' ids."""
        name = names.clean_name(name)
        path = self._path(name)
        assert path is not None
        if path.stem in map(names.voice_id, reserved):
            raise BadOptionError("name", f"{name!r} is a built-in voice; choose another name")
        self._check_room(path)
        return self.read(name, clip, transcript)

    def read(self, name: str, clip: bytes, transcript: str | None) -> VoiceFile:
        """Make a voice of a clip, with no codes yet."""
        from ...codecs.audio.clips import read_recording  # loads FFmpeg

        transcript = names.clean_transcript(transcript)
        with self._encoding:
            audio, rate, rms = read_recording(clip)
        description = About(
            name=name, transcript=transcript, sample_rate=rate, seconds=len(audio) / rate, rms=rms
        )
        return VoiceFile(description, audio, {})

    def keep(self, recorded: VoiceFile, cloners: Sequence[Cloner]) -> StoredVoice:
        """Store a new voice, encoded for ``cloners``."""
        path = self._path(recorded.description.name)
        assert path is not None
        voice = self._encode_new(recorded, cloners)
        with _changing(self.folder):
            self._check_room(path)
            file.write(path, voice)
        return _stored(path, voice.description)

    def encode(self, recorded: VoiceFile, cloner: Cloner) -> Reference:
        """What a model is prompted with, for a voice that is not to be stored."""
        use = Use(cloner.recipe, cloner.needs_transcript)
        reference = reference_of(self._encode_new(recorded, [cloner]), use)
        assert reference is not None
        return reference

    def lend(self, voice: str, recipe: str, reference: Reference) -> None:
        """Have ``cached_reference`` give this, in this process, until newer ones push it out."""
        with self._found_lock:
            self._lent[self.folder, voice, recipe] = reference

    def is_lent(self, voice: str, recipe: str) -> bool:
        return self._borrow(voice, recipe) is not None

    def delete(self, voice: str) -> None:
        """Remove a voice, readable or not. Streams that are using it play on."""
        path, _ = self._existing(voice)
        if path.parent != self.folder:
            raise SharedVoiceError(f"{path.stem!r} is shared by all; only the owner may delete it")
        with _changing(self.folder):
            if _stamp(path) is None:
                raise _unknown(voice)
            file.remove(path)
        with self._found_lock:
            for key in [key for key in self._found if key[0] == path]:
                del self._found[key]

    def cached_reference(
        self, voice: str, recipe: str, *, needs_transcript: bool = False
    ) -> Reference | None:
        """``reference``, if that needs no reading. It never raises."""
        found = self._recall(voice, Use(recipe, needs_transcript))
        return found.reference if found else self._borrow(voice, recipe)

    def reference(
        self, voice: str, recipe: str, *, needs_transcript: bool = False
    ) -> Reference | None:
        """The voice as a model is prompted with it, or ``None`` if it must first be prepared."""
        use = Use(recipe, needs_transcript)
        found = self._recall(voice, use)
        return found.reference if found else self._remember(*self._read(voice), use)

    def prepare(self, voice: str, cloner: Cloner, *, transcribe: bool = True) -> Reference:
        """Make what the voice lacks for ``cloner``, and store it if the folder can be written."""
        use = Use(cloner.recipe, cloner.needs_transcript and transcribe)
        if (found := self._recall(voice, use)) and found.reference:
            return found.reference
        path, stamp, stored = self._read(voice)
        # Whisper is slow, and voices that need only codes do not wait for it.
        prepared = self._transcriber.complete(stored) if use.needs_transcript else stored
        with self._encoding:
            if (found := self._recall(voice, use)) and found.reference:
                return found.reference  # made while this thread waited
            prepared = prepared_for(prepared, cloner)
            if prepared is not stored:
                stamp = self._replace(path, stamp, prepared)
            reference = self._remember(path, stamp, prepared, use)
        assert reference is not None
        return reference

    def list(self) -> list[StoredVoice]:
        """The usable voices, by id. Any other file is left out, with one warning."""
        paths = {path.stem: path for folder in reversed(self._folders) for path in _files(folder)}
        found = (
            self._describe(path, stamp)
            for _, path in sorted(paths.items())
            if (stamp := _stamp(path))
        )
        return [voice for voice in found if isinstance(voice, StoredVoice)]

    def _path(self, voice: str) -> Path | None:
        """Where the voice is, or else where it would be added."""
        if not (voice_id := names.voice_id(voice)):
            return None
        own, *others = (folder / (voice_id + _SUFFIX) for folder in self._folders)
        return next((path for path in others if _stamp(path) and not _stamp(own)), own)

    def _check_room(self, path: Path) -> None:
        if path.parent != self.folder:
            raise BadOptionError("name", f"{path.stem!r} is a shared voice; choose another name")
        if os.path.abspath(path).startswith("\\\\.\\"):  # noqa: PTH100
            raise BadOptionError(
                "name", f"Windows keeps {path.stem!r} for a device; choose another"
            )
        if os.path.lexists(path):
            raise BadOptionError(
                "name", f"the voice {path.stem!r} already exists; delete it or choose another name"
            )
        if self.most is not None and sum(1 for _ in _files(self.folder)) >= self.most:
            raise BadInputError(
                f"this key may store {self.most} voices; delete one, or have max_voices raised"
            )

    def _existing(self, voice: str) -> tuple[Path, _Stamp]:
        path = self._path(voice)
        if path and (stamp := _stamp(path)):
            return path, stamp
        raise _unknown(voice)

    def _encode_new(self, voice: VoiceFile, cloners: Sequence[Cloner]) -> VoiceFile:
        """Raises a cloner's refusal only if no model could speak the voice."""
        refusals: list[BadInputError] = []
        if any(cloner.needs_transcript for cloner in cloners):
            try:
                voice = self._transcriber.complete(voice)
            except BadOptionError as error:
                cloners = [cloner for cloner in cloners if not cloner.needs_transcript]
                refusals.append(error)
        with self._encoding:
            for cloner in cloners:
                try:
                    voice = prepared_for(voice, cloner)
                except BadInputError as error:
                    refusals.append(error)
        if refusals and not voice.codes:
            raise refusals[0]
        for refusal in refusals:
            log.warning("only some of the loaded models can speak a new voice: %s", refusal)
        return voice

    def _read(self, voice: str) -> tuple[Path, _Stamp, VoiceFile]:
        path, stamp = self._existing(voice)
        try:
            return path, stamp, file.read(path)
        except UnreadableVoiceError as error:
            self._existing(voice)  # It may just have been deleted.
            raise _unusable(path, str(error)) from error

    def _borrow(self, voice: str, recipe: str) -> Reference | None:
        with self._found_lock:
            return self._lent.get((self.folder, voice, recipe))

    def _recall(self, voice: str, use: Use) -> _Found | None:
        if (path := self._path(voice)) is None:
            return None
        with self._found_lock:
            found = self._found.get((path, use))
        return found if found and _stamp(path) == found.stamp else None

    def _remember(self, path: Path, stamp: _Stamp, voice: VoiceFile, use: Use) -> Reference | None:
        reference = reference_of(voice, use)
        with self._found_lock:
            # A reader that found nothing must not undo what ``prepare`` could only keep here.
            known = self._found.get((path, use))
            if known and known.stamp == stamp:
                reference = known.reference or reference
            self._found[path, use] = _Found(stamp, reference)
        return reference

    def _replace(self, path: Path, stamp: _Stamp, voice: VoiceFile) -> _Stamp:
        """Write over the state that was read, and return the stamp that ``voice`` stands for."""
        try:
            with _changing(path.parent):
                if _stamp(path) == stamp:  # Else a deleted or replaced voice would come back.
                    file.write(path, voice)
                    return _stamp(path) or stamp
        except LegatoError as error:
            log.warning("voice %r will be prepared again after a restart: %s", path.stem, error)
        return stamp


@contextmanager
def _changing(folder: Path) -> Iterator[None]:
    """Keep other writers out. Readers need no lock, and a dead process holds none."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock", timeout=_LOCK_SECONDS):
            yield
    except OSError as error:
        raise LegatoError(
            f"cannot write to {folder} ({error.strerror or error}); "
            "give --voices-dir a writable folder with free space"
        ) from error


def _files(folder: Path) -> Iterator[Path]:
    return folder.glob(f"[!.]*{_SUFFIX}")


def _room_taken(reference: Reference | None) -> int:
    """Its bytes, but enough that the count is bounded too, and never more than a cache holds."""
    size = reference.codes.nbytes + size_of(reference.features) if reference else 0
    return min(max(size, _CACHED_BYTES // _CACHED_REFERENCES), _CACHED_BYTES)


def _stamp(path: Path) -> _Stamp | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_ino, status.st_size, changed_ns(status)) if S_ISREG(status.st_mode) else None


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


def _unknown(voice: str) -> UnknownVoiceError:
    return UnknownVoiceError(
        f"there is no {voice!r:.80}; GET /v1/voices or `legato voices list` gives the ids"
    )
