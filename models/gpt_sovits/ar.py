"""The autoregressive model: its inputs, and one token more for each sequence of a batch."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from cachetools import LRUCache
from numpy.typing import NDArray
from torch import Tensor

from ...runtime.checkpoints.weights import Weights
from ...runtime.devices.graphed import Graphed
from ...runtime.devices.graphs import ladder
from ...runtime.devices.placement import Placement
from ...runtime.devices.transfers import upload
from ...runtime.devices.work import Work
from ...runtime.transformer.pages import PAGE
from ...runtime.transformer.post_norm import Affine, PostNormConfig
from ...runtime.transformer.post_norm_loading import load_post_norm
from .bert import Bert
from .options import MOST_TOKENS, SovitsOptions
from .prompt import MOST_CLIP_TOKENS, MOST_PHONES, Phrase, Prompt
from .sampling import choose
from .sines import angles

MOST_SEQUENCES = 256
# A sequence has room for so many draws after its last, which a batch may make before it is told.
SPARE_DRAWS = 8

_LONGEST_PROMPT = 2 * MOST_PHONES + MOST_CLIP_TOKENS
_LONGEST = _LONGEST_PROMPT + MOST_TOKENS + SPARE_DRAWS
# A CPU gains little from a batch of more than eight, and all in it wait for each other.
_CPU_CACHE_TOKENS, _GPU_CACHE_TOKENS = 16 * 1024, 128 * 1024
_TRANSCRIPTS = 64
_MODULES = ["self_attn.in_proj_", "self_attn.out_proj.", "norm1.", "linear1.", "linear2.", "norm2."]


class Start(NamedTuple):
    """All that a sequence's tokens depend on."""

    prompt: Prompt
    # The voice's tokens, which the sequence goes on from.
    clip: NDArray[np.int64]
    options: SovitsOptions
    key: int

    @property
    def phones(self) -> int:
        return sum(
            len(each.phones) for each in (self.prompt.transcript, self.prompt.segment) if each
        )


class Ar:
    """What a sequence needs for its next draw stays on the device, under its slot."""

    def __init__(self, weights: Weights, heads: int, bert: Bert, placement: Placement) -> None:
        classes, width = weights.shape("ar_predict_layer.weight")
        self.end = classes - 1
        config = PostNormConfig(
            layers=weights.depth("h.layers.{}.norm1.weight"),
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

        zeros = partial(torch.zeros, device=stack.device)
        self._inputs = zeros(stack.slots, width, dtype=stack.dtype)
        # Its place in the sequence and among the audio's, the draws so far, and the noise's key.
        self._counters = zeros(stack.slots, 4, dtype=torch.int64)
        self._settings = zeros(stack.slots, 4)
        self._seen = zeros(stack.slots, classes, dtype=torch.bool)
        graphed, number = partial(Graphed, captured=stack.capturable), zeros((), dtype=torch.int32)
        by_token = [self._inputs[0], number, number]
        self._fill = graphed(self._fill_cache, by_token, [], ladder(_LONGEST_PROMPT, PAGE))
        self.draw = graphed(self._draw, [number], [], (1, 2, 4, 8, *ladder(MOST_SEQUENCES, 16)))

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

    def seat(self, start: Start) -> int | None:
        """A slot, or ``None`` while the cache is full."""
        tokens = start.phones + len(start.clip) + start.options.max_frames + SPARE_DRAWS
        return self.stack.seat(tokens, opening=start.phones)

    def read(self, slot: int, start: Start) -> Work[None]:
        """Make a seated sequence ready to draw. Only one may be read at a time."""
        parts = []
        if transcript := start.prompt.transcript:
            if (known := self._transcripts.get(transcript.key)) is None:
                known = self._transcripts[transcript.key] = yield from self._embed(transcript)
            parts.append(known)
        parts.append((yield from self._embed(start.prompt.segment)))
        text = torch.cat(parts) + self._text_places[: start.phones]
        clip = self._tokens[self._placed(start.clip)] + self._audio_places[: len(start.clip)]
        x = torch.cat([text, clip])
        positions = torch.arange(len(x), dtype=torch.int32)
        yield from self._fill(x, torch.full_like(positions, slot), positions)

        # The first draw takes the prompt's last token again, so it is a draw like any other.
        options, seen = start.options, np.zeros(self.end + 1, np.bool_)
        seen[start.clip] = True
        settings = options.temperature, options.top_k, options.top_p, options.repetition_penalty
        self._inputs[slot] = x[-1]
        self._counters[slot] = self._placed(np.array([len(x) - 1, len(clip), 0, start.key]))
        self._settings[slot] = self._placed(np.array(settings, np.float32))
        self._seen[slot] = self._placed(seen)

    def warm_up(self) -> None:
        self._bert.warm_up()
        self._fill.warm_up()
        self.draw.warm_up()

    def _placed(self, values: NDArray[np.generic]) -> Tensor:
        return upload(torch.tensor(values), self.stack.device)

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

    def _draw(self, slots: Tensor) -> Work[Tensor]:
        """Each slot's next token. One that is ``FAILED`` came from logits that are not numbers."""
        rows = slots.long()
        counters = self._counters[rows] * (rows > 0)[:, None]
        position, place, drawn, key = counters.unbind(1)
        hidden = yield from self.stack(self._inputs[rows], slots, position.int())
        seen = self._seen[rows]
        tokens = choose(self._head(hidden), seen, self._settings[rows], drawn, key.contiguous())
        known = tokens.clamp(min=0)
        self._inputs[rows] = self._tokens[known] + self._audio_places[place]
        self._counters[rows] = counters + 1
        self._seen[rows] = seen.scatter_(1, known[:, None], True)
        return tokens
