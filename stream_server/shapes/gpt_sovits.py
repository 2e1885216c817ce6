"""GPT-SoVITS's routes. Their clients write any value as a string, so the dialect checks types."""

from .base import Shape, option, optional, required
from .native import CODE, MESSAGE, RETRY_AFTER

_TAGS = [prefix + tag for tag in ("zh", "ja", "ko", "yue") for prefix in ("", "all_")]
_LANGUAGES = ["auto", "auto_yue", "en", *_TAGS]
_PATH = "A path that ends in a voice's name. No file is opened."


class SovitsSpeech(Shape):
    text: str = required("What to say.", minLength=1, examples=["Hello there."])
    text_lang: str = required("The text's language.", enum=_LANGUAGES)
    ref_audio_path: str = required(_PATH, minLength=1)
    aux_ref_audio_paths: list[str] | None = optional("More voices to blend in.", maxItems=16)
    prompt_text: str | None = optional("The words that are spoken in the voice's clip.")
    prompt_lang: str = required("The language of the clip.", enum=_LANGUAGES)
    text_split_method: str | None = optional(
        "It is checked, and changes nothing.", enum=[f"cut{number}" for number in range(6)]
    )
    media_type: str | None = optional(
        "The audio's format.", enum=["wav", "raw", "ogg", "aac"], default="wav"
    )
    streaming_mode: bool | int | None = optional("True, or 1 to 3, sends audio as it is made.")
    fragment_interval: float | None = optional("Seconds between sentences.", minimum=0, maximum=5)
    speed_factor: float | None = option("speed")
    seed: int | None = option("seed", "Repeats the audio. -1 draws one.", minimum=-1)
    temperature: float | None = optional("The model's option `temperature`, if it has one.")
    top_k: int | None = optional("The model's option `top_k`, if it has one.")
    top_p: float | None = optional("The model's option `top_p`, if it has one.")
    repetition_penalty: float | None = optional("The model's option of that name, if it has one.")
    sample_steps: int | None = optional("The model's option `steps`, if it has one.")
    cfg_rate: float | None = optional("The model's option `guidance`, if it has one.")


class SovitsWeights(Shape):
    weights_path: str = required("A path that ends in a loaded model's file name.", minLength=1)


class SovitsClip(Shape):
    refer_audio_path: str = required(_PATH, minLength=1)


class SovitsSuccess(Shape):
    message: str = required("Always `success`.")


class SovitsSpeaker(Shape):
    name: str = required("The voice's id.")
    voice_id: str = required("The same as `name`.")


class SovitsError(Shape):
    message: str = required(MESSAGE)
    code: str = required(CODE)
    retry_after: float = optional(RETRY_AFTER)
