"""An autoregressive family that hums a note for each letter. docs/families.md walks through it."""

import math

import numpy as np

from legato.codecs.decoder import Decoder, Finished, Stream
from legato.models.base import Cadence, Generation, Model, Narrator, Progress
from legato.models.description import Description, ModelOptions, Prompter, Voice
from legato.models.family import Family
from legato.runtime.transformer.batcher import Batcher
from legato.runtime.transformer.request import Request
from legato.runtime.transformer.runner import Launched, ModelRunner

SAMPLE_RATE, HOP = 24_000, 480
FRAMES_PER_NOTE, FADE_FRAMES = 4, 20
END = 1  # The sign of a segment's last frame.


class TonePrompter(Prompter):
    """The text side, which runs in front ends. A prompt is each frame's note in Hz, 0 at a rest."""

    def __init__(self, voice, options):
        self._frames_per_note = max(round(FRAMES_PER_NOTE / options.speed), 1)

    def prompt(self, spoken):
        notes = [220 * 2 ** (ord(c) % 12 / 12) if c.isalnum() else 0 for c in spoken.lower()]
        return np.repeat(notes, self._frames_per_note) if any(notes) else None


def next_frame(frame, note, noise):
    """The network. A frame is a phase, a pitch and a level, which follow from the frame before."""
    phase, pitch, level = frame.T
    glided = np.where(note > 0, (pitch + note) / 2 + noise, pitch)
    swelled = (level + 0.4 * (note > 0)) / 2
    return np.stack([(phase + pitch * HOP / SAMPLE_RATE) % 1, glided, swelled], axis=1)


class ToneGeneration(Generation, Request):
    """One segment: a generation to the engine, and a request to the batcher."""

    def __init__(self, notes, key):
        Generation.__init__(self)
        Request.__init__(self, len(notes), limit=len(notes) + FADE_FRAMES, key=key)
        self.notes = np.pad(notes, (0, FADE_FRAMES))
        self.noise = np.random.default_rng(key).normal(size=self.limit)
        self.latest = np.array([0.0, 220.0, 0.0])

    def accept(self, outputs, sign):
        self.frames.append(outputs.copy())
        self.received, self.latest = self.received + len(outputs), self.frames[-1][-1]
        if sign == END or self.received == self.limit:
            self.finished = True
            self.stop()

    def close(self):
        self.stop()


class ToneRunner(ModelRunner):
    """Runs the batches that the batcher schedules. Where a cache would be, a slot has one frame."""

    pages = 4096
    output = np.dtype((np.float64, (3,)))

    def __init__(self):
        self._frames, self._requests = np.zeros((self.pages, 3)), {}

    def allocate(self, request):
        self._frames[request.slot], self._requests[request.slot] = request.latest, request

    def release(self, request):
        del self._requests[request.slot]

    def launch(self, batch):
        for request, tokens in batch.prefills:
            request.prefilled(tokens)
        if not batch.slots:
            return
        inputs = []
        for slot, position in zip(batch.slots, batch.positions, strict=True):
            request = self._requests[slot]
            n = position - request.prompt_length
            inputs.append((request.notes[n], request.noise[n], n >= request.prompt_length))
        (note, noise, is_past_text), slots = np.array(inputs).T, np.array(batch.slots)
        frames = self._frames[slots] = next_frame(self._frames[slots], note, noise)
        # The stop rule: the text is over, and its last note has died away.
        signs = np.where((is_past_text > 0) & (frames[:, 2] < 0.001), END, 0)
        yield Launched(slots, len(slots), lambda: (frames, signs))


class ToneStream(Stream):
    """A frame's level leads into the next one's, so its samples are final once that has come."""

    def __init__(self):
        self._frames, self._position, self._ended = np.zeros((0, 3)), 0, False

    @property
    def ready(self):
        return max(len(self._frames) - 1, 0) * HOP - self._position

    def feed(self, frames):
        self._frames = np.concatenate([self._frames, frames])

    def end(self):
        if not self._ended:
            self.feed(np.zeros((1, 3)))
        self._ended = True

    def drain(self):
        return self.take(self.ready)

    def take(self, count):
        """Each sample depends on its place alone, so chunking cannot change it."""
        frame, offset = np.divmod(np.arange(self._position, self._position + count), HOP)
        (phase, pitch, level), next_level = self._frames[frame].T, self._frames[frame + 1, 2]
        self._position += count
        wave = np.sin(math.tau * (phase + pitch * offset / SAMPLE_RATE))
        return (wave * (level + (next_level - level) * offset / HOP)).astype(np.float32)


class ToneDecoder(Decoder):
    hop, max_chunk = HOP, SAMPLE_RATE
    kernel, exact = "NumPy", True

    def stream(self, kind="window", *, speaker=0):
        return ToneStream()

    def final(self, frames):
        return max(frames - 1, 0) * HOP

    def submit(self, chunks):
        return Finished([stream.take(count) for stream, count in chunks])


class ToneNarrator(Narrator):
    def __init__(self, seed):
        self._random = np.random.default_rng(seed)

    def begin(self, prompt):
        return ToneGeneration(prompt, key=int(self._random.integers(2**31)))


class ToneModel(Model):
    cadence = Cadence.FRAME

    def __init__(self, name, placement):
        self.decoder, self.batcher = ToneDecoder(), Batcher(ToneRunner())
        self.description = Description(
            name=name,
            sample_rate=SAMPLE_RATE,
            hop=HOP,
            voices=[Voice(name, "A hum")],
            options=ModelOptions,
            prompter=TonePrompter,
        )

    def open(self, voice, options, seed):
        return ToneNarrator(seed)

    def step(self, generations, most=None):
        return Progress(*self.batcher.step(generations, most))


FAMILY = Family(
    title="Tone",
    sources="tone",
    find=lambda source, config: source if source == "tone" else None,
    load=ToneModel,
)
