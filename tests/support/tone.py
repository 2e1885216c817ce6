"""A model that hums instead of speaking, on the real decoder.

Each word is a tone of 50 ms a letter, whose pitch depends on the word and whose level depends on
the seed and the voice. Some words misbehave on purpose, for the stream that says them:

| Word | What happens |
|---|---|
| ``forever`` | The segment never ends |
| ``capped`` | The segment is marked as truncated |
| ``unreadable`` | The front end raises |
| ``explode`` | Every step that holds the segment raises |
| ``exhaust`` | Likewise, with the device's out-of-memory error |
| ``fatal`` | The step raises what no stream can survive, and the engine dies |
"""

import threading
import time
import zlib
from contextlib import closing, contextmanager

import numpy as np
from tone_text import ToneOptions, TonePrompter

from legato.codecs.convolutional import ConvDecoder
from legato.models.base import Cloner, Generation, Model, Narrator, Progress
from legato.models.description import Description, Reference, Voice
from legato.runtime.networks.layers import Conv, Upsample
from legato.session.config import ServiceConfig
from legato.session.service import Service

SAMPLE_RATE = 24_000
HOP = 240
FRAMES_PER_LETTER = 5
PITCHES = (200, 300, 400, 500)


class OutOfMemoryError(RuntimeError):
    """Legato knows torch's error by this name, so the model need not import torch."""


def tone_decoder():
    """A frame holds the level of each pitch. Smoothing gives it a reach of two frames."""
    smooth = np.eye(len(PITCHES))[:, :, None] * np.array([1, 2, 3, 2, 1]) / 9
    seconds = np.arange(HOP) / SAMPLE_RATE
    waves = np.sin(2 * np.pi * np.array(PITCHES)[:, None, None] * seconds)
    return ConvDecoder([Conv(smooth), Upsample(waves, None, stride=HOP, padding=0)])


class ToneCloner(Cloner):
    sample_rate = SAMPLE_RATE
    recipe = "tone"

    def encode(self, samples, transcript):
        peaks = np.abs(samples)[: len(samples) // 960 * 960].reshape(-1, 8, 120)
        return (peaks.max(-1).clip(max=1) * 1023).astype(np.int64)


class ToneGeneration(Generation):
    def __init__(self, model, words, frames):
        super().__init__()
        self.model = model
        self.words = words
        self.all_frames = frames
        self.given = 0

    def advance(self, count):
        if "forever" in self.words:
            self.frames.append(self.all_frames[:1].repeat(count or 100, 0))
            return
        self.frames.append(self.all_frames[self.given :][:count])
        self.given += len(self.frames[-1])
        self.finished = self.given == len(self.all_frames)
        self.truncated = self.finished and "capped" in self.words

    def close(self):
        self.model.open_generations.discard(self)


class ToneNarrator(Narrator):
    generation = ToneGeneration

    def __init__(self, model, options, seed):
        self.model = model
        self.options = options
        self.random = np.random.default_rng(seed)

    def begin(self, words):
        frames, spans = self.hum(words)
        generation = self.generation(self.model, words, frames)
        generation.word_frames = spans if self.model.word_times else None
        self.model.open_generations.add(generation)
        return generation

    def hum(self, words):
        rate = FRAMES_PER_LETTER / self.options.speed
        stops = np.cumsum([max(round(len(word) * rate), 1) for word in words]).tolist()
        spans = list(zip([0, *stops], stops, strict=False))
        frames = np.zeros((stops[-1], len(PITCHES)), np.float32)
        for word, (first, stop) in zip(words, spans, strict=True):
            level = self.options.level * self.random.uniform(0.8, 1)
            frames[first:stop, zlib.crc32(word.encode()) % len(PITCHES)] = level
        return frames, spans

    def close(self):
        self.model.open_narrators.discard(self)


class ToneModel(Model):
    """Its switches may be changed while it serves.

    ``frames_per_step`` of None gives a whole segment a step. ``step_seconds`` makes it slow, and
    ``running.clear()`` stalls the engine inside a step until ``running.set()``.
    """

    narrator = ToneNarrator

    def __init__(
        self,
        name="tone",
        *,
        frames_per_step=None,
        step_seconds=0.0,
        word_times=True,
        pause=0.1,
        clones=False,
        cloner=None,
        stages=(None,),
    ):
        self.cloner = cloner or (ToneCloner() if clones else None)
        self.description = Description(
            name=name,
            sample_rate=SAMPLE_RATE,
            hop=HOP,
            voices=[Voice(name, name.title(), "en-US"), Voice(f"{name}-2", "Second", "en-GB")],
            options=ToneOptions,
            prompter=TonePrompter,
            recipe=self.cloner and self.cloner.recipe,
            needs_transcript=bool(self.cloner and self.cloner.needs_transcript),
            pause=pause,
            stages=("ar", "cond", "dit") if any(stages) else (),
            decoder_stage="vocoder" if any(stages) else None,
        )
        self.decoder = tone_decoder()
        self.stages = stages
        self.frames_per_step = frames_per_step
        self.step_seconds = step_seconds
        self.word_times = word_times
        self.running = threading.Event()
        self.running.set()
        self.steps = 0
        self.open_generations = set()
        self.open_narrators = set()

    def open(self, voice, options, seed):
        who = voice.key if isinstance(voice, Reference) else voice.id
        narrator = self.narrator(self, options, [seed, zlib.crc32(who.encode())])
        self.open_narrators.add(narrator)
        return narrator

    def step(self, generations, most=None):
        self.steps += 1
        self.running.wait()
        if self.step_seconds:
            time.sleep(self.step_seconds)
        for generation in generations:
            if "explode" in generation.words:
                raise RuntimeError("the generator exploded")
            if "exhaust" in generation.words:
                raise OutOfMemoryError("the device is full")
            if "fatal" in generation.words:
                raise SystemExit
        served = generations[:most]
        for generation in served:
            generation.stage = self.stages[self.steps % len(self.stages)]
            generation.advance(self.frames_per_step)
        frames = sum(len(generation.frames[-1]) for generation in served)
        return Progress(served, frames, full=len(served) < len(generations))


@contextmanager
def tone_service(*models, **config):
    """A running service, of one default ``ToneModel`` unless models are given."""
    models = models or (ToneModel(),)
    with closing(Service(models, ServiceConfig(**config))) as service:
        try:
            yield service
        finally:
            for model in models:
                model.running.set()
