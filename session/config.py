"""What a service is started with. Importing this does not import torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..runtime.devices.names import check_device_name

if TYPE_CHECKING:
    from ..text.pronunciations import Pronunciations

# The cloned voices that a team may store, unless its table says otherwise.
MAX_VOICES = 200


@dataclass(frozen=True, slots=True)
class Team:
    """A table ``[keys.NAME]`` of the config file."""

    name: str
    key: str = field(repr=False)
    max_streams: int | None = None
    pronunciations: "Pronunciations | None" = None
    # Lists that its requests alone may choose, by their ids.
    dictionaries: Mapping[str, "Pronunciations"] = field(default_factory=dict, hash=False)
    max_voices: int = MAX_VOICES


@dataclass(frozen=True, slots=True)
class ServiceConfig:
    """Each field is a flag of ``legato serve``, or a table of its config file."""

    # Names, hub ids or paths. The first gives the default voice; none means the default model.
    models: tuple[str, ...] = ()
    device: str = "auto"
    dtype: str = "auto"
    decoder: Literal["window", "ring"] = "window"
    # None means the physical cores that the process may use.
    threads: int | None = None
    # None means admission by measured load.
    max_streams: int | None = None
    # Where cloned voices are kept. None means the user's data folder.
    voices_dir: Path | None = None
    # A pronunciation list that overrides how words are read.
    pronunciations: Path | None = None
    # 8-bit weights for the models that have a transformer.
    quantization: Literal["int8", "fp8"] | None = None
    # Other names for voices: each name, and the voice that it stands for.
    aliases: tuple[tuple[str, str], ...] = ()
    # The most GiB of the card for all the models together.
    gpu_memory: float | None = None
    teams: tuple[Team, ...] = ()
    # Pronunciation lists that a request may choose, each with its id.
    dictionaries: tuple[tuple[str, "Pronunciations"], ...] = ()

    def __post_init__(self) -> None:
        check_device_name(str(self.device))
