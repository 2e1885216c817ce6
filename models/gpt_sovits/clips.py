"""The recordings in a fine-tune's folder, each of which is a voice."""

from dataclasses import dataclass
from pathlib import Path

import chardet

from ...errors import ModelError

# Of two clips with one name, the earlier kind is the voice.
_AUDIO = (".wav", ".flac", ".aiff", ".m4a", ".ogg", ".opus", ".webm", ".mp3", ".aac")
# What Notepad saves in the languages that the model speaks.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_ENCODINGS += ["gb18030", "big5", "cp932", "cp949"]
_LONGEST_TRANSCRIPT = 16_384  # bytes


@dataclass(frozen=True, slots=True)
class Clip:
    path: Path
    name: str
    transcript: str | None


def find_clips(folder: Path) -> tuple[Clip, ...]:
    """In the order of their names."""
    files = {(f.stem, f.suffix.lower()): f for f in folder.glob("[!.]*") if f.is_file()}
    clips = []
    for name in sorted({name for name, _ in files}):
        if audio := [files[name, suffix] for suffix in _AUDIO if (name, suffix) in files]:
            text = files.get((name, ".txt"))
            clips.append(Clip(audio[0], name, _read_transcript(text) if text else None))
    return tuple(clips)


def _read_transcript(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            data = file.read(_LONGEST_TRANSCRIPT + 1)
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > _LONGEST_TRANSCRIPT:
        raise ModelError(f"{path} is too long for a transcript: keep only the words of its clip")
    try:
        text = data.decode(
            chardet.detect(data, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
        )
    except UnicodeDecodeError:
        raise ModelError(f"{path} is not plain text: save it in UTF-8") from None
    return " ".join(text.replace("\ufeff", "").split()) or None
