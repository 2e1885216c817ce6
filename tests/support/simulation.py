"""Runs the engine's own tracks, rounds and policies on a simulated device and clock."""

import math
import random
from bisect import insort
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace

import numpy as np

from legato.codecs.decoder import Finished
from legato.codecs.effects import Crop, Effect
from legato.codecs.whole import WholeDecoder
from legato.models.base import Cadence, Generation, Progress
from legato.models.description import ModelOptions, Voice
from legato.session.engine.engine import choose_policy
from legato.session.engine.round import Round
from legato.session.engine.track import Track
from legato.session.messages import Open, Speak
from legato.session.scheduling.tunables import LOAD_LIMIT

RATE, HOP = 24_000, 960
FRAME = HOP / RATE
_SILENCE, _FRAMES = np.zeros(60 * RATE, np.float32), np.zeros((1500, 0))
_UNWATCHED = SimpleNamespace(range=nullcontext, check=lambda: None)
_OPENING = Open(0, 0, Voice("", ""), ModelOptions(), 0, "window", 0.0, False)


@dataclass(frozen=True)
class Device:
    """A model on some hardware. A segment needs ``wait`` steps before the first that gives audio.

    A chunk takes ``decode * (its audio + overhead)``. A step takes ``step``, and more for each
    stream in it and for each second of audio that it makes.
    """

    decode: float
    step: float
    step_each: float = 0.0
    step_audio: float = 0.0
    batch: int = 1
    wait: int = 0
    cadence: Cadence = Cadence.SEGMENT
    overhead: float = 0.15
    longest_chunk: float = 3.0
    memory: float = 0.0  # what the model says that a stream needs of its cache
    pause: float = 0.0  # between segments
    silence: float = 0.0  # what is made at each end of a segment, and then cut off
    # The host's speed changes every half second, and its logarithm has this deviation.
    noise: float = 0.0
    hop: int = HOP
    # What a step takes more for beginning a segment. It then begins no other.
    prefill: float = 0.0
    batches_on_cpu: bool = False

    def policy(self):
        """One that has been through the rehearsal, as a server's has."""
        policy = choose_policy([Model(self)])
        for streams in (1, policy.rehearsed_streams):
            simulate(self, [0.0] * streams, [4.0], policy=policy)
        return policy


@cache
def _slowness(moment, noise):
    return random.Random(moment).lognormvariate(0, noise)


class Hasten(Effect):
    def __init__(self, haste):
        self.haste = haste

    def push(self, samples, *, last):
        return samples[: round(len(samples) / self.haste)]


class Segment(Generation):
    def __init__(self, heard, haste, silence, hop):
        super().__init__()
        seconds = heard * haste
        self.length = round((seconds + 2 * silence) / (hop / RATE))
        self.steps = self.made = self.given = 0
        if silence:
            self.effects.append(Crop(round(silence * RATE), round((silence + seconds) * RATE)))
        if haste != 1:
            self.effects.append(Hasten(haste))


class Model:
    """It is its own narrator, and its work moves its clock."""

    holds_voice = True
    description = SimpleNamespace(sample_rate=RATE, stages=(), decoder_stage=None)

    def __init__(self, device):
        self.device, self.cadence, self.now = device, device.cadence, 0.0
        longest = round(device.longest_chunk * RATE)
        if device.cadence is Cadence.WHOLE:
            self.decoder = WholeDecoder(Runner(self), width=0, hop=device.hop, max_chunk=longest)
        else:
            self.decoder = Decoder(self, longest)
        self.decoder.device = "cuda" if device.batch > 1 and not device.batches_on_cpu else "cpu"

    def open(self, voice, options, seed):
        return self

    def begin(self, prompt):
        return Segment(*prompt, self.device.silence, self.device.hop)

    def spend(self, seconds):
        noise = self.device.noise
        self.now += seconds * (_slowness(int(2 * self.now), noise) if noise else 1)

    def step(self, segments, most):
        device, frames = self.device, 0.0
        ran = segments[: device.batch][:most]
        if device.prefill and (new := [segment for segment in ran if not segment.steps]):
            ran = [segment for segment in ran if segment not in new[1:]]
            self.spend(device.prefill)
        for segment in ran:
            segment.steps += 1
            if device.cadence is Cadence.FRAME:
                frames += segment.steps > device.wait
                segment.made = max(segment.steps - device.wait, 0)
            else:
                frames += segment.length / (device.wait + 1)
                segment.made = segment.length * (segment.steps > device.wait)
            segment.finished = segment.made == segment.length
            # As in Higgs, frames come in blocks for a listener who is well ahead.
            block = 0 if device.batches_on_cpu else min(6 * HOP / device.hop * segment.lead, 25)
            if (new := segment.made - segment.given) > block or segment.finished:
                segment.frames += [_FRAMES[:new]] if new else []
                segment.given = segment.made
        making = device.step_audio * frames * (device.hop / RATE)
        self.spend(device.step + device.step_each * len(ran) + making)
        return Progress(ran, frames, len(ran) < len(segments), device.memory)


class Decoder:
    def __init__(self, model, max_chunk):
        self.model, self.max_chunk, self.hop = model, max_chunk, model.device.hop

    def stream(self, kind, speaker):
        return Stream(self.hop)

    def final(self, frames):
        return frames * self.hop

    def submit(self, chunks):
        device = self.model.device
        for stream, samples in chunks:
            assert 0 < samples <= min(stream.ready, self.max_chunk)
            stream.ready -= samples
            self.model.spend(device.decode * (samples / RATE + device.overhead))
        return Finished([_SILENCE[:samples] for _, samples in chunks])


class Stream:
    def __init__(self, hop):
        self.hop, self.ready = hop, 0

    def feed(self, frames):
        self.ready += len(frames) * self.hop

    def end(self):
        pass


class Runner:
    """What a decoder of whole segments runs on. On a GPU, a run holds up to eight."""

    kernels = SimpleNamespace(device="cpu", name="simulated", exact=True)

    def __init__(self, model):
        self.model = model

    def choose(self, lengths):
        return range(min(len(lengths), self.model.device.batch, 8))

    def start(self, segments):
        return Run(self.model, [len(frames) * self.model.device.hop for frames in segments])


class Run:
    def __init__(self, model, lengths):
        self.model, self.lengths, self.work, self.started = model, lengths, sum(lengths), 0

    def advance(self, until):
        before, self.started = self.started, min(until, self.work)
        self.model.spend(self.model.device.decode * (self.started - before) / RATE)
        self.finished = self.started == self.work

    def result(self):
        return [_SILENCE[:samples] for samples in self.lengths]


class Caller:
    """Plays with no buffer. Unless it ``stays`` to the end, it hangs up once it has all audio.

    Its segments' text suggests so many times their true length as ``misjudged`` says.
    """

    def __init__(self, arrives, segments, *, stays=False, misjudged=1.0, haste=1.0):
        self.misjudged, self.haste = misjudged, haste
        self.arrives, self.segments, self.stays = arrives, segments, stays
        self.first_audio, self.dry_at, self.unfinished = None, arrives, len(segments)
        self.chunks, self.gaps = [], []

    def call(self, model):
        track = Track(_OPENING, [model], lambda decoded: self.hear(decoded, model.now))
        track.credit = math.inf
        self.pauses = [0.0] + [model.device.pause] * (len(self.segments) - 1)
        for seconds, pause in zip(self.segments, self.pauses, strict=True):
            speak = Speak(0, (seconds, self.haste), seconds * self.misjudged, pause, self.haste)
            track.add(speak, self.arrives)
        track.refresh(self.arrives)
        return track

    def is_present(self, now):
        return self.unfinished or (self.stays and self.dry_at > now)

    def hear(self, decoded, now):
        pause, self.pauses[-self.unfinished] = self.pauses[-self.unfinished], 0.0
        self.unfinished -= decoded.ending is not None
        if not (pause or len(decoded.samples)):
            return
        if self.first_audio is None:
            self.first_audio = now - self.arrives
        elif now > self.dry_at:
            self.gaps.append(now - self.dry_at)
        self.chunks.append(len(decoded.samples) / RATE)
        self.dry_at = max(self.dry_at, now) + pause + self.chunks[-1]


def simulate(device, arrivals, segments, **how):
    """Serve callers who all say the same."""
    return serve(device, [Caller(arrives, segments) for arrives in arrivals], **how)


def serve(device, callers, *, policy=None, refuses=False, freezes_at=math.inf, retry=None):
    """Serve callers to the end. Return those admitted and the time that it took.

    One who is refused calls again after ``retry`` seconds, if that is given.
    """
    policy, model = policy or device.policy(), Model(device)
    waiting, admitted, present, runnable = callers[::-1], [], [], {}
    while waiting or runnable:
        while waiting and waiting[-1].arrives <= model.now:
            caller = waiting.pop()
            present = [each for each in present if each.is_present(model.now)]
            if not refuses or fits(policy.capacity(0), [*present, caller]):
                admitted.append(caller)
                present.append(caller)
                runnable[caller.call(model)] = None
            elif retry:
                caller.arrives = caller.dry_at = model.now + retry
                insort(waiting, caller, key=lambda each: -each.arrives)
        if not runnable:
            policy.plan((), model.now)
            model.now = waiting[-1].arrives if waiting else model.now
            continue
        plan = policy.plan(runnable, model.now)
        assert plan, "the plan is empty though there is work"
        work = Round([model], _UNWATCHED, lambda: None, lambda: model.now)
        policy.learn(plan, work.run(plan, model.now), model.now)
        if model.now >= freezes_at:
            model.now, freezes_at = model.now + 1.0, math.inf
        for track in dict.fromkeys(work.changed):
            track.refresh(model.now)
            if not (track.ready or track.wants_step or track.held):
                del runnable[track]
    assert not any(caller.unfinished for caller in admitted)
    return admitted, model.now


def fits(capacity, callers):
    if len(callers) == 1:
        return True
    starting = sum(caller.first_audio is None for caller in callers)
    listeners = sum(caller.haste for caller in callers)
    return listeners * capacity.share <= LOAD_LIMIT and starting <= capacity.starts


def gaps(callers):
    return [gap for caller in callers for gap in caller.gaps]
