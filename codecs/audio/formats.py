"""The forms that audio can leave in. A format that can be built can be written."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from ...errors import BadOptionError

Encoding: TypeAlias = Literal["pcm_s16le", "pcm_f32le", "mulaw", "alaw"]
Container: TypeAlias = Literal["raw", "wav", "flac", "mp3", "opus", "aac"]

MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 8_000, 48_000
MIN_BIT_RATE, MAX_BIT_RATE = 6_000, 512_000

_MPEG_RATES = (8_000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
_LOSSY_RATES = {
    "mp3": _MPEG_RATES,
    "aac": _MPEG_RATES,
    "opus": (8_000, 12_000, 16_000, 24_000, 48_000),
}
_SAMPLE_BYTES = {"pcm_s16le": 2, "pcm_f32le": 4, "mulaw": 1, "alaw": 1}
_MEDIA_TYPES = {
    "wav": "audio/wav",
    "flac": "audio/flac",
    "mp3": "audio/mpeg",
    "opus": "audio/ogg",
    "aac": "audio/aac",
    "pcm_s16le": "audio/pcm",
    "pcm_f32le": "application/octet-stream",  # clients take audio/pcm for 16-bit samples
    "mulaw": "audio/PCMU",
    "alaw": "audio/PCMA",
}


@dataclass(frozen=True, slots=True)
class AudioFormat:
    """Mono audio on the wire.

    ``encoding`` applies to ``raw`` and ``wav``. ``bit_rate``, in bits a second, applies to the
    lossy containers, which take the nearest one that they have.
    """

    sample_rate: int
    encoding: Encoding = "pcm_s16le"
    container: Container = "raw"
    bit_rate: int | None = None

    def __post_init__(self) -> None:
        _check_choice("encoding", self.encoding, get_args(Encoding))
        _check_choice("container", self.container, get_args(Container))
        _check_range("sample_rate", self.sample_rate, MIN_SAMPLE_RATE, MAX_SAMPLE_RATE)
        if self.bit_rate is not None:
            _check_range("bit_rate", self.bit_rate, MIN_BIT_RATE, MAX_BIT_RATE)
        rates = _LOSSY_RATES.get(self.container)
        if rates and self.sample_rate not in rates:
            raise BadOptionError(
                "sample_rate",
                f"{self.container} has no {self.sample_rate} Hz mode; "
                f"use one of {', '.join(map(str, rates))}",
            )
        if self.compressed and self.encoding != "pcm_s16le":
            raise BadOptionError(
                "encoding", f"{self.container} cannot hold {self.encoding}; use raw or wav"
            )

    @property
    def compressed(self) -> bool:
        return self.container not in ("raw", "wav")

    @property
    def sample_bytes(self) -> int:
        """The size of one sample in ``encoding``."""
        return _SAMPLE_BYTES[self.encoding]

    @property
    def media_type(self) -> str:
        return _MEDIA_TYPES[self.encoding if self.container == "raw" else self.container]


def _check_choice(option: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise BadOptionError(option, f"must be one of {', '.join(choices)}, not {value!r:.40}")


def _check_range(option: str, value: object, low: int, high: int) -> None:
    if not isinstance(value, int) or not low <= value <= high:
        raise BadOptionError(
            option, f"must be a whole number from {low} to {high}, not {value!r:.40}"
        )
