"""The Piper voices on the hub, as its ``voices.json`` lists them."""

from typing import NamedTuple

from pydantic import BaseModel, TypeAdapter, ValidationError

from ...errors import ModelError
from ...runtime.checkpoints.cache import cache_folder
from ...runtime.checkpoints.hub import fetch_newest

REPOSITORY = "rhasspy/piper-voices"
_LIST = "voices.json"


class Published(NamedTuple):
    name: str
    language: str  # such as "en-US"
    quality: str
    speakers: int
    size: int  # in bytes
    downloaded: bool


class _Language(BaseModel):
    code: str


class _File(BaseModel):
    size_bytes: int


class _Listing(BaseModel):
    language: _Language
    quality: str
    num_speakers: int = 1
    files: dict[str, _File]


def published() -> list[Published]:
    """With no network, the list as it was last downloaded."""
    content = fetch_newest(f"the list of Piper voices ({_LIST})", REPOSITORY, _LIST).read_bytes()
    try:
        entries = TypeAdapter(dict[str, _Listing]).validate_json(content)
    except ValidationError:
        raise ModelError(f"{_LIST} of {REPOSITORY} is not a list of voices; try later") from None
    here = downloaded()
    return [
        Published(
            name,
            entry.language.code.replace("_", "-"),
            entry.quality,
            entry.num_speakers,
            sum(file.size_bytes for file in entry.files.values()),
            name in here,
        )
        for name, entry in entries.items()
    ]


def downloaded() -> list[str]:
    """The names of the voices that are in the hub's cache."""
    files = cache_folder(REPOSITORY).glob("snapshots/*/*/*/*/*/*.onnx")
    return sorted({file.stem for file in files})
