"""Qwen3-TTS's step: the talker gives a frame's first code, and the predictor the others."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...runtime.devices.transfers import upload_into
from ...runtime.transformer.sampler_constants import FAILED
from ...runtime.transformer.stack_runner import FED_BACK, StackRunner
from .config import Config
from .network import TalkerNetwork
from .predictor_ops import Choice
from .request import LONGEST_BLOCK, NONE, VECTOR, Ints, Sign, TalkerRequest

# A slot's settings: the fields of its ``Sampling``, and then its loud and its least frames.
_SETTINGS = 3, 1, 3, 1, 1


class TalkerRunner(StackRunner[TalkerRequest]):
    """A token's ids are its text id, and then its rows of the network's table of codes."""

    max_block = LONGEST_BLOCK
    # A clone's clip follows the text, so every segment prefills it anew.
    max_tokens, max_prefill = 1536, 1024
    # Products are tiled by 64 tokens or more, so finer sizes would add graphs and save nothing.
    token_sizes = (1, 4, 16, 32, 64, 128, 192, 256, 320, 384, 512, 640, 768, 896, 1024, 1280, 1536)
    sample_sizes = (16, 128, 192, 256, 384, 512)

    def __init__(
        self,
        network: TalkerNetwork,
        config: Config,
        cache_bytes: int | None,
        silent_codes: Sequence[int] = (),
    ) -> None:
        talker = config.talker_config
        books = talker.num_code_groups
        super().__init__([network.stack], 1 + books, (books,), cache_bytes)
        self.network, self.output = network, np.dtype((np.int64, (books,)))
        self._end, self._pad = talker.codec_eos_token_id, config.tts_pad_token_id
        self._requests: dict[int, TalkerRequest] = {}
        *starts, self._blank = network.starts
        self._starts, self._vector_row = np.array(starts), self._blank + 1
        self._device_starts = torch.tensor(starts, dtype=torch.int32, device=self.device)

        by_slot = partial(torch.zeros, self.pages, device=self.device)
        self._settings = by_slot(sum(_SETTINGS))
        self._vectors = by_slot(talker.hidden_size, dtype=network.head.dtype)
        self._newest = by_slot(books, dtype=torch.int32)
        self._said = by_slot(talker.vocab_size, dtype=torch.bool)  # as a first code

        self._classes = classes = torch.arange(talker.vocab_size, device=self.device)
        self._is_end = classes == self._end
        self._is_marker = (classes >= talker.code_predictor_config.vocab_size) & ~self._is_end
        self._is_silent = torch.isin(classes, classes.new_tensor(silent_codes))

    def allocate(self, request: TalkerRequest) -> None:
        super().allocate(request)
        self._requests[request.slot] = request
        self.update(request)
        said = np.zeros(self._said.shape[1], np.bool_)
        said[request.codes[:, 0]] = True
        upload_into(self._said[request.slot], said)
        if request.vector is not None:
            vector = torch.tensor(request.vector, dtype=self._vectors.dtype)
            upload_into(self._vectors[request.slot], vector)

    def update(self, request: TalkerRequest) -> None:
        """Its settings hold from its next step on."""
        settings = *request.sampling, request.loud_frames, request.least_frames
        upload_into(self._settings[request.slot], np.array(settings, np.float32))

    def release(self, request: TalkerRequest) -> None:
        del self._requests[request.slot]

    def prompt(self, request: TalkerRequest, stack: int, tokens: slice) -> Ints:
        ids = request.prompt
        if tokens.stop > len(ids):  # It was preempted, so its frames are prefilled too.
            text = [self._text_for(request, frame) for frame in range(request.received)]
            ids = np.concatenate([ids, np.column_stack([text, request.codes])])
        text_ids, codes = ids[tokens, :1], ids[tokens, 1:]
        rows = np.where(codes == NONE, self._blank, codes + self._starts)
        return np.hstack([text_ids, np.where(codes == VECTOR, self._vector_row, rows)])

    def fed_back(self, slots: NDArray[np.int32], numbers: NDArray[np.int32]) -> Ints:
        ids = np.full((len(slots), 1 + len(self._starts)), FED_BACK)
        requests = map(self._requests.__getitem__, slots.tolist())
        ids[:, 0] = [*map(self._text_for, requests, numbers.tolist())]
        return ids

    def embed(self, ids: Tensor, slots: Tensor) -> Tensor:
        rows = ids[:, 1:].where(ids[:, 1:] != FED_BACK, self._newest[slots])
        codes = self.network.codes(rows).where(
            rows[:, :1] != self._vector_row, self._vectors[slots]
        )
        return self.network.embed_text(ids[:, :1]) + codes

    def sample(self, x: Tensor, slots: Tensor, numbers: Tensor, keys: Tensor, out: Tensor) -> None:
        network, said, numbers = self.network, self._said[slots], numbers[:, None]
        talker, penalty, predictor, loud, least = torch.split(
            self._settings[slots], [*_SETTINGS], 1
        )
        logits = network.stack.ops.linear(x, network.head).float()
        logits = (logits * penalty).where(logits < 0, logits / penalty).where(said, logits)
        banned = self._is_silent & (numbers < loud) | self._is_end & (numbers < least)
        logits = logits.masked_fill(banned | self._is_marker, -torch.inf)
        first = Choice(logits, talker.contiguous(), keys, 0, out[:, 0])
        network.predictor(network.narrow(x), first, predictor.contiguous(), out)
        self._said[slots] = said | (self._classes == out[:, :1])
        self._newest[slots] = out.clamp(min=0) + self._device_starts

    def interpret(self, sampled: NDArray[Any], numbers: NDArray[Any]) -> tuple[Ints, Ints]:
        ended = (sampled[:, 0] == self._end) * Sign.END
        return sampled, np.where((sampled == FAILED).any(1), Sign.FAILED, ended)

    def _text_for(self, request: TalkerRequest, frame: int) -> int:
        return request.text[frame] if frame < len(request.text) else self._pad
