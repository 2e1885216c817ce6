"""The code predictor, which completes a frame one codebook after another.

It starts afresh in each frame, so its keys and values need no pages and outlast no step.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from ...runtime.kernels.choice import has_triton
from ...runtime.transformer.stack import MAX_POSITIONS, Stack
from .predictor_ops import Choice, PredictorOps


class Predictor:
    """``tables`` embed each code but a frame's last, and ``heads`` give each but its first."""

    def __init__(self, stack: Stack, tables: Sequence[Tensor], heads: Sequence[Tensor]) -> None:
        self.stack, self._tables, self._heads = stack, [*tables, None], heads
        self._ops = PredictorOps(stack)
        if has_triton(stack.final_gain.device):
            from .triton_predictor import TritonPredictorOps

            self._ops = TritonPredictorOps(stack)

    def __call__(self, state: Tensor, first: Choice, settings: Tensor, frames: Tensor) -> None:
        """Fill ``frames`` from the talker's ``state``, and from its choice of their first codes."""
        stack, config, rows = self.stack, self.stack.config, len(state)
        shape = config.layers, rows, 2 * config.kv_heads, frames.shape[1], config.head_dim
        attend = partial(self._ops.attend, state.new_empty(shape))
        fed = self._ops.choose(first, self._tables[0])
        assert fed is not None
        # The state and the first code share a pass, which reads the weights once for both.
        x = torch.cat([state, fed[0]])
        fed, position = (x, stack.ops.norm(x, stack.layers[0].attention_gain)), 0
        for book, head in enumerate(self._heads, start=1):
            assert fed is not None
            logits = stack.ops.linear(stack.run(*fed, partial(attend, position))[-rows:], head)
            choice = Choice(logits, settings, first.keys, book * MAX_POSITIONS, frames[:, book])
            fed, position = self._ops.choose(choice, self._tables[book]), book + 1
