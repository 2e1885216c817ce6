"""The autoregressive model: its prefill, and one token more for each sequence of a batch."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from cachetools import LRUCache
from numpy.typing import NDArray
from torch import Tensor

from ...runtime.checkpoints.weights import Weights
from ...runtime.devices.graphed import Graphed
from ...runtime.devices.graphs import ladder
from ...runtime.devices.placement import Placement
from ...runtime.devices.transfers import Download, upload, upload_into
from ...runtime.devices.work import Work, complete
from ...runtime.transformer.cache import cache_bytes
from ...runtime.transformer.pages import PAGE
from ...runtime.transformer.post_norm import Affine, PostNormConfig
from ...runtime.transformer.post_norm_loading import load_post_norm
from ...runtime.transformer.runner import Batch, Launched, ModelRunner
from .bert import Bert
from .options import MOST_TOKENS
from .prompt import MOST_CLIP_TOKENS, MOST_PHONES, Phrase
from .request import END, TokenRequest
from .sampling import sample
from .sines import angles

# A GPU's step decodes so many tokens for so many sequences, and waits for the device once. It
# prefills only a few prompts, so that the sequences under way keep their pace.
_DECODE_STEPS, _MOST_SEQUENCES, _MOST_PREFILLS = 8, 256, 4
# A CPU gains little from a larger batch, and all in it wait for each other.
_MOST_CPU_SEQUENCES = 8

_LONGEST_PROMPT = 2 * MOST_PHONES + MOST_CLIP_TOKENS
_LONGEST = _LONGEST_PROMPT + MOST_TOKENS + _DECODE_STEPS
_CPU_CACHE_TOKENS, _GPU_CACHE_TOKENS = 16 * 1024, 128 * 1024
_TRANSCRIPTS = 64
_LAYER_NORM = "h.layers.{}.norm1.weight"
_MODULES = ["self_attn.in_proj_", "self_attn.out_proj.", "norm1.", "linear1.", "linear2.", "norm2."]


def cache_range(weights: Weights, dtype: torch.dtype, placement: Placement) -> tuple[int, int]:
    """The bytes of the smallest cache and of the largest."""
    width, layers = weights.shape("ar_predict_layer.weight")[1], weights.depth(_LAYER_NORM)
    bytes_each = layers * 2 * width * (dtype.itemsize if placement.is_gpu else 4)
    most = _GPU_CACHE_TOKENS if placement.is_gpu else _CPU_CACHE_TOKENS
    return cache_bytes(bytes_each, _LONGEST), cache_bytes(bytes_each, most)


class ArRunner(ModelRunner[TokenRequest]):
    """What a sequence needs for its next token stays on the device, under its slot."""

    def __init__(
        self, weights: Weights, heads: int, bert: Bert, placement: Placement, *, batched: bool
    ) -> None:
        """Unless ``batched``, a step is brief: one decode, or a slice of one prefill."""
        self.mixed = batched
        self.decode_steps, self.max_tokens, self.max_prefill = (
            (_DECODE_STEPS, _MOST_SEQUENCES, _MOST_PREFILLS)
            if batched
            else (1, _MOST_CPU_SEQUENCES, 1)
        )
        self.output = np.dtype((np.int64, (self.decode_steps,)))
        classes, width = weights.shape("ar_predict_layer.weight")
        self._end = classes - 1
        config = PostNormConfig(
            layers=weights.depth(_LAYER_NORM),
            width=width,
            heads=heads,
            activation="relu",
            epsilon=1e-5,
            longest=_LONGEST,
            cache_tokens=_CPU_CACHE_TOKENS if placement.device.type == "cpu" else _GPU_CACHE_TOKENS,
        )
        names = [[module] for module in _MODULES]
        self.stack = stack = load_post_norm(weights.under("h.layers."), names, config, placement)
        self._bert = bert
        self._load_edges(weights, classes, width)
        self._transcripts: LRUCache[bytes, Tensor] = LRUCache(_TRANSCRIPTS)

        self.pages = slots = stack.pages
        # The one prefill that has been begun and has not ended.
        self._prefilling: tuple[TokenRequest, Work[None]] | None = None
        self._last_positions = [0] * slots
        zeros = partial(torch.zeros, device=stack.device)
        self._inputs = zeros(slots, width, dtype=stack.dtype)
        # Its place in the sequence and among the audio's, its tokens so far, and the noise's key.
        self._counters = zeros(slots, 4, dtype=torch.int64)
        self._settings = zeros(slots, 4)
        self._seen = zeros(slots, classes, dtype=torch.bool)
        graphed, number = partial(Graphed, captured=stack.capturable), zeros((), dtype=torch.int32)
        by_token = [self._inputs[0], number, number]
        self._fill = graphed(self._fill_cache, by_token, [], ladder(_LONGEST_PROMPT, PAGE))
        self._decode = graphed(self._step, [number], [], (1, 2, 4, 8, *ladder(_MOST_SEQUENCES, 16)))

    def _load_edges(self, weights: Weights, classes: int, width: int) -> None:
        phones, tokens = (
            f"ar_{kind}_embedding.word_embeddings.weight" for kind in ("text", "audio")
        )
        shapes = {
            phones: (weights.shape(phones)[0], width),
            tokens: (classes, width),
            "bert_proj.weight": (width, self._bert.width),
            "bert_proj.bias": (width,),
            "ar_text_position.alpha": (1,),
            "ar_audio_position.alpha": (1,),
        }
        edges, stack = weights.load(shapes), self.stack
        turned = angles(torch.arange(_LONGEST + 1), width // 2, width // 2)
        waves = torch.stack([turned.sin(), turned.cos()], dim=2).flatten(1)
        self._phones, self._tokens, self._text_places, self._audio_places = (
            table.to(stack.device, stack.dtype)
            for table in (
                edges[phones] + edges["bert_proj.bias"],
                edges[tokens],
                edges["ar_text_position.alpha"] * waves[: 2 * MOST_PHONES],
                edges["ar_audio_position.alpha"] * waves,
            )
        )
        self._from_bert = stack.projection(Affine(edges["bert_proj.weight"], torch.zeros(width)))
        self._head = stack.projection(
            Affine(weights["ar_predict_layer.weight"], torch.zeros(classes))
        )

    def prefill_cost(self, request: TokenRequest) -> int:
        """Phones all see each other, so a prompt is not cut into chunks. Prompts are counted."""
        return 1

    def allocate(self, request: TokenRequest) -> None:
        self._last_positions[request.slot] = request.prompt_length + request.limit

    def grow(self, request: TokenRequest) -> None:
        self.stack.assign(request.slot, request.pages)

    def release(self, request: TokenRequest) -> None:
        if self._prefilling and self._prefilling[0] is request:
            self._prefilling[1].close()
            self._prefilling = None
        self.stack.discard(request.pages)

    def launch(self, batch: Batch[TokenRequest]) -> Iterator[Launched]:
        if batch.slots:
            slots = np.array(batch.slots, np.int32)
            places = zip(batch.slots, batch.positions, strict=True)
            steps = min(self.decode_steps, max(self._last_positions[s] - at for s, at in places))
            placed = upload(slots, self.stack.device)
            tokens = [complete(self._decode(placed)) for _ in range(steps)]
            tokens += tokens[-1:] * (self.decode_steps - steps)  # These lie past every limit.
            yield Launched(slots, 0, partial(self._result, Download(torch.stack(tokens, 1))))
        # After the decodes, so that nobody waits for them: they fill the pause between two steps.
        for request, _ in batch.prefills:
            self._prefilling = self._prefilling or (request, self._prefill(request))
            while self._resume_prefill() and self.mixed:
                pass

    def warm_up(self) -> None:
        self._bert.warm_up()
        self._fill.warm_up()
        self._decode.warm_up()
        # This product is in no graph, so each of its tilings would be compiled for some caller.
        for characters in range(1, MOST_PHONES, 16) if self.stack.capturable else ():
            self._from_bert(self._inputs.new_zeros(characters, self._bert.width))

    def _result(self, download: Download) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        tokens = download.numpy()
        return np.where(tokens == self._end, END, tokens), np.zeros(len(tokens), np.int64)

    def _resume_prefill(self) -> bool:
        """Go on to its next pause, and say whether it has more to do."""
        assert self._prefilling
        request, work = self._prefilling
        try:
            next(work)
        except StopIteration:
            self._prefilling = None
            request.prefilled(request.length)
        except Exception as error:
            request.error = error
            request.stop()
        return self._prefilling is not None

    def _prefill(self, request: TokenRequest) -> Work[None]:
        parts, slot = [], request.slot
        self.stack.assign(slot, request.pages, opening=request.phones)
        if transcript := request.prompt.transcript:
            if (known := self._transcripts.get(transcript.key)) is None:
                known = self._transcripts[transcript.key] = yield from self._embed(transcript)
            parts.append(known)
        parts.append((yield from self._embed(request.prompt.segment)))
        text = torch.cat(parts) + self._text_places[: request.phones]
        audio = np.concatenate([request.clip, np.array(request.tokens, np.int64)])
        x = torch.cat([text, self._tokens[self._placed(audio)] + self._audio_places[: len(audio)]])
        positions = torch.arange(len(x), dtype=torch.int32)
        slots = torch.full_like(positions, slot)
        for first in range(0, len(x), _LONGEST_PROMPT):  # One that was preempted may be longer.
            chunk = slice(first, first + _LONGEST_PROMPT)
            yield from self._fill(x[chunk], slots[chunk], positions[chunk])

        # The first decode takes the last of these tokens again, so it is a decode like any other.
        options, count, seen = request.options, request.received, np.zeros(self._end + 1, np.bool_)
        seen[audio] = True
        settings = options.temperature, options.top_k, options.top_p, options.repetition_penalty
        counters = len(x) - 1, len(audio), count, request.key + count
        self._inputs[slot] = x[-1]
        upload_into(self._counters[slot], np.array(counters, np.int64))
        upload_into(self._settings[slot], np.array(settings, np.float32))
        upload_into(self._seen[slot], seen)

    def _placed(self, values: NDArray[np.int64]) -> Tensor:
        return upload(values, self.stack.device)

    def _embed(self, phrase: Phrase) -> Work[Tensor]:
        x = self._phones[self._placed(phrase.phones)]
        if runs := phrase.mandarin:
            features = self._from_bert((yield from self._bert([run.tokens for run in runs])))
            phones = np.concatenate([r.first_phone + np.arange(r.repeats.sum()) for r in runs])
            characters = np.arange(len(features)).repeat(np.concatenate([r.repeats for r in runs]))
            x[self._placed(phones)] += features[self._placed(characters)]
        return x

    def _fill_cache(self, x: Tensor, slots: Tensor, positions: Tensor) -> Work[Tensor]:
        return self.stack(x, slots, positions, keys_only=True)

    def _step(self, slots: Tensor) -> Work[Tensor]:
        """Each slot's next token. One that is ``FAILED`` came from logits that are not numbers."""
        rows = slots.long()
        counters = self._counters[rows] * (rows > 0)[:, None]
        position, place, count, key = counters.unbind(1)
        hidden = yield from self.stack(self._inputs[rows], slots, position.int())
        seen = self._seen[rows]
        tokens = sample(self._head(hidden), seen, self._settings[rows], count, key.contiguous())
        known = tokens.clamp(min=0)
        self._inputs[rows] = self._tokens[known] + self._audio_places[place]
        self._counters[rows] = counters + 1
        self._seen[rows] = seen.scatter_(1, known[:, None], True)
        return tokens
