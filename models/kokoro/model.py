"""Kokoro as a model family: a few steps settle how a segment is said, and the decoder says it."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ...codecs.effects import Crop
from ...codecs.tempo import TimeStretch
from ...codecs.whole import WholeDecoder
from ...errors import ModelError
from ...runtime.checkpoints.files import read_json
from ...runtime.devices.placement import Placement, is_cpu
from ...runtime.kernels.choice import choose_runner, choose_whole_kernels, device_name, packed
from ...runtime.networks.noise import normal
from ...runtime.networks.sentence import Floats
from ...runtime.networks.whole.kernels import Kernels
from ...runtime.networks.whole.runner import Run
from ..base import Cadence, Generation, Model, Narrator, Progress
from ..description import Description, ModelOptions, Reference, Voice
from .export import Export
from .files import Files
from .prompter import KokoroPrompter, Prompt
from .prosody import ContourNetwork, TimingNetwork
from .source import HOP, SAMPLE_RATE
from .timeline import lay_out
from .vocoder import Vocoder
from .voices import MOST_PHONEMES, Blend, compose, list_voices, read_styles

# Seconds between sentences, besides the tenth that each keeps of its own silence.
PAUSE = 0.3
# Any faster, and phonemes of one frame cannot keep up. The rest comes from hastening the samples.
_MOST_OWN_SPEED = 1.25
# A minute, which bounds a segment's memory. Speech stays far below it, but a row of dots may not.
_MOST_FRAMES = 2400
# What is added to the pause after each character of a code: 0.3 s.
_HELD_FRAMES = 12
# Longer segments sound rushed.
_SEGMENT_CHARS = 250
# A CPU must make each piece while those before it play. This holds up to a real-time factor of 0.3.
_CPU_GROWTH = 2.5
_CHUNK_SECONDS = 1.0


class KokoroGeneration(Generation):
    """It has two stages, each a network's run: durations, then pitch and energy."""

    def __init__(self, prompt: Prompt, narrator: "KokoroNarrator") -> None:
        super().__init__()
        self._prompt = prompt
        self._narrator = narrator
        self._sound, manner = np.split(narrator.style(len(prompt.ids) - 2), 2)
        self.stages_done = 0
        # The stage's input, and its run if that is under way.
        self.rows = narrator.model.timing.rows(prompt.ids, manner)
        self.run: Run | None = None

    def take(self, output: Floats) -> None:
        """Move on from the stage that gave this."""
        (self._take_contours if self.stages_done else self._take_timing)(output)
        self.stages_done += 1

    def close(self) -> None:
        self.run, self.rows = None, self.rows[:0].copy()

    def _take_timing(self, output: Floats) -> None:
        timing = self._narrator.model.timing.read(output)
        frames = timing.frames.copy()
        frames[list(self._prompt.held)] += _HELD_FRAMES
        frames /= np.float32(self._narrator.own_speed)
        frames *= min(1.0, _MOST_FRAMES / frames.sum())
        self._text, self._durations = timing.text, np.rint(frames).clip(1).astype(np.int64)
        self.rows = timing.manner.repeat(self._durations, axis=0)

    def _take_contours(self, output: Floats) -> None:
        prompt, narrator, durations = self._prompt, self._narrator, self._durations
        pitch, energy = output[:, :2].ravel(), output[:, 2:].ravel()
        # All noise is drawn here, so that the decoder's samples depend on its frames alone.
        random = np.random.default_rng((prompt.number, narrator.seed))
        noise = normal(random, len(output), HOP)
        text = self._text.repeat(durations, axis=0)
        frames = narrator.model.vocoder.frames(text, pitch, energy, self._sound, noise)
        tail = round(prompt.tail / narrator.own_speed * SAMPLE_RATE / HOP)
        first, stop, words = lay_out(durations, energy, prompt.words, tail)
        self.effects.append(Crop(first * HOP, stop * HOP))
        if narrator.haste > 1:
            self.effects.append(TimeStretch(narrator.haste, SAMPLE_RATE))
        self.word_frames = [tuple(int(at / narrator.haste) for at in word) for word in words]
        self.frames.append(frames)
        self.finished = True


class KokoroNarrator(Narrator[Prompt]):
    def __init__(self, model: "KokoroModel", voice: Voice, speed: float, seed: int) -> None:
        self.model = model
        self.seed = seed
        self.own_speed = min(speed, _MOST_OWN_SPEED)
        self.haste = speed / self.own_speed
        self._weights = voice.weights if isinstance(voice, Blend) else ((voice.speaker, 1.0),)

    def begin(self, prompt: Prompt) -> KokoroGeneration:
        return KokoroGeneration(prompt, self)

    def style(self, phonemes: int) -> Floats:
        parts = [self.model.styles(row)[phonemes - 1] * weight for row, weight in self._weights]
        style: Floats = np.sum(parts, axis=0, dtype=np.float32)
        return style


class _Networks(NamedTuple):
    vocoder: Vocoder
    timing: TimingNetwork
    contours: ContourNetwork

    @classmethod
    def read(cls, weights: Path, kernels: Kernels) -> Self:
        export = Export(weights)
        try:
            # The vocoder's layers take the most room to pack, so it goes while there is the most.
            vocoder = Vocoder(export, kernels)
            return cls(vocoder, TimingNetwork(export, kernels), ContourNetwork(export, kernels))
        except (ValueError, IndexError) as error:
            raise ModelError(f"{weights} is not laid out as Kokoro-82M v1.0 is") from error


def _read_networks(device: str, weights: Path) -> _Networks:
    return _Networks.read(weights, choose_whole_kernels(device))


class KokoroModel(Model[ModelOptions, KokoroGeneration]):
    cadence = Cadence.WHOLE

    def __init__(self, files: Files, placement: Placement, kernels: Kernels | None = None) -> None:
        device = device_name(placement)
        if kernels:
            networks = _Networks.read(files.weights, kernels)
        else:
            kernels = choose_whole_kernels(device)
            networks = packed(_read_networks, device, files.weights)
        self.vocoder, self.timing, self.contours = networks
        self._runners = [choose_runner(each, kernels) for each in (self.timing, self.contours)]
        self._step_work = 2 * kernels.grain
        self.decoder = WholeDecoder(
            choose_runner(self.vocoder, kernels),
            width=self.vocoder.width,
            hop=HOP,
            max_chunk=round(_CHUNK_SECONDS * SAMPLE_RATE),
        )
        paths = {path.stem: path for path in files.voices}
        voices = list_voices(paths)

        def read(speaker: int) -> Floats:
            return read_styles(paths[voices[speaker].id], 2 * self.timing.style_width)

        for voice in voices:
            read(voice.speaker)  # A damaged one is told of now, and not to its first caller.
        # Each takes half a megabyte, so only those that are used are kept.
        self.styles = cache(read)
        self.description = Description(
            name=files.name,
            sample_rate=SAMPLE_RATE,
            hop=HOP,
            voices=voices,
            options=ModelOptions,
            prompter=partial(KokoroPrompter, self._read_symbols(files)),
            compose=partial(compose, voices),
            pause=PAUSE,
            most_own_speed=_MOST_OWN_SPEED,
            segment_chars=_SEGMENT_CHARS,
            first_segment_chars=_SEGMENT_CHARS,
            growth=_CPU_GROWTH if is_cpu(device) else None,
        )

    def open(self, voice: Voice | Reference, options: ModelOptions, seed: int) -> KokoroNarrator:
        assert isinstance(voice, Voice)
        return KokoroNarrator(self, voice, options.speed, seed)

    def step(self, generations: Sequence[KokoroGeneration], most: int | None = None) -> Progress:
        chosen = self._runners[0].choose([len(each.rows) for each in generations[:most]])
        ran = [generations[n] for n in chosen]
        for stage, runner in enumerate(self._runners):
            while waiting := [each for each in ran if each.stages_done == stage]:
                batch = [waiting[n] for n in runner.choose([len(each.rows) for each in waiting])]
                run = batch[0].run or runner.start([each.rows for each in batch])
                run.advance(run.started + self._step_work)
                batch[0].run = None if run.finished else run
                if not run.finished:
                    return Progress(ran, 0, full=True)
                for generation, output in zip(batch, run.result(), strict=True):
                    generation.take(output)
        frames = sum(len(each.frames[-1]) for each in ran)
        return Progress(ran, frames, full=len(ran) < len(generations))

    def warm_up(self) -> None:
        for runner in self._runners:
            runner.warm_up()

    def _read_symbols(self, files: Files) -> dict[str, int]:
        match read_json(files.tokenizer):
            case {"model": {"vocab": dict(symbols)}} if (
                " " in symbols
                and all(n in range(self.timing.symbols) for n in symbols.values())
                and self.timing.most_ids >= MOST_PHONEMES + 2
            ):
                return symbols
        raise ModelError(f"{files.tokenizer} is not Kokoro's tokenizer: download it again")
