"""The codec's sizes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...errors import ModelError
from ...runtime.checkpoints.files import read_json
from ...runtime.checkpoints.weights import Weights


@dataclass(frozen=True)
class CodecConfig:
    """The defaults are the published codec's."""

    sample_rate: int = 24_000
    strides: tuple[int, ...] = (8, 5, 4, 2, 3)
    codebooks: int = 8
    codebook_size: int = 1024
    codebook_dim: int = 64
    quantizer_width: int = 1024
    latent_width: int = 256
    decoder_width: int = 1024
    # All of config.json, for the encoder. Empty where a checkpoint has no codec config.
    published: Mapping[str, Any] = field(default_factory=dict)

    @property
    def hop(self) -> int:
        return math.prod(self.strides)

    @classmethod
    def read(cls, path: Path) -> "CodecConfig":
        published = read_json(path)
        try:
            acoustic = published["acoustic_model_config"]
            strides = tuple(acoustic["upsampling_ratios"])
            # The acoustic config's own codebook fields and sampling rate are unused decoys.
            frame_rate = math.ceil(published["sample_rate"] / math.prod(strides))
            bits = math.ceil(math.log2(published["codebook_size"]))
            return cls(
                sample_rate=published["sample_rate"],
                strides=strides,
                codebooks=int(1000 * published["target_bandwidths"][-1] // (frame_rate * bits)),
                codebook_size=published["codebook_size"],
                codebook_dim=published["codebook_dim"],
                quantizer_width=acoustic["hidden_size"]
                + published["semantic_model_config"]["hidden_size"],
                latent_width=acoustic["hidden_size"],
                decoder_width=acoustic["decoder_hidden_size"],
                published=published,
            )
        except (LookupError, TypeError, ValueError) as error:
            raise ModelError(
                f"{path} is not the config of a Higgs audio tokenizer ({error!r})"
            ) from error

    @classmethod
    def infer(cls, weights: Weights, codebooks: int = 8) -> "CodecConfig":
        """Read the widths off the tensors: Higgs v3 carries the codec without its config."""
        codebook_size, codebook_dim = weights.shape("quantizer.quantizers.0.codebook.embed")
        latent_width, quantizer_width = weights.shape("fc2.weight")
        return cls(
            codebooks=codebooks,
            codebook_size=codebook_size,
            codebook_dim=codebook_dim,
            quantizer_width=quantizer_width,
            latent_width=latent_width,
            decoder_width=weights.shape("acoustic_decoder.conv1.weight")[0],
        )
