"""OpenAI's routes."""

from typing import Literal

from .base import Shape, option, optional, required, voice_or_object
from .native import CODE, MESSAGE, Voice

MODEL = "A loaded model's name, or a voice's id. Any other name is ignored."
VOICE = "A voice's id. The default voice stands in for one of the vendor's own."
INSTRUCTIONS = "How to speak, in free words. A model follows what it can."
DATA_URL = "^data:[^,]{0,200};base64,"
_CLIP = "A clip to clone for this request alone, as `data:audio/wav;base64,...`."
_TRANSCRIPT = "The words that are spoken in the clip."


class OpenAiSpeech(Shape):
    input: str = required("What to say.", examples=["Hello there."])
    model: object = optional(MODEL, type="string")
    voice: object = voice_or_object(VOICE)
    response_format: str | None = optional(
        "The audio's format.", enum=["mp3", "opus", "aac", "flac", "wav", "pcm"], default="mp3"
    )
    stream_format: str | None = optional(
        "Plain audio, or server-sent events that hold it.", enum=["audio", "sse"], default="audio"
    )
    stream: object = optional(
        "True streams a WAV, whose header then has no length.", type="boolean"
    )
    sample_rate: object = option("sample_rate", "Samples a second.", default=24_000)
    speed: object = option("speed")
    instructions: object = optional(INSTRUCTIONS, type="string")
    language: object = option("language")
    seed: object = option("seed")
    pronunciations: object = option("pronunciations")
    options: object = optional("Any options of `/v1/stream`, by their names.", type="object")
    ref_audio: object = optional(_CLIP, type="string", pattern=DATA_URL)
    ref_text: object = optional(_TRANSCRIPT, type="string")
    references: object = optional(
        "Another way to give `ref_audio` and `ref_text`.",
        type="array",
        maxItems=1,
        items={
            "type": "object",
            "required": ["audio_path"],
            "properties": {
                "audio_path": {"type": "string", "description": _CLIP, "pattern": DATA_URL},
                "text": {"type": "string", "description": _TRANSCRIPT},
            },
        },
    )


class OpenAiCause(Shape):
    message: str = required(MESSAGE)
    type: Literal["invalid_request_error", "server_error"] = required("Whose fault it was.")
    param: str | None = required("The option at fault, if one is.")
    code: str = required(CODE)


class OpenAiError(Shape):
    error: OpenAiCause = required("What went wrong.")


class OpenAiModel(Shape):
    id: str = required("Give this as `model`.")
    name: str = required("The same as `id`.")
    object: Literal["model"] = required("What kind of thing this is.")
    created: int = required("Always 0.")
    owned_by: str = required("Always `legato`.")


class OpenAiModels(Shape):
    object: Literal["list"] = required("What kind of thing this is.")
    data: list[OpenAiModel] = required("The loaded models.")


class AudioModels(Shape):
    models: list[OpenAiModel] = required("The loaded models.")


class AudioVoice(Voice):
    id: str = required("Give this as `voice`.")


class AudioVoices(Shape):
    voices: list[AudioVoice] = required("Every voice that the caller may use.")
