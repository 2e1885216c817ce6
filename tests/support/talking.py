"""Runs Qwen3-TTS's talker on prompts of random ids, with no text side and no codec."""

import numpy as np

from legato.models.qwen3_tts.config import Config
from legato.models.qwen3_tts.network import load_network
from legato.models.qwen3_tts.request import NONE, VECTOR, Sign, TalkerRequest
from legato.models.qwen3_tts.runner import TalkerRunner
from legato.models.qwen3_tts.sampling import Sampling
from legato.runtime.checkpoints.weights import Weights
from legato.runtime.transformer.batcher import Batcher
from legato.runtime.transformer.loading import read_config

GREEDY = Sampling(temperature=0, subtalker_temperature=0)


class Talk(TalkerRequest):
    """Its prompt has text alone, then a speaker vector, then whole frames."""

    def __init__(self, runner, seed, length=12, frames=6, sampling=Sampling(), **fields):  # noqa: B008
        chance, books = np.random.default_rng(seed), runner.output.shape[0]
        prompt = chance.integers(200, size=(length, 1 + books))
        prompt[:2, 1:], prompt[1, 1] = NONE, VECTOR
        vector = chance.normal(size=runner.network.head.shape[1]).astype(np.float32)
        text = chance.integers(200, size=frames // 2).tolist()
        fields = {"prompt": prompt, "text": text, "vector": vector} | fields
        super().__init__(length, frames, seed, sampling=sampling, **fields)
        self.frames, self.sign = np.empty((0, books), np.int64), 0

    @property
    def codes(self):
        return self.frames

    def accept(self, outputs, sign):
        self.frames = np.concatenate([self.frames, outputs[:-1] if sign == Sign.END else outputs])
        self.received, self.sign = len(self.frames), sign
        if sign or self.received == self.limit:
            self.stop()


def load_runner(folder, placement, cache_bytes=None, silent_codes=()):
    config = read_config(folder, Config)
    network = load_network(config, Weights.open(folder), placement)
    return TalkerRunner(network, config, cache_bytes, silent_codes)


def talk(runner, *requests):
    """Step them together until all have ended, and return the first one's frames."""
    batcher = Batcher(runner)
    for _ in range(10_000):
        if not (running := [request for request in requests if request.limit]):
            return requests[0].frames
        batcher.step(running)
    raise AssertionError("the requests made no progress")
