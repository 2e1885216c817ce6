"""Piper as a model family: one step turns a whole segment into latent frames."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from piper.config import PiperConfig
from torch import Tensor

from ...codecs.decoder import Decoder
from ...codecs.device import choose_sentence_layers
from ...codecs.sentence import Floats
from ...codecs.weights import read_json
from ...errors import ModelError
from ..base import Generation, Model, Narrator, Placement, Progress
from ..description import Description, Reference, Voice
from .durations import DurationPredictor
from .encoder import TextEncoder
from .files import config_path
from .options import PiperOptions
from .prompter import PiperPrompter, Prompt
from .reader import read_vits
from .stack import describe

# Seconds between sentences.
PAUSE = 0.15
# The longest that one phoneme is held, about three seconds. Strong noise can ask for hours.
_MOST_FRAMES = 256
# Digits, because espeak-ng reads them in every language.
_CALIBRATION_TEXT = "1, 2, 3, 4, 5. 689, 1745."
_CALIBRATION_PEAK = 0.5
_MOST_GAIN = 4.0
_NORMAL_QUANTILES = torch.special.ndtri((torch.arange(1 << 16) + 0.5) / (1 << 16)).numpy()


class PiperGeneration(Generation):
    def __init__(self, prompt: Prompt, narrator: "PiperNarrator", seed: Sequence[int]) -> None:
        super().__init__()
        self.prompt = prompt
        self.narrator = narrator
        self.seed = seed

    def shape(self, samples: Tensor, *, last: bool) -> Tensor:
        return torch.from_numpy(samples.numpy() * self.narrator.model.gain)


class PiperNarrator(Narrator[Prompt]):
    def __init__(self, model: "PiperModel", row: int, options: PiperOptions, seed: int) -> None:
        config = model.config
        self.model = model
        self.row = row
        self.length_scale = config.length_scale / options.speed
        self.noise_scale = (
            config.noise_scale if options.noise_scale is None else options.noise_scale
        )
        self.noise_w = config.noise_w_scale if options.noise_w is None else options.noise_w
        self._seed = seed

    def begin(self, prompt: Prompt) -> PiperGeneration:
        return PiperGeneration(prompt, self, (prompt.number, self._seed))


class PiperModel(Model[PiperOptions, PiperGeneration]):
    def __init__(self, path: Path, placement: Placement) -> None:
        published = read_json(config_path(path))
        try:
            self.config = PiperConfig.from_dict(published)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise ModelError(f"{config_path(path)} is not a Piper config ({error!r})") from error
        vits = read_vits(path)
        if max(map(max, self.config.phoneme_id_map.values())) >= len(vits.embedding):
            raise ModelError(f"{config_path(path)} belongs to another voice: it has more phonemes")
        language = published.get("language", {}).get("code") or self.config.espeak_voice
        # The text side is a few milliseconds of small layers, so it stays on the CPU.
        layers = choose_sentence_layers()
        self._encode = TextEncoder(vits, layers)
        self._predict_durations = DurationPredictor(vits, layers)
        self.decoder = Decoder(describe(vits), device=placement.device)
        self.description = Description(
            name=path.stem,
            sample_rate=self.config.sample_rate,
            hop=self.decoder.hop,
            voices=self._list_voices(path.stem, vits.speakers, language.replace("_", "-")),
            options=PiperOptions,
            prompter=partial(PiperPrompter, self.config),
            pause=PAUSE,
        )
        # Speakers differ in level, and only a gain of one is sure not to clip any of them.
        self.gain = self._calibrate_gain() if vits.speakers == 1 else 1.0

    def open(self, voice: Voice | Reference, options: PiperOptions, seed: int) -> PiperNarrator:
        assert isinstance(voice, Voice)
        return PiperNarrator(self, voice.speaker, options, seed)

    def step(self, generations: Sequence[PiperGeneration], most: int | None = None) -> Progress:
        # One sentence fills every core, so a batch would only delay the most urgent one.
        generation, durations = generations[0], [np.zeros(1, np.int64)]
        random = np.random.default_rng(generation.seed)
        parts = [self._latents(ids, generation.narrator, random) for ids in generation.prompt.parts]
        if generation.prompt.words is not None:
            edges = np.concatenate(durations + [frames for _, frames in parts]).cumsum().tolist()
            generation.word_frames = [(edges[a], edges[b]) for a, b in generation.prompt.words]
        generation.frames += [torch.from_numpy(latents) for latents, _ in parts]
        generation.finished = True
        return Progress([generation], sum(len(latents) for latents, _ in parts), full=True)

    def _latents(
        self, ids: Sequence[int], narrator: PiperNarrator, random: np.random.Generator
    ) -> tuple[Floats, np.ndarray[tuple[int, ...], np.dtype[np.int64]]]:
        """All noise is drawn here, so how the frames are chunked later cannot change it."""
        hidden, mean, log_deviation = self._encode(ids)
        noise = _normal(random, 2, len(ids)) * np.float32(narrator.noise_w)
        lengths = self._predict_durations(hidden, noise, narrator.row) * narrator.length_scale
        frames = np.ceil(lengths).clip(1, _MOST_FRAMES).astype(np.int64)
        latents = _normal(random, int(frames.sum()), mean.shape[1])
        latents *= (np.exp(log_deviation) * narrator.noise_scale).repeat(frames, axis=0)
        latents += mean.repeat(frames, axis=0)
        return latents, frames

    def _list_voices(self, model: str, speakers: int, language: str) -> list[Voice]:
        default = Voice(model, model, language, self.config.default_speaker_id)
        if speakers == 1:
            return [default]
        names = {row: name for name, row in self.config.speaker_id_map.items()}
        ids = [f"{model}:{names.get(row, row)}" for row in range(speakers)]
        return [default, *(Voice(name, name, language, row) for row, name in enumerate(ids))]

    def _calibrate_gain(self) -> float:
        """piper-tts scales each sentence to full peak, which cannot stream: fix one gain."""
        voice, quiet = self.description.voices[0], PiperOptions(noise_scale=0, noise_w=0)
        prompt = self.description.prompter(voice, quiet).prompt(_CALIBRATION_TEXT)
        if prompt is None:
            return 1.0
        generation = self.open(voice, quiet, seed=0).begin(prompt)
        self.step([generation])
        peak = float(np.abs(self.decoder.decode(generation.frames[0]).numpy()).max())
        return round(max(_CALIBRATION_PEAK / max(peak, _CALIBRATION_PEAK / _MOST_GAIN), 1.0), 1)


def _normal(random: np.random.Generator, rows: int, columns: int) -> Floats:
    """Gaussian noise by table look-up. numpy's own sampler would cost a tenth of first audio."""
    bits = random.bit_generator.random_raw(-(-rows * columns // 4)).view(np.uint16)
    noise: Floats = _NORMAL_QUANTILES.take(bits[: rows * columns], mode="wrap")
    return noise.reshape(rows, columns)
