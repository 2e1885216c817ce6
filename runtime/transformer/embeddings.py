"""A table of embeddings, in which a token is the sum of several rows."""

from collections.abc import Sequence
from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from ..devices.placement import Placement
from ..kernels.choice import has_triton
from .loading import choose_dtype
from .quantization import round_rows

_ROWS_AT_ONCE = 8192


class Embeddings:
    """Beside 8-bit weights it is int8, which is the more exact of the two types for a look-up."""

    def __init__(self, parts: Sequence[Tensor], placement: Placement) -> None:
        """Join ``parts`` on the device, a piece at a time, so that it never holds a second copy."""
        device, self.dtype = placement.device, choose_dtype(placement)
        shape = sum(map(len, parts)), parts[0].shape[1]
        narrow = placement.quantization is not None
        self.table = torch.empty(shape, dtype=torch.int8 if narrow else self.dtype, device=device)
        self._scales = torch.empty(shape[0], 1, device=device) if narrow else None
        stop = 0
        for piece in (piece for part in parts for piece in torch.split(part, _ROWS_AT_ONCE)):
            rows = slice(stop, stop := stop + len(piece))
            if self._scales is None:
                self.table[rows] = piece
            else:
                rounded = round_rows(piece.to(device).float(), torch.int8)
                self.table[rows], self._scales[rows, 0] = rounded

    def __call__(self, ids: Tensor) -> Tensor:
        """Map [tokens, rows of each] to [tokens, hidden]."""
        if has_triton(self.table.device):
            from .triton_embed import embed

            return embed(ids, self.table, self._scales, self.dtype)
        rows = F.embedding(ids, self.table)
        if self._scales is not None:
            rows = rows * F.embedding(ids, self._scales)
        # One after another: the order of torch's own sum depends on how its threads share it.
        return reduce(torch.add, rows.float().unbind(1)).to(self.dtype)
