"""ElevenLabs' routes and its websockets."""

from .base import Shape, option, optional, required
from .native import CODE, MESSAGE, RETRY_AFTER, Voice
from .openai import MODEL

_WRITTEN = "When each character of the text is heard."
_SPOKEN = "The same for the words that it is read as."
_BEARER = "A key or a token, with or without `Bearer` before it."
_FIRST = "It counts in the first message, if the handshake had none."
_IGNORED = "ElevenLabs' default. It has no effect."
_LIST_ID = {"type": "string", "description": "The id of a list in the config file."}


class ElevenLabsChoices(Shape):
    model_id: object = optional(MODEL, type="string")
    language_code: object = option("language")
    seed: object = option("seed")
    pronunciations: object = option("pronunciations")
    apply_text_normalization: str | None = optional(
        "`off` gives the model numbers as they are written.", enum=["auto", "on", "off"]
    )


class ElevenLabsQuery(Shape):
    output_format: str | None = optional(
        "The codec, the sample rate and, for MP3 or Opus, the kilobits a second.",
        pattern="^(pcm|ulaw|alaw|wav|mp3|opus)_[0-9]{1,6}(_[0-9]{1,3})?$",
        default="mp3_44100_128",
        examples=["pcm_24000"],
    )


class ElevenLabsSocketQuery(ElevenLabsChoices, ElevenLabsQuery):
    auto_mode: bool | None = optional("Speak each sentence as soon as it has ended.")
    sync_alignment: bool | None = optional("Count times from the start of the utterance.")
    single_use_token: str | None = optional("A token from `/v1/single-use-token/tts_websocket`.")
    authorization: str | None = optional(_BEARER)


class ElevenLabsSettings(Shape):
    speed: object = option("speed")


class ElevenLabsVoicing(ElevenLabsChoices):
    voice_settings: ElevenLabsSettings | None = optional("How to speak.")
    pronunciation_dictionary_locators: object = optional(
        "Lists of pronunciations to use.",
        type="array",
        items={
            "type": "object",
            "properties": {"pronunciation_dictionary_id": _LIST_ID, "dictionary_id": _LIST_ID},
            "anyOf": [
                {"required": ["pronunciation_dictionary_id"]},
                {"required": ["dictionary_id"]},
            ],
        },
    )


class ElevenLabsSpeech(ElevenLabsVoicing):
    text: str = required("What to say.", examples=["Hello there."])


class ElevenLabsText(ElevenLabsVoicing):
    """Adds text. The first message says how to speak, and empty text ends the utterance."""

    text: str | None = optional("The next text to say.")
    flush: bool | None = optional("Speak the text that is waiting.")
    try_trigger_generation: object = optional("Marks text that the SDK has cut.", type="boolean")
    xi_api_key: object = optional(f"A key or a token. {_FIRST}", type="string")
    key: object = optional("The same as `xi_api_key`.", alias="xi-api-key", type="string")
    authorization: object = optional(f"{_BEARER} {_FIRST}", type="string")


class ElevenLabsContextText(ElevenLabsText):
    """Adds text to a context, or closes it. Empty text only keeps it open."""

    context_id: str | None = optional("Your name for the utterance. Replies carry it.")
    close_context: bool | None = optional("End the context if it was flushed, or else drop it.")
    close_socket: bool | None = optional("Hang up once the flushed contexts have been spoken.")


class ElevenLabsSocketTimes(Shape):
    chars: list[str] = required("The characters.")
    starts: list[float] = optional("When each starts, in milliseconds.", alias="charStartTimesMs")
    lengths: list[float] = optional(
        "How long each lasts, in milliseconds.", alias="charDurationsMs"
    )


class ElevenLabsAddress(Shape):
    context: str | None = optional("The context, on a socket with several.", alias="contextId")


class ElevenLabsAudio(ElevenLabsAddress):
    """Brings audio and its times, or says that the utterance is over."""

    audio: str | None = required("The audio in base64, or null in the last message.")
    is_final: bool | None = optional("True in the last message.", alias="isFinal")
    alignment: ElevenLabsSocketTimes | None = optional(_WRITTEN)
    spoken: ElevenLabsSocketTimes | None = optional(_SPOKEN, alias="normalizedAlignment")


class ElevenLabsNotice(ElevenLabsAddress):
    """Says what went wrong."""

    error: str = required("The same as `message`.")
    message: str = required(MESSAGE)
    code: str = required(CODE)
    retry_after: float = optional(RETRY_AFTER)


class ElevenLabsTimes(Shape):
    characters: list[str] = required("The characters.")
    character_start_times_seconds: list[float] = required("When each starts.")
    character_end_times_seconds: list[float] = required("When each ends.")


class ElevenLabsTimedAudio(Shape):
    audio_base64: str = required("The audio.")
    alignment: ElevenLabsTimes | None = required(_WRITTEN)
    normalized_alignment: ElevenLabsTimes | None = required(_SPOKEN)


class ElevenLabsCause(Shape):
    status: str = required(CODE)
    message: str = required(MESSAGE)


class ElevenLabsError(Shape):
    detail: ElevenLabsCause = required("What went wrong.")


class ElevenLabsSearch(Shape):
    search: str | None = optional("List only voices whose id or name has this in it.")
    category: str | None = optional("List only voices of this kind: `premade` or `cloned`.")
    page_size: int | None = optional("The most voices on a page. Without it, all.", minimum=1)
    next_page_token: str | None = optional("What the last page gave under this name.")


class ElevenLabsVoices(Shape):
    voices: list[Voice] = required("One page of voices.")
    has_more: bool = required("Whether there is another page.")
    total_count: int = required("How many voices all the pages hold.")
    next_page_token: str | None = required("Give this to get the next page.")


class ElevenLabsLanguage(Shape):
    language_id: str = required("Its code.")
    name: str = required("Its name in English.")


class ElevenLabsModel(Shape):
    model_id: str = required("Give this as `model_id`.")
    name: str = required("The same as `model_id`.")
    can_do_text_to_speech: bool = required("Always true.")
    can_do_voice_conversion: bool = required("Always false.")
    languages: list[ElevenLabsLanguage] = required("The languages of its voices.")


class ElevenLabsVoiceSettings(Shape):
    speed: float = required("Always 1.")
    stability: float = required(_IGNORED)
    similarity_boost: float = required(_IGNORED)
    style: float = required(_IGNORED)
    use_speaker_boost: bool = required(_IGNORED)


class ElevenLabsToken(Shape):
    token: str = required("Give this as `single_use_token`, once and within 15 minutes.")
