"""Runs the batcher's steps. All listeners are rows of one pass, so the weights are read once."""

from collections.abc import Iterator

import numpy as np

from ...runtime.checkpoints.arrays import Arrays
from ...runtime.devices.work import complete
from ...runtime.networks.layers import Floats
from ...runtime.transformer.host_cache import HostCache, page_bytes
from ...runtime.transformer.pages import pages_for
from ...runtime.transformer.rowwise import Sequences, rotary_turns
from ...runtime.transformer.rowwise_choice import choose_rowwise
from ...runtime.transformer.runner import Batch, Launched, ModelRunner
from .config import PocketConfig
from .generation import PocketGeneration, Sign
from .network import text_table, write_pass
from .presets import Preset
from .prompter import MOST_FRAMES, MOST_TOKENS

# Only the pages that are reached take memory.
_CACHE_BYTES = 768 << 20
# The multiplications in a step. At the usual size, they take in a whole piece of text.
_STEP_WORK = 5e9


class PocketRunner(ModelRunner[PocketGeneration]):
    def __init__(
        self, weights: Arrays, config: PocketConfig, longest_voice: int, *, octets: bool
    ) -> None:
        """``weights`` are the generator's, named without ``flow_lm.``."""
        sizes, latent = config.flow_lm.transformer, config.mimi.quantizer.dimension
        self.output = np.dtype((np.float32, (latent,)))
        rows = min(max(int(_STEP_WORK / weights.count()), 16), self.max_prefill)
        self.max_tokens = self.max_prefill = rows
        own = MOST_TOKENS + MOST_FRAMES
        each = pages_for(longest_voice) + pages_for(own)
        shape = sizes.num_layers, sizes.kv_heads, sizes.head_width
        self.pages = min(max(_CACHE_BYTES // page_bytes(*shape), 4 * each), 4096)
        self._cache = HostCache(self.pages, *shape)
        self._table = np.zeros((self.pages, each), np.int32)
        self._requests: dict[int, PocketGeneration] = {}
        turns = rotary_turns(longest_voice + own, sizes.head_width, sizes.max_period)
        self._network = choose_rowwise(self._cache, turns)
        write_pass(self._network, weights, config, octets=octets)
        self._widths = sizes.d_model, latent + config.mimi.voice_width
        self._threshold = config.default_eos_threshold
        self._text = text_table(weights, config)
        self._first_latent = weights.floats("bos_emb", latent)
        self._marker: Floats = np.empty((0, sizes.d_model), np.float32)
        if config.flow_lm.insert_bos_before_voice:
            self._marker = weights.floats("bos_before_voice", 1, 1, sizes.d_model)[0]

    def allocate(self, request: PocketGeneration) -> None:
        self._requests[request.slot] = request
        self.grow(request)
        if isinstance(source := request.voice.source, Preset) and not request.position:
            source.write(self._cache, request.pages)
            request.position = source.length

    def grow(self, request: PocketGeneration) -> None:
        self._table[request.slot, : len(request.pages)] = request.pages

    def release(self, request: PocketGeneration) -> None:
        del self._requests[request.slot]

    def launch(self, batch: Batch[PocketGeneration]) -> Iterator[Launched]:
        """The rows that give a latent come first, since the pass goes on with only those."""
        sampling = [self._requests[slot] for slot in batch.slots]
        last = [(r, at, at + 1) for r, at in zip(sampling, batch.positions, strict=True)]
        earlier = []
        for request, tokens in batch.prefills:
            first = request.position
            request.prefilled(tokens)
            earlier.append((request, first, request.position - request.decoding))
            if request.decoding:
                request.sampled += 1
                sampling.append(request)
                last.append((request, request.position - 1, request.position))
        spans = last + earlier
        places = np.array(
            [
                (r.slot, at, at + 1, r.shared)
                for r, first, stop in spans
                for at in range(first, stop)
            ],
            np.int32,
        )
        embedded, latents = (np.zeros((len(places), width), np.float32) for width in self._widths)
        row = 0
        for request, first, stop in spans:
            rows = slice(row, row := row + stop - first)
            self._fill(request, first, embedded[rows], latents[rows])
        noise = np.array([r.noise[r.received] for r in sampling]).reshape(-1, *self.output.shape)
        inputs, sequences = [embedded, latents, noise], Sequences(self._table, places)
        made, logits = complete(self._network.run(inputs, sequences, kept=len(last)))
        signs = np.where(np.isfinite(made).all(axis=1), logits[:, 0] > self._threshold, Sign.FAILED)
        yield Launched(places[: len(last), 0], len(last), lambda: (made, signs))

    def _fill(
        self, request: PocketGeneration, first: int, embedded: Floats, latents: Floats
    ) -> None:
        """The inputs of so many rows, from that position on."""

        def put(rows: Floats, start: int, part: Floats) -> None:
            """``part`` begins at position ``start``."""
            due = part[max(first - start, 0) : max(first + len(rows) - start, 0)]
            rows[max(start - first, 0) :][: len(due)] = due

        made, clip = latents[:, : len(self._first_latent)], request.voice.source
        put(made, request.prompt_length, request.latents)
        if first >= request.prompt_length:
            return
        put(made, request.prompt_length - 1, self._first_latent[None])
        put(embedded, request.shared, self._text[list(request.prompt.tokens)])
        if not isinstance(clip, Preset):
            put(embedded, 0, self._marker)
            put(latents[:, made.shape[1] :], len(self._marker), clip)
