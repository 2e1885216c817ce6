"""The makers' YAML config. Keys that only training reads are ignored."""

import math
from pathlib import Path
from typing import Annotated, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, model_validator

from ...errors import ModelError


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, protected_namespaces=(), allow_inf_nan=False)


class Flow(_Section):
    """The sampling head."""

    dim: PositiveInt
    depth: PositiveInt
    type: Literal["lsd", "flow_matching", "drifting", "pointwise"] = "lsd"


class Transformer(_Section):
    d_model: PositiveInt
    num_heads: PositiveInt
    num_layers: PositiveInt
    hidden_scale: PositiveInt
    max_period: PositiveInt
    attn_dim: PositiveInt | None = None
    num_kv_heads: PositiveInt | None = None
    dim_feedforward: PositiveInt | None = None

    @property
    def head_width(self) -> int:
        return (self.attn_dim or self.d_model) // self.num_heads

    @property
    def kv_heads(self) -> int:
        return self.num_kv_heads or self.num_heads

    @property
    def inner(self) -> int:
        return self.dim_feedforward or self.d_model * self.hidden_scale

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        if (self.attn_dim or self.d_model) % (2 * self.num_heads) or self.num_heads % self.kv_heads:
            raise ValueError("heads must have an even width, and share key-value heads evenly")
        return self


class LookupTable(_Section):
    n_bins: PositiveInt
    tokenizer: str
    tokenizer_path: str
    rank: PositiveInt | None = None


class FlowLm(_Section):
    flow: Flow
    transformer: Transformer
    lookup_table: LookupTable
    z_dim: PositiveInt | None = None
    insert_bos_before_voice: bool = False
    weights_path: str | None = None


class Seanet(_Section):
    dimension: PositiveInt
    channels: Literal[1]
    n_filters: PositiveInt
    n_residual_layers: int = Field(ge=0)
    ratios: tuple[PositiveInt, ...]
    kernel_size: PositiveInt
    residual_kernel_size: PositiveInt
    last_kernel_size: PositiveInt
    dilation_base: PositiveInt
    pad_mode: Literal["constant"]
    compress: PositiveInt


class MimiTransformer(_Section):
    d_model: PositiveInt
    input_dimension: PositiveInt
    output_dimensions: tuple[PositiveInt]
    num_heads: PositiveInt
    num_layers: int = Field(ge=0)
    layer_scale: float
    context: PositiveInt
    dim_feedforward: PositiveInt
    max_period: float = Field(default=10_000.0, gt=0)


class Quantizer(_Section):
    dimension: PositiveInt
    output_dimension: PositiveInt


class Mimi(_Section):
    """The codec. Its decoder has the encoder's sizes, unless it has sections of its own."""

    sample_rate: PositiveInt
    frame_rate: float = Field(gt=0)
    seanet: Seanet
    transformer: MimiTransformer
    quantizer: Quantizer
    inner_dim: PositiveInt | None = None
    decoder_seanet: Seanet | None = None
    decoder_transformer: MimiTransformer | None = None
    weights_path: str | None = None

    @property
    def hop(self) -> int:
        return round(self.sample_rate / self.frame_rate)

    @property
    def stride(self) -> int:
        """The steps of its transformers in one frame."""
        return self.hop // math.prod(self.seanet.ratios)

    @property
    def voice_width(self) -> int:
        """That of a clip's latents."""
        return self.inner_dim or self.seanet.dimension

    @model_validator(mode="after")
    def _rates_fit(self) -> Self:
        for seanet in (self.seanet, self.decoder_seanet or self.seanet):
            if self.stride * math.prod(seanet.ratios) * self.frame_rate != self.sample_rate:
                raise ValueError("a frame's samples must be a multiple of the ratios' product")
        return self


class Spelling(_Section):
    """How text is prepared. These keys are at the top of the file."""

    replace_characters: dict[Annotated[str, Field(min_length=1, max_length=1)], str] = {}
    remove_semicolons: bool = False
    capitalize_first_letter: bool = True
    append_terminal_punctuation: bool = True
    pad_with_spaces_for_short_inputs: bool = False


class PocketConfig(Spelling):
    flow_lm: FlowLm
    mimi: Mimi
    weights_path: str | None = None
    weights_path_without_voice_cloning: str | None = None
    model_recommended_frames_after_eos: int | None = Field(default=None, ge=0)
    default_temperature: float = Field(default=0.3, ge=0)
    default_eos_threshold: float = -4.0


def read_config(path: Path) -> PocketConfig:
    try:
        return PocketConfig.model_validate(yaml.safe_load(path.read_bytes()))
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error
    except yaml.YAMLError as error:
        raise ModelError(f"{path} is not YAML: {' '.join(str(error).split())}") from error
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"])) or "the file"
        raise ModelError(f"{path} is not a Pocket TTS config ({field}: {first['msg']})") from error
