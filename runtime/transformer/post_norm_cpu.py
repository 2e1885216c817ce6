"""The post-norm stack on the fused CPU kernel. Weights stay in float16, as they are published."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor

from ..devices.placement import Placement
from ..devices.work import Work, complete
from ..networks.layers import Floats
from .host_cache import HostCache
from .post_norm import Affine, PostNormConfig, PostNormLayer, PostNormStack
from .rowwise import After, Sequences, Value
from .rowwise_cpu import CpuRowwise


class CpuPostNormStack(PostNormStack):
    """A token's result has the same bits in any batch, on any number of threads."""

    def __init__(
        self, config: PostNormConfig, layers: Iterable[PostNormLayer], placement: Placement
    ) -> None:
        pages = config.pages(torch.float32, placement.cache_bytes)
        super().__init__(config, pages, torch.device("cpu"), torch.float32)
        self._cache = HostCache(pages, config.layers, config.heads, config.width // config.heads)
        self._network = network = CpuRowwise(self._cache)
        octets = placement.quantization is not None

        def product(
            x: Value, of: Affine, after: After = "nothing", add: Value | None = None
        ) -> Value:
            matrix = network.matrix(of.weight.half().numpy(), octets=octets)
            return network.product(x, matrix, _floats(of.bias), after, add)

        def norm(x: Value, of: Affine) -> Value:
            return network.norm(x, _floats(of.weight), _floats(of.bias), config.epsilon)

        x = network.input(config.width)
        for number, layer in enumerate(layers):
            network.store(qkv := product(x, layer.qkv), number)
            if number == config.layers - 1:
                network.narrow()
            x = norm(product(network.attend(qkv, number), layer.out, add=x), layer.attention_norm)
            inner = product(x, layer.up, config.activation)
            x = norm(product(inner, layer.down, add=x), layer.mlp_norm)
        network.finish(x)

    def __call__(
        self, x: Tensor, slots: Tensor, positions: Tensor, *, keys_only: bool = False
    ) -> Work[Tensor]:
        places = np.zeros((len(x), 4), np.int32)
        places[:, 0], places[:, 1] = slots.numpy(), positions.numpy()
        places[:, 2] = np.maximum(places[:, 1] + 1, self._openings.numpy()[places[:, 0]])
        sequences = Sequences(self._table.numpy(), places)
        (y,) = yield from self._network.run([x.numpy()], sequences, 0 if keys_only else None)
        return torch.tensor(y)

    def projection(self, matrix: Affine) -> Callable[[Tensor], Tensor]:
        network, weight = CpuRowwise(), matrix.weight.half().numpy()
        x = network.input(weight.shape[1])
        network.finish(network.product(x, network.matrix(weight), _floats(matrix.bias)))
        return lambda x: torch.tensor(complete(network.run([x.numpy()]))[0])

    def discard(self, pages: Iterable[int]) -> None:
        self._cache.discard(pages)


def _floats(tensor: Tensor) -> Floats:
    return tensor.float().numpy(force=True)
