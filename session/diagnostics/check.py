"""Confirms, on a model's own speech, that neither streaming nor a crowd changes its audio."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from ...codecs.audio.formats import AudioFormat
from ...codecs.decoder import Decoder, DecoderKind
from ...errors import BadInputError, GenerationError
from ..events import Audio, Done
from ..messages import Recorded
from ..service import Service
from .crowd import Repeats, repeat_in_a_crowd
from .decodes import in_chunks, in_one_shot

# What a back end whose sums are not in a fixed order may differ by, as a share of the peak.
ROUNDING = 1e-5
# Uneven, so that the joins fall at every position within a tile.
_CHUNK_FRAMES = (1, 2, 3, 5, 8, 13, 4, 21)


@dataclass(frozen=True, slots=True)
class Comparison:
    """One streaming decoder against the one-shot decode."""

    kind: DecoderKind
    chunks: int
    error: float  # the largest difference, as a share of the peak
    allowed: float

    @property
    def passed(self) -> bool:
        return self.error <= self.allowed  # never true of a NaN


@dataclass(frozen=True, slots=True)
class Report:
    model: str
    voice: str
    language: str | None
    backend: str
    format: AudioFormat
    audio: bytes  # as a client would receive it
    truncated: bool
    comparisons: Sequence[Comparison]
    # ``None`` on plain torch, whose rounding depends on how the work is cut up.
    repeats: Repeats | None


async def check(service: Service, text: str, options: Mapping[str, object]) -> Report:
    """Speak ``text`` as a server would, decode its frames in every way, and speak it again."""
    settings = await service.resolve(options)
    with await service.open(settings, record=True) as utterance:
        utterance.push(text)
        utterance.end()
        events = [event async for event in utterance]
    if not utterance.recorded:
        raise BadInputError("the model spoke nothing; give a text with words in it")
    decoder = service.engine.models[service.models.index(settings.model)].decoder
    audio = b"".join(event.data for event in events if isinstance(event, Audio))
    return Report(
        model=settings.model.name,
        voice=settings.voice,
        language=settings.language,
        backend=f"{decoder.kernel} on {decoder.device}",
        format=settings.format,
        audio=audio,
        truncated=any(isinstance(event, Done) and event.truncated for event in events),
        comparisons=compare(decoder, utterance.recorded, settings.speaker),
        repeats=await repeat_in_a_crowd(service, text, options, audio) if decoder.exact else None,
    )


def compare(decoder: Decoder[Any], segments: Sequence[Recorded], speaker: int) -> list[Comparison]:
    whole = np.concatenate([in_one_shot(decoder, speaker, segment) for segment in segments])
    peak = float(np.abs(whole).max())
    # Silence equals silence however it is cut, which would show nothing.
    if not 0 < peak < np.inf:
        raise GenerationError(
            "the one-shot decode is silent or not finite; check the weights and --dtype"
        )
    allowed = 0.0 if decoder.exact else ROUNDING
    comparisons = []
    for kind in get_args(DecoderKind):
        chunks = [
            chunk
            for segment in segments
            for chunk in in_chunks(decoder.stream(kind, speaker=speaker), segment, _CHUNK_FRAMES)
            if len(chunk)
        ]
        streamed = np.concatenate([whole[:0], *chunks])
        error = float(np.abs(streamed - whole).max()) if len(streamed) == len(whole) else np.inf
        comparisons.append(Comparison(kind, len(chunks), error / peak, allowed))
    return comparisons
