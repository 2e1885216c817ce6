"""The batcher, on a model whose every token depends on all that its pages hold."""

import random

import numpy as np
import pytest

from legato.runtime.transformer import cache_manager
from legato.runtime.transformer.batcher import Batcher
from legato.runtime.transformer.pages import PAGE, gap_after
from legato.runtime.transformer.request import Request
from legato.runtime.transformer.runner import Launched, ModelRunner


def following(tokens):
    return hash(tuple(tokens)) % 1000


class Counting(Request):
    def __init__(self, voice, text, limit):
        super().__init__(len(voice + text), limit, 0, shared=len(voice), prefix=bytes(voice))
        self.tokens, self.expected = voice + text, voice + text
        for _ in range(limit):
            self.expected.append(following(self.expected))

    def accept(self, outputs, sign):
        self.tokens += outputs.ravel().tolist()[: self.limit - self.received]
        self.received = len(self.tokens) - self.prompt_length
        if self.received == self.limit:
            self.stop()


class Hashing(ModelRunner):
    max_tokens, max_prefill = 40, 30

    def __init__(self, pages, decode_steps, mixed, overlap):
        self.pages, self.decode_steps = pages, decode_steps
        self.mixed, self.overlap = mixed, overlap
        self.output = np.dtype((np.int64, (decode_steps,)))
        self.cache, self.requests, self.allocations = np.zeros(pages * PAGE, int), {}, 0

    def allocate(self, request):
        self.requests[request.slot] = request
        self.allocations += 1

    def rows(self, request, stop):
        places = np.arange(stop)
        places[request.shared :] += gap_after(request.shared)
        return np.array(request.pages)[places // PAGE] * PAGE + places % PAGE

    def launch(self, batch):
        assert self.mixed or not (batch.prefills and batch.slots)
        prefilled = sum(count for _, count in batch.prefills)
        assert prefilled <= self.max_prefill and prefilled + len(batch.slots) <= self.max_tokens
        for request, count in batch.prefills:
            first, stop = request.position, request.position + count
            self.cache[self.rows(request, stop)[first:]] = request.tokens[first:stop]
            request.prefilled(count)
        outputs = np.zeros(len(batch.slots), self.output)
        for output, slot, position in zip(outputs, batch.slots, batch.positions, strict=True):
            for step in range(self.decode_steps):
                rows = self.rows(self.requests[slot], position + step + 1)
                self.cache[rows[-1]] = output[step] = following(self.cache[rows[:-1]].tolist())
        yield Launched(np.array(batch.slots, int), 0, lambda: (outputs, 0 * outputs[:, 0]))


@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize(("decode_steps", "mixed"), [(1, True), (8, True), (1, False)])
def test_tokens_are_the_same_through_sharing_pauses_cancels_and_preemption(
    decode_steps, mixed, overlap, monkeypatch
):
    monkeypatch.setattr(cache_manager, "IDLE_STEPS", 3)
    chance, runner = random.Random(0), Hashing(10, decode_steps, mixed, overlap)
    batcher, voices = Batcher(runner), [[], [1] * 70, [2] * 64]
    requests = [Counting(voices[n % 3], [n] * (1 + 9 * n), 20 * n + 1) for n in range(8)]
    strangers = 0
    for _ in range(10_000):
        if not (running := [request for request in requests if request.limit]):
            break
        stranger = Counting(voices[1], [9], 1)
        for request in running:
            request.lead = chance.choice([0, 1, 9])
        given = chance.sample([*running, stranger], chance.randint(1, len(running) + 1))
        most = chance.choice([None, 1, 3])
        assert len(batcher.step(given, most).ran) <= (most or len(given))
        strangers += bool(stranger.slot)
        stranger.stop()
    assert [request.tokens for request in requests] == [request.expected for request in requests]
    assert runner.allocations > len(requests) + strangers, "some must have been preempted"
    assert batcher.cache.pages.lent == 0
