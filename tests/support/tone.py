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

import re
import threading
import time
import zlib
from contextlib import closing, contextmanager

import numpy as np
import torch
from pydantic import Field

from legato.codecs.decoder import Decoder
from legato.codecs.layers import Conv, Upsample
from legato.models.base import (
    Cloner,
    Model,
    ModelOptions,
    Progress,
    Reference,
    Speaker,
    Take,
    Voice,
)
from legato.session.config import ServiceConfig
from legato.session.service import Service

SAMPLE_RATE = 24_000
HOP = 240
FRAMES_PER_LETTER = 5
PITCHES = (200, 300, 400, 500)


def tone_decoder():
    """A frame holds the level of each pitch. Smoothing gives it a reach of two frames."""
    smooth = torch.eye(len(PITCHES))[:, :, None] * torch.tensor([1, 2, 3, 2, 1]) / 9
    seconds = torch.arange(HOP) / SAMPLE_RATE
    waves = torch.sin(2 * torch.pi * torch.tensor(PITCHES)[:, None, None] * seconds)
    return Decoder([Conv(smooth), Upsample(waves, None, stride=HOP, padding=0)])


class ToneOptions(ModelOptions):
    level: float = Field(0.5, gt=0, le=4)


class ToneCloner(Cloner):
    sample_rate = SAMPLE_RATE
    recipe = "tone"

    def encode(self, samples, transcript):
        peaks = samples[: len(samples) // 960 * 960].reshape(-1, 8, 120).abs().amax(-1)
        return (peaks.clamp(max=1) * 1023).long()


class ToneTake(Take):
    def __init__(self, model, words, frames):
        super().__init__()
        self.model = model
        self.words = words
        self.all_frames = frames
        self.given = 0

    def advance(self, count):
        if "forever" in self.words:
            self.frames.append(self.all_frames[:1].repeat(count or 100, 1))
            return
        self.frames.append(self.all_frames[self.given :][:count])
        self.given += len(self.frames[-1])
        self.finished = self.given == len(self.all_frames)
        self.truncated = self.finished and "capped" in self.words

    def close(self):
        self.model.open_takes.discard(self)


class ToneSpeaker(Speaker):
    def __init__(self, model, options, seed):
        self.model = model
        self.options = options
        self.random = np.random.default_rng(seed)

    def begin(self, spoken):
        words = [re.sub(r"\W", "", word).lower() for word in spoken.split()]
        if "unreadable" in words:
            raise RuntimeError("the front end cannot read this")
        rate = FRAMES_PER_LETTER / self.options.speed
        stops = np.cumsum([max(round(len(word) * rate), 1) for word in words]).tolist()
        spans = list(zip([0, *stops], stops, strict=False))
        frames = np.zeros((stops[-1], len(PITCHES)), np.float32)
        for word, (first, stop) in zip(words, spans, strict=True):
            level = self.options.level * self.random.uniform(0.8, 1)
            frames[first:stop, zlib.crc32(word.encode()) % len(PITCHES)] = level
        take = ToneTake(self.model, words, torch.from_numpy(frames))
        take.word_frames = spans if self.model.word_times else None
        self.model.open_takes.add(take)
        return take

    def close(self):
        self.model.open_speakers.discard(self)


class ToneModel(Model):
    """Its switches may be changed while it serves.

    ``frames_per_step`` of None gives a whole segment a step. ``step_seconds`` makes it slow, and
    ``running.clear()`` stalls the engine inside a step until ``running.set()``.
    """

    family = "tone"
    options = ToneOptions
    sample_rate = SAMPLE_RATE

    def __init__(
        self,
        name="tone",
        *,
        frames_per_step=None,
        step_seconds=0.0,
        word_times=True,
        pause=0.1,
        clones=False,
    ):
        self.name = name
        self.voices = [Voice(name, name.title(), "en-US"), Voice(f"{name}-2", "Second", "en-GB")]
        self.decoder = tone_decoder()
        self.cloner = ToneCloner() if clones else None
        self.pause = pause
        self.frames_per_step = frames_per_step
        self.step_seconds = step_seconds
        self.word_times = word_times
        self.running = threading.Event()
        self.running.set()
        self.steps = 0
        self.open_takes = set()
        self.open_speakers = set()

    def open(self, voice, options, seed):
        who = voice.key if isinstance(voice, Reference) else voice.id
        speaker = ToneSpeaker(self, options, [seed, zlib.crc32(who.encode())])
        self.open_speakers.add(speaker)
        return speaker

    def step(self, takes, most=None):
        self.steps += 1
        self.running.wait()
        if self.step_seconds:
            time.sleep(self.step_seconds)
        for take in takes:
            if "explode" in take.words:
                raise RuntimeError("the generator exploded")
            if "exhaust" in take.words:
                raise torch.OutOfMemoryError("the device is full")
            if "fatal" in take.words:
                raise SystemExit
        served = takes[:most]
        for take in served:
            take.advance(self.frames_per_step)
        frames = sum(len(take.frames[-1]) for take in served)
        return Progress(len(served), frames, full=len(served) < len(takes))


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
