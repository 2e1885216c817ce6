"""The recordings in a fine-tune's folder, each of which is a voice."""

from dataclasses import dataclass
from pathlib import Path

from ...errors import BadInputError, ModelError
from ...text.files import read_text_file

# Of two clips with one name, the earlier kind is the voice.
_AUDIO = (".wav", ".flac", ".aiff", ".m4a", ".ogg", ".opus", ".webm", ".mp3", ".aac")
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
    if path.stat().st_size > _LONGEST_TRANSCRIPT:
        raise ModelError(f"{path} is too long for a transcript: keep only the words of its clip")
    try:
        return " ".join(read_text_file(path).split()) or None
    except BadInputError as error:
        raise ModelError(str(error)) from None
