"""Cartesia's routes and its websocket."""

from typing import Literal

from ...models.description import MAX_SPEED, MIN_SPEED
from .base import Shape, option, optional, required, voice_or_object
from .native import BIT_RATES, CODE, MESSAGE, RETRY_AFTER
from .openai import INSTRUCTIONS, MODEL, VOICE

_CONTEXT = "Your name for the utterance. Replies carry it."
_OLD_CONTROLS = {"type": "object", "description": "Where older SDKs put `speed` and `emotion`."}


class CartesiaFormat(Shape):
    container: str | None = optional(
        "Only `/tts/bytes` gives files.", enum=["raw", "wav", "mp3"], default="raw"
    )
    encoding: str | None = optional(
        "How each sample is written.",
        enum=["pcm_s16le", "pcm_f32le", "pcm_mulaw", "pcm_alaw"],
        default="pcm_s16le",
    )
    sample_rate: object = option("sample_rate")
    bit_rate: object = optional("Bits a second, for MP3.", type="integer", **BIT_RATES)


class CartesiaControls(Shape):
    speed: object = option("speed")
    volume: object = option("volume")
    emotion: object = optional(INSTRUCTIONS, type="string")


class CartesiaVoicing(Shape):
    model_id: object = optional(MODEL, type="string")
    voice: object = voice_or_object(VOICE, __experimental_controls=_OLD_CONTROLS)
    output_format: CartesiaFormat | None = optional("The audio's format.")
    language: object = option("language")
    locale: object = option("language", "Another name for `language`.")
    normalization: str | None = optional(
        "`auto`, or `off` to give the model numbers as they are written, or the locale to read in.",
        examples=["auto"],
    )
    speed: object = optional(
        "How fast to speak, as a factor or in a word.",
        anyOf=[
            {"type": "number", "minimum": MIN_SPEED, "maximum": MAX_SPEED},
            {"enum": ["slowest", "slow", "normal", "fast", "fastest"]},
        ],
    )
    generation_config: CartesiaControls | None = optional(
        "How to speak. It may change within a context."
    )
    seed: object = option("seed")
    pronunciations: object = option("pronunciations")
    pronunciation_dict_id: str | None = optional("A list of pronunciations in the config file.")


class CartesiaSpeech(CartesiaVoicing):
    transcript: str = required("What to say.", examples=["Hello there."])


class CartesiaTiming(Shape):
    context_id: str | None = optional(_CONTEXT)
    add_timestamps: bool | None = optional("Send the time of each word.")
    add_phoneme_timestamps: bool | None = optional("Send the time of each phoneme.")
    use_normalized_timestamps: bool | None = optional("Time words as spoken, not as written.")


class CartesiaTimedSpeech(CartesiaTiming, CartesiaSpeech):
    pass


class CartesiaMessage(CartesiaTiming, CartesiaVoicing):
    """Adds text to a context, or cancels it. Its first message chooses the voice."""

    transcript: str | None = optional("The next text to say.")
    goes_on: bool | None = optional("True if more text will follow.", alias="continue")
    flush: bool | None = optional("Speak the text that is waiting, then send `flush_done`.")
    cancel: bool | None = optional("Drop the context.")
    max_buffer_delay_ms: object = optional(
        "How long an unfinished sentence waits for more text.",
        type="number",
        minimum=0,
        maximum=5000,
    )


class CartesiaTimes(Shape):
    words: list[str] = optional("The words, in `word_timestamps`.")
    phonemes: list[str] = optional("The phonemes in IPA, in `phoneme_timestamps`.")
    start: list[float] = required("When each starts, in seconds.")
    end: list[float] = required("When each ends, in seconds.")


class CartesiaStatus(Shape):
    context_id: str | None = required("The context that this belongs to.")
    status_code: int = required("An HTTP status.")
    done: bool = required("True once the context has been spoken.")


class CartesiaReply(CartesiaStatus):
    """Brings a context's audio or times, or says that it is over."""

    type: Literal["chunk", "timestamps", "phoneme_timestamps", "flush_done", "done"]
    data: str = optional("A chunk's audio, in base64.")
    step_time: float = optional("Always 0.")
    flush_id: int = optional("Counts the context's flushes, from 1.")
    flush_done: bool = optional("True once the text before a flush has been spoken.")
    word_timestamps: CartesiaTimes = optional("When words are heard.")
    phoneme_timestamps: CartesiaTimes = optional("When phonemes are heard.")


class CartesiaError(CartesiaStatus):
    """Says what went wrong."""

    type: Literal["error"]
    title: str = required("The status in words.")
    message: str = required(MESSAGE)
    error_code: str = required(CODE)
    request_id: str = required("A random id.")
    retry_after: float = optional(RETRY_AFTER)


class CartesiaLocale(Shape):
    locale: str = required("A BCP 47 tag.")
    is_native: bool = required("Always true.")


class CartesiaVoice(Shape):
    id: str = required("Give this as `voice`.")
    name: str = required("A name to show to people.")
    description: str = required("Its kind and its model, in words.")
    tagline: str = required("Always empty.")
    language: str = required("Its language, without a region.")
    locales: list[CartesiaLocale] = required("Its language and region, if it has just one.")
    is_owner: bool = required("True if the caller's key cloned it.")
    is_public: bool = required("True for any other voice.")
    access: Literal["private", "public"] = required("`private` for the caller's own.")
    visibility: Literal["owner", "all"] = required("`owner` for the caller's own.")
    created_at: str = required("Always the start of 1970.")


class CartesiaSearch(Shape):
    q: str | None = optional("List only voices whose id or name has this in it.")
    is_owner: bool | None = optional("List only the caller's own voices, or only the others.")
    limit: int | None = optional("The most voices on a page. Without it, all.", minimum=1)
    starting_after: str | None = optional("Begin after the voice with this id.")
    ending_before: str | None = optional("End before the voice with this id.")


class CartesiaVoices(Shape):
    data: list[CartesiaVoice] = required("One page of voices.")
    has_more: bool = required("Whether there is another page.")
    next_page: str | None = required("Give this as `starting_after` for the next page.")
