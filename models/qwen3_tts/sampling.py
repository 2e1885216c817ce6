"""How a segment's codes are drawn."""

from typing import Any, NamedTuple

from pydantic import BaseModel, Field, model_validator

from .options import Penalty, QwenOptions, Temperature, TopK, TopP


class Sampling(NamedTuple):
    """The talker's settings, then the code predictor's. A temperature of 0 is greedy."""

    temperature: float = 0.9
    top_k: int = 50
    top_p: float = 1.0
    repetition_penalty: float = 1.05
    subtalker_temperature: float = 0.9
    subtalker_top_k: int = 50
    subtalker_top_p: float = 1.0


_USUAL = Sampling()


class GenerationConfig(BaseModel):
    """A checkpoint's generation_config.json. The defaults are those of the makers' package."""

    do_sample: bool = True
    temperature: Temperature = _USUAL.temperature
    top_k: TopK = _USUAL.top_k
    top_p: TopP = _USUAL.top_p
    repetition_penalty: Penalty = _USUAL.repetition_penalty
    subtalker_dosample: bool = True
    subtalker_temperature: Temperature = _USUAL.subtalker_temperature
    subtalker_top_k: TopK = _USUAL.subtalker_top_k
    subtalker_top_p: TopP = _USUAL.subtalker_top_p
    # The last is the end, which is no frame.
    max_new_tokens: int = Field(default=2048, ge=2)

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, values: dict[str, Any]) -> dict[str, Any]:
        """transformers writes null for a setting that was never made."""
        return {name: value for name, value in values.items() if value is not None}

    def sampling(self, options: QwenOptions, classes: int) -> Sampling:
        """A caller's settings over the checkpoint's."""
        own = {name: getattr(self, name) for name in Sampling._fields}
        own["temperature"] *= self.do_sample
        own["subtalker_temperature"] *= self.subtalker_dosample and options.temperature != 0
        own |= {name: given for name in own if (given := getattr(options, name)) is not None}
        for name in ("top_k", "subtalker_top_k"):
            own[name] = min(own[name] or classes, classes)
        return Sampling(**own)
