"""The shape of a Llama or Qwen3 stack, read from a transformers configuration."""

import math
from collections.abc import Mapping
from typing import Any, Literal, Self

import torch
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, PositiveInt, model_validator
from torch import Tensor


class Rope(BaseModel):
    """Rotary position settings. The scaling fields apply to ``llama3`` alone."""

    model_config = ConfigDict(frozen=True)

    rope_theta: float = Field(gt=0)
    rope_type: Literal["default", "llama3"] = Field(
        "default", validation_alias=AliasChoices("rope_type", "type")
    )
    factor: float = 1.0
    low_freq_factor: float = 1.0
    high_freq_factor: float = 4.0
    original_max_position_embeddings: int = 8192

    def table(self, positions: int, head_dim: int) -> Tensor:
        """Return float32 [positions, head_dim]: cosines in the first half, sines in the second."""
        rates = 1.0 / self.rope_theta ** (torch.arange(0, head_dim, 2).float() / head_dim)
        if self.rope_type == "llama3":
            turns = self.original_max_position_embeddings * rates / (2 * math.pi)
            band = self.high_freq_factor - self.low_freq_factor
            rates = torch.lerp(
                rates / self.factor, rates, ((turns - self.low_freq_factor) / band).clamp(0, 1)
            )
        angles = torch.outer(torch.arange(positions).float(), rates)
        return torch.cat([angles.cos(), angles.sin()], dim=1)


class StackConfig(BaseModel):
    """Settings that this code does not implement are refused, never ignored."""

    model_config = ConfigDict(frozen=True)

    vocab_size: PositiveInt
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    layers: PositiveInt = Field(alias="num_hidden_layers")
    heads: PositiveInt = Field(alias="num_attention_heads")
    kv_heads: PositiveInt = Field(alias="num_key_value_heads")
    head_dim: PositiveInt = Field(multiple_of=2)
    eps: float = Field(alias="rms_norm_eps")
    rope: Rope = Field(alias="rope_parameters")
    hidden_act: Literal["silu"] = "silu"
    attention_bias: Literal[False] = False
    mlp_bias: Literal[False] = False
    use_sliding_window: Literal[False] = False

    @model_validator(mode="before")
    @classmethod
    def _gather_rope(cls, values: object) -> object:
        """Accept the flat ``rope_theta`` and ``rope_scaling`` that transformers 4 wrote."""
        if not isinstance(values, Mapping) or values.get("rope_parameters"):
            return values
        rope: dict[str, Any] = {"rope_theta": values.get("rope_theta")}
        return {**values, "rope_parameters": rope | (values.get("rope_scaling") or {})}

    @model_validator(mode="after")
    def _check_groups(self) -> Self:
        if self.heads % self.kv_heads:
            raise ValueError("num_attention_heads must be a multiple of num_key_value_heads")
        return self
