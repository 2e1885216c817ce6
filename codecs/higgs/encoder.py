"""The Higgs codec's encoder: a reference clip to the codes that a model is prompted with."""

from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor

from ...errors import BadInputError
from ...runtime.checkpoints.weights import Entry, Weights, fingerprint
from ...runtime.networks import hubert
from ...runtime.networks.named import Layers
from ...runtime.networks.sinc import sinc_resample
from .config import CodecConfig
from .encoder_config import POSITIONS, EncoderConfig, encoder_shapes, position_names
from .encoder_layers import acoustic, acoustic_frames, quantize, semantic


class HiggsEncoder:
    """Holds only weights, in float32, so any thread may encode."""

    def __init__(
        self, weights: Weights, config: CodecConfig, device: torch.device | str = "cpu"
    ) -> None:
        self._config = config
        self._sizes = EncoderConfig.of(weights, config)
        tensors = weights.load(encoder_shapes(weights, config, self._sizes), device)
        # Tells these weights from others, since codes are of use only to the codec that made them.
        self.fingerprint = fingerprint(tensors.values())
        norm, direction = map(tensors.pop, position_names(weights))
        length = torch.linalg.vector_norm(direction, dim=(0, 1), keepdim=True)
        tensors[f"{POSITIONS}weight"] = direction * (norm / length)
        placed = Weights({name: Entry.of(each) for name, each in tensors.items()}, weights.source)
        self._layers = Layers(placed, torch.device(device))

    @torch.no_grad()
    def encode(self, samples: Tensor) -> Tensor:
        """Map mono samples at the codec's rate to int64 [frames, codebooks] on the CPU."""
        quantizers = self._layers.under("quantizer.quantizers")
        return quantize(quantizers, self.features(samples), self._config.codebooks).cpu()

    @torch.no_grad()
    def features(self, samples: Tensor) -> Tensor:
        """What the codes stand for: [frames, width]."""
        config, layers = self._config, self._layers
        if len(samples) < config.hop:
            raise BadInputError("the clip holds too little sound to encode; use a longer one")
        samples = samples.to(layers.device, torch.float32)
        meaning = self._meaning(samples)
        if acoustic_frames(len(samples), config.strides) != len(meaning):
            samples = F.pad(samples, (config.hop // 2, config.hop // 2))
        sound = acoustic(layers.under("acoustic_encoder"), samples, config.strides)
        return layers.linear("fc", torch.cat([sound, meaning], dim=1))

    def _meaning(self, samples: Tensor) -> Tensor:
        rate, margin = self._config.sample_rate, hubert.HOP // 2
        speech = F.pad(sinc_resample(samples, rate, hubert.SAMPLE_RATE), (margin, margin))
        states = hubert.hidden_states(self._layers.under("semantic_model"), speech, self._sizes)
        steps = reduce(torch.add, states) / (self._sizes.layers + 1)
        steps_a_frame = self._config.hop * hubert.SAMPLE_RATE // (rate * hubert.HOP)
        return semantic(self._layers.under("encoder_semantic"), steps[::steps_a_frame])
