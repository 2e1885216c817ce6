"""A checkpoint's config.json, and the tensors that it implies."""

from contextlib import suppress
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, model_validator

from ...runtime.transformer.config import StackConfig
from ...runtime.transformer.loading import StackLayout

# The last rows of the talker's table are markers, languages and presets. The rest are codes.
MARKERS = 1024

# What the makers' package takes for a setting that the file leaves out.
_STACK: dict[str, Any] = {
    "hidden_size": 1024,
    "num_attention_heads": 16,
    "rms_norm_eps": 1e-6,
    "rope_theta": 1e4,
}
_PREDICTOR = _STACK | {
    "vocab_size": 2048,
    "intermediate_size": 3072,
    "num_hidden_layers": 5,
    "num_key_value_heads": 8,
    "head_dim": 128,
}
_TALKER = _STACK | {"vocab_size": 3072, "intermediate_size": 2048, "num_key_value_heads": 2}


class TalkerConfig(StackConfig):
    """It names three rotary sections, but all get the same position, so they are plain RoPE."""

    code_predictor_config: StackConfig
    num_code_groups: int = Field(ge=2)
    text_vocab_size: PositiveInt
    text_hidden_size: PositiveInt = 2048
    codec_pad_id: NonNegativeInt
    codec_bos_id: NonNegativeInt
    codec_eos_token_id: NonNegativeInt
    codec_think_id: NonNegativeInt
    codec_nothink_id: NonNegativeInt
    codec_think_bos_id: NonNegativeInt
    codec_think_eos_id: NonNegativeInt
    codec_language_id: dict[str, NonNegativeInt]
    spk_id: dict[str, NonNegativeInt] | None = None
    # By preset: the key of ``codec_language_id`` that it speaks in place of Chinese.
    spk_is_dialect: dict[str, str | Literal[False] | None] | None = None

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, values: object) -> object:
        """This runs before the base class's own."""
        if not isinstance(values, dict):
            return values
        talker: dict[str, Any] = _TALKER | values
        with suppress(TypeError, ZeroDivisionError):  # The field at fault will be named.
            talker.setdefault("head_dim", talker["hidden_size"] // talker["num_attention_heads"])
            talker["code_predictor_config"] = _PREDICTOR | talker.get("code_predictor_config", {})
        return talker

    @model_validator(mode="after")
    def _check_ids(self) -> Self:
        if self.vocab_size != self.code_predictor_config.vocab_size + MARKERS:
            raise ValueError(f"vocab_size must be {MARKERS} more than the code predictor's")
        markers = {k: v for k, v in self if k.startswith("codec_") and isinstance(v, int)}
        for name, row in (markers | self.codec_language_id | (self.spk_id or {})).items():
            if row >= self.vocab_size:
                raise ValueError(f"{name} is {row}, but vocab_size is {self.vocab_size}")
        for preset, dialect in (self.spk_is_dialect or {}).items():
            if dialect and dialect not in self.codec_language_id:
                raise ValueError(f"{preset} speaks {dialect}, which is not in codec_language_id")
        return self


class SpeakerConfig(BaseModel):
    """Each list runs from the opening layer, through the blocks, to the layer that joins them."""

    enc_channels: tuple[PositiveInt, ...] = Field(default=(512, 512, 512, 512, 1536), min_length=3)
    enc_kernel_sizes: tuple[PositiveInt, ...] = (5, 3, 3, 3, 1)
    enc_dilations: tuple[PositiveInt, ...] = (1, 2, 3, 4, 1)
    enc_attention_channels: PositiveInt = 128
    enc_res2net_scale: PositiveInt = 8
    enc_se_channels: PositiveInt = 128
    sample_rate: Literal[24000] = 24000

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if not len(self.enc_channels) == len(self.enc_kernel_sizes) == len(self.enc_dilations):
            raise ValueError("enc_channels, enc_kernel_sizes and enc_dilations differ in length")
        return self


class Config(BaseModel):
    tokenizer_type: Literal["qwen3_tts_tokenizer_12hz"] | None = None
    tts_model_type: Literal["base", "custom_voice", "voice_design"]
    tts_model_size: str | None = None
    tts_pad_token_id: NonNegativeInt = 151671
    tts_bos_token_id: NonNegativeInt = 151672
    tts_eos_token_id: NonNegativeInt = 151673
    talker_config: TalkerConfig
    speaker_encoder_config: SpeakerConfig | None = None

    @model_validator(mode="after")
    def _check_ids(self) -> Self:
        highest = max(self.tts_pad_token_id, self.tts_bos_token_id, self.tts_eos_token_id)
        if highest >= self.talker_config.text_vocab_size:
            raise ValueError(f"the text id {highest} is beyond text_vocab_size")
        return self

    @property
    def talker_layout(self) -> StackLayout:
        return StackLayout(self.talker_config, "talker.model.", head_norms=True)

    @property
    def predictor_layout(self) -> StackLayout:
        predictor = self.talker_config.code_predictor_config
        return StackLayout(predictor, "talker.code_predictor.model.", head_norms=True)

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Every tensor that generation uses."""
        talker, predictor = self.talker_config, self.talker_config.code_predictor_config
        width, text = talker.hidden_size, talker.text_hidden_size
        shapes: dict[str, tuple[int, ...]] = {
            "talker.model.text_embedding.weight": (talker.text_vocab_size, text),
            "talker.text_projection.linear_fc1.weight": (text, text),
            "talker.text_projection.linear_fc1.bias": (text,),
            "talker.text_projection.linear_fc2.weight": (width, text),
            "talker.text_projection.linear_fc2.bias": (width,),
            "talker.model.codec_embedding.weight": (talker.vocab_size, width),
            "talker.codec_head.weight": (talker.vocab_size, width),
        }
        codes, narrow, stem = predictor.vocab_size, predictor.hidden_size, "talker.code_predictor"
        for book in range(talker.num_code_groups - 1):
            shapes[f"{stem}.model.codec_embedding.{book}.weight"] = codes, width
            shapes[f"{stem}.lm_head.{book}.weight"] = codes, narrow
        if narrow != width:
            shapes[f"{stem}.small_to_mtp_projection.weight"] = narrow, width
            shapes[f"{stem}.small_to_mtp_projection.bias"] = (narrow,)
        return shapes | self.talker_layout.shapes() | self.predictor_layout.shapes()
