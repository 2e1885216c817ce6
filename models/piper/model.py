"""Piper as a model family: a few short steps turn a whole segment into latent frames."""

from collections import deque
from collections.abc import Generator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from ...codecs.convolutional import ConvDecoder
from ...codecs.effects import Gain
from ...codecs.tempo import TimeStretch
from ...errors import GenerationError, ModelError
from ...runtime.checkpoints.files import read_json
from ...runtime.devices.placement import Placement
from ...runtime.devices.reclaim import trim_heap
from ...runtime.kernels.choice import choose_sentence_layers, device_name, packed
from ...runtime.networks.noise import normal
from ...runtime.networks.sentence import Floats
from ..base import Generation, Model, Narrator, Progress
from ..description import Description, Reference, Voice
from .config import VoiceConfig
from .durations import DurationPredictor, at_speed
from .encoder import TextEncoder
from .files import config_path
from .options import PiperOptions
from .prompter import PiperPrompter, Prompt
from .reader import read_vits
from .stack import describe

# Seconds between sentences.
PAUSE = 0.15
# A step's work, in ids taken through one layer. An ordinary clause takes one step.
_STEP_WORK = 1500
# Latents are drawn this many frames at a time, and so many frames make one unit of work.
_DRAW_FRAMES, _FRAMES_PER_WORK = 2048, 4
# The longest that one phoneme is held, about three seconds. Strong noise can ask for hours.
_MOST_FRAMES = 256
# Any faster, and the model slurs. The rest of a speed comes from hastening its samples.
_MOST_OWN_SPEED = 1.25
# Digits, because they belong to no one script.
_CALIBRATION_TEXT = "1, 2, 3, 4, 5. 689, 1745."
# With fewer, the voice has not read the digits, and its silence says nothing of its level.
_CALIBRATION_SOUNDS = 15
_CALIBRATION_PEAK = 0.5
_MOST_GAIN = 4.0


class _Prior(NamedTuple):
    """For each id, what its latents are drawn from, and how many it has."""

    mean: Floats
    deviation: Floats
    frames: NDArray[np.int64]


class PiperGeneration(Generation):
    def __init__(self, prompt: Prompt, narrator: "PiperNarrator") -> None:
        super().__init__()
        self.effects.append(Gain(narrator.networks.gain))
        if narrator.haste > 1:
            self.effects.append(TimeStretch(narrator.haste, narrator.networks.config.sample_rate))
        self._work = self._generate(prompt, narrator)

    def advance(self) -> None:
        """Go on until one more stage like the last would overfill the step."""
        spent = 0
        for work in self._work:
            spent += work
            if spent + work > _STEP_WORK:
                return

    def close(self) -> None:
        self._work.close()

    def _generate(self, prompt: Prompt, narrator: "PiperNarrator") -> Generator[int, None, None]:
        """Yields each stage's work. All noise is drawn here, so chunking cannot change it."""
        random = np.random.default_rng((prompt.number, narrator.seed))
        priors: deque[_Prior] = deque()
        if prompt.words is not None:
            # Word times are due with the first frames, so every duration comes before any latent.
            for ids in prompt.parts:
                priors.append((yield from narrator.prior(ids, random)))
            ends = np.concatenate([prior.frames for prior in priors]).cumsum() / narrator.haste
            edges = [0, *ends.astype(np.int64).tolist()]
            self.word_frames = [tuple(edges[at] for at in word) for word in prompt.words]
        for number, ids in enumerate(prompt.parts, start=1):
            prior = priors.popleft() if priors else (yield from narrator.prior(ids, random))
            # The phoneme that each frame to come belongs to.
            left = np.arange(len(ids)).repeat(prior.frames)
            while len(left):
                phonemes, left = left[:_DRAW_FRAMES], left[_DRAW_FRAMES:]
                latents = normal(random, len(phonemes), prior.mean.shape[1])
                latents *= prior.deviation[phonemes]
                latents += prior.mean[phonemes]
                self.frames.append(latents)
                self.finished = number == len(prompt.parts) and not len(left)
                yield len(latents) // _FRAMES_PER_WORK


class PiperNarrator(Narrator[Prompt]):
    def __init__(
        self, networks: "PiperNetworks", speaker: int, options: PiperOptions, seed: int
    ) -> None:
        config = networks.config
        self.networks = networks
        self.seed = seed
        self._speaker = speaker
        self._length_scale = config.length_scale
        self._own_speed = min(options.speed, _MOST_OWN_SPEED)
        self.haste = options.speed / self._own_speed
        self._noise_scale = (
            config.noise_scale if options.noise_scale is None else options.noise_scale
        )
        self._noise_w = config.noise_w if options.noise_w is None else options.noise_w

    def begin(self, prompt: Prompt) -> PiperGeneration:
        return PiperGeneration(prompt, self)

    def prior(
        self, ids: Sequence[int], random: np.random.Generator
    ) -> Generator[int, None, _Prior]:
        hidden, mean, log_deviation = yield from self.networks.encode(ids)
        noise = normal(random, 2, len(ids)) * np.float32(self._noise_w)
        lengths = yield from self.networks.predict_durations(hidden, noise, self._speaker)
        frames = np.ceil(lengths * self._length_scale).clip(1, _MOST_FRAMES).astype(np.int64)
        if self._own_speed != 1:
            frames = np.minimum(at_speed(frames, self._own_speed), _MOST_FRAMES)
        return _Prior(mean, np.exp(log_deviation) * np.float32(self._noise_scale), frames)


class PiperNetworks:
    """All that is made of a voice's two files, ready to run."""

    def __init__(self, device: str, path: Path, config_file: Path, phrase: Prompt | None) -> None:
        self.config = _read_config(config_file)
        vits = read_vits(path)
        if any(
            n >= len(vits.embedding) for ids in self.config.phoneme_id_map.values() for n in ids
        ):
            raise ModelError(f"{config_file} belongs to another voice: it has more phonemes")
        self.speakers = vits.speakers
        # The text side is a few milliseconds of small layers, so it stays on the CPU.
        layers = choose_sentence_layers()
        self.encode = TextEncoder(vits, layers)
        self.predict_durations = DurationPredictor(vits, layers)
        stack = describe(vits)
        # A first start has its peak here, so the file's weights go as soon as they are packed.
        del vits
        trim_heap()
        self.decoder = ConvDecoder(stack, device=device)
        del stack
        trim_heap()
        self.gain = 1.0
        # Speakers differ in level, and only a gain of one is sure not to clip any of them.
        if self.speakers == 1 and phrase and self._count_sounds(phrase) >= _CALIBRATION_SOUNDS:
            self.gain = self._calibrate_gain(phrase)

    def _count_sounds(self, prompt: Prompt) -> int:
        sounds = {n for p, ids in self.config.phoneme_id_map.items() if p.isalpha() for n in ids}
        return sum(n in sounds for part in prompt.parts for n in part)

    def _calibrate_gain(self, phrase: Prompt) -> float:
        """piper-tts scales each sentence to full peak, which cannot stream: fix one gain."""
        quiet = PiperOptions(noise_scale=0, noise_w=0)
        generation = PiperNarrator(self, 0, quiet, seed=0).begin(phrase)
        while not generation.finished:
            generation.advance()
        peak = float(np.abs(self.decoder.decode(np.concatenate(generation.frames))).max())
        return round(max(_CALIBRATION_PEAK / max(peak, _CALIBRATION_PEAK / _MOST_GAIN), 1.0), 1)


class PiperModel(Model[PiperOptions, PiperGeneration]):
    def __init__(self, path: Path, placement: Placement) -> None:
        self.config = _read_config(config_path(path))
        prompter = PiperPrompter(self.config, Voice(path.stem, path.stem), PiperOptions())
        try:
            phrase = prompter.prompt(_CALIBRATION_TEXT)
        except GenerationError as error:
            raise ModelError(f"{path.stem} cannot be used, since {error}") from error
        device = device_name(placement)
        self.networks = packed(PiperNetworks, device, path, config_path(path), phrase)
        self.decoder = self.networks.decoder
        self.description = Description(
            name=path.stem,
            sample_rate=self.config.sample_rate,
            hop=self.decoder.hop,
            voices=self._list_voices(path.stem, self.networks.speakers),
            options=PiperOptions,
            prompter=partial(PiperPrompter, self.config),
            pause=PAUSE,
            most_own_speed=_MOST_OWN_SPEED,
        )

    def open(self, voice: Voice | Reference, options: PiperOptions, seed: int) -> PiperNarrator:
        assert isinstance(voice, Voice)
        return PiperNarrator(self.networks, voice.speaker, options, seed)

    def step(self, generations: Sequence[PiperGeneration], most: int | None = None) -> Progress:
        # One sentence fills every core, so a batch would only delay the most urgent one.
        generation = generations[0]
        waiting = len(generation.frames)
        generation.advance()
        return Progress([generation], sum(map(len, generation.frames[waiting:])), full=True)

    def _list_voices(self, model: str, speakers: int) -> list[Voice]:
        language = self.config.language
        default = Voice(model, model, language, self.config.default_speaker_id)
        if speakers == 1:
            return [default]
        names = {row: name for name, row in self.config.speaker_id_map.items()}
        ids = [f"{model}:{names.get(row, row)}" for row in range(speakers)]
        return [default, *(Voice(name, name, language, row) for row, name in enumerate(ids))]


def _read_config(path: Path) -> VoiceConfig:
    try:
        return VoiceConfig.model_validate(read_json(path))
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise ModelError(f"{path} is not a Piper config ({field}: {first['msg']})") from error
