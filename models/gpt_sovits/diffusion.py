"""V5's way to the vocoder: mel in canvases, each denoised after a prompt in the voice."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F
from cachetools import LRUCache
from torch import Tensor

from ...errors import BadInputError
from ...runtime.devices.transfers import Download, upload
from ...runtime.devices.work import Work
from ...runtime.networks.named import Layers
from ...runtime.networks.noise import normal
from .canvas import MOST_FRAMES, Canvas
from .conditioner import Conditioner
from .dit import Dit
from .encoder import FRAMES_A_TOKEN, Encoder
from .layers import windows
from .renderer import Frames, Renderer, RenderInput
from .version import Version

_MEL_FRAMES_A_TOKEN = 4
_MOST_PROMPT_FRAMES, _MOST_NEW_FRAMES = 500, 640
# So many frames of a canvas end the next one's prompt.
_CARRIED_FRAMES = 32
_NOISE_SCALE = 0.875
# Steps and guidance.
_DEFAULTS = {Version.V5_TURBO: (4, 0.0), Version.V5_DEV: (32, 1.3)}
# The DiT's mel is the vocoder's, less the floor and over the range.
_MEL_FLOOR, _MEL_RANGE = -5.0, 7.0
_VOICES = 64


class _Example(NamedTuple):
    """What a canvas goes on from."""

    features: Tensor
    mel: Tensor

    def ending_in(self, later: "_Example") -> "_Example":
        count = min(_CARRIED_FRAMES, len(self.mel))
        pairs = zip(self, later, strict=True)
        return _Example(*(torch.cat([own[:-count], new[-count:]]) for own, new in pairs))


class Diffusion(Renderer):
    def __init__(self, sovits: Layers, version: Version, *, captured: bool) -> None:
        estimator = sovits.under("cfm.estimator")
        self.dit = Dit(estimator)
        self._encoder = Encoder(sovits, captured=captured)
        self._conditioner = Conditioner(sovits, estimator, self.dit.bands, captured=captured)
        self._steps, self._guidance = _DEFAULTS[version]
        self._device = sovits.device
        self._examples: LRUCache[tuple[str, bytes], _Example] = LRUCache(_VOICES)

    def render(self, segment: RenderInput) -> Iterator[Frames | Canvas | None]:
        options, style = segment.options, torch.tensor(segment.voice.features["style"])
        example = own = yield from self._example(segment, style)
        phones = segment.prompt.segment.phones
        hidden = yield from self._encoder(segment.tokens, phones, style, options.speed)
        hidden = _at_mel_rate(hidden)
        # A change of speed rounds the two lengths differently, and what is over has no features.
        known = int(_MEL_FRAMES_A_TOKEN * len(segment.tokens) / options.speed) + 1
        size = min(MOST_FRAMES - len(own.mel), _MOST_NEW_FRAMES)
        pieces = list(windows(len(hidden), size, self._conditioner.reach))
        for n, (read, kept) in enumerate(pieces, start=1):
            features = yield from self._conditioner.features(hidden[:known][read], style)
            features = F.pad(features, (0, 0, 0, max(kept.stop - len(features), 0)))[kept]
            canvas = yield from self._canvas(segment, example, features)
            yield canvas
            yield Frames(Download(canvas.mel * _MEL_RANGE + _MEL_FLOOR), last=n == len(pieces))
            example = own.ending_in(_Example(features, canvas.mel))

    def warm_up(self) -> None:
        for part in (self.dit, self._encoder, self._conditioner):
            part.warm_up()

    def _example(self, segment: RenderInput, style: Tensor) -> Work[_Example]:
        voice, transcript = segment.voice, segment.prompt.transcript
        if not transcript:
            raise BadInputError("V5 needs the words of the voice's clip; add it again with them")
        if example := self._examples.get(key := (voice.key, transcript.phones.tobytes())):
            return example
        hidden = yield from self._encoder(voice.codes[:, 0].tolist(), transcript.phones, style)
        hidden, mel = _at_mel_rate(hidden), voice.features["mel"]
        stop, reach = min(len(hidden), len(mel)), self._conditioner.reach
        first = max(stop - _MOST_PROMPT_FRAMES, 0)
        start = max(first - reach, 0)
        features = yield from self._conditioner.features(hidden[start : stop + reach], style)
        prompt_mel = upload(torch.tensor(mel[first:stop]), self._device)
        example = self._examples[key] = _Example(features[first - start : stop - start], prompt_mel)
        return example

    def _canvas(self, segment: RenderInput, example: _Example, features: Tensor) -> Work[Canvas]:
        options, joined = segment.options, torch.cat([example.features, features])
        conditions = yield from self._conditioner.conditions(joined, example.mel)
        scale = _NOISE_SCALE if options.noise_scale is None else options.noise_scale
        guidance = self._guidance if options.guidance is None else options.guidance
        noise = torch.from_numpy(scale * normal(segment.random, len(features), self.dit.bands))
        return Canvas(
            upload(noise, self._device),
            conditions if guidance else conditions[:1],
            options.steps or self._steps,
            guidance,
            options.cache_threshold,
        )


def _at_mel_rate(hidden: Tensor) -> Tensor:
    return hidden.repeat_interleave(_MEL_FRAMES_A_TOKEN // FRAMES_A_TOKEN, dim=0)
