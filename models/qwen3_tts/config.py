"""A checkpoint's config.json, and the tensors that it implies."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, model_validator

from ...runtime.transformer.config import StackConfig
from ...runtime.transformer.loading import StackLayout

# The last rows of the talker's table are markers, languages and presets. The rest are codes.
MARKERS = 1024


class TalkerConfig(StackConfig):
    """It names three rotary sections, but all get the same position, so they are plain RoPE."""

    code_predictor_config: StackConfig
    num_code_groups: int = Field(ge=2)
    text_vocab_size: PositiveInt
    text_hidden_size: PositiveInt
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


class Config(BaseModel):
    tokenizer_type: Literal["qwen3_tts_tokenizer_12hz"]
    tts_model_type: Literal["base", "custom_voice", "voice_design"]
    tts_model_size: str
    tts_pad_token_id: NonNegativeInt
    tts_bos_token_id: NonNegativeInt
    tts_eos_token_id: NonNegativeInt
    talker_config: TalkerConfig
    speaker_encoder_config: dict[str, Any] | None = None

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
