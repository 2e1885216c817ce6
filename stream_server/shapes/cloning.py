"""The vendors' routes that clone and delete a voice."""

from typing import Literal

from .base import Shape, optional, required

_CLIP = "A recording of the voice."
_ID = "Give this as the voice."
_NAME = "The name as it was stored."
_KIND = "What kind of thing this is."
_MADE = "When it was made, in seconds since 1970."


class CloneForm(Shape):
    name: str = required("The new voice's name, from which its id is made.")
    transcript: str | None = optional("The words that are spoken in the clip.")


class ElevenLabsCloneForm(CloneForm):
    files: bytes = required(f"{_CLIP} Give only one.")


class ElevenLabsClone(Shape):
    voice_id: str = required(_ID)
    requires_verification: bool = required("Always false.")


class ElevenLabsDeleted(Shape):
    status: Literal["ok"] = required("The voice is gone.")


class CartesiaCloneForm(CloneForm):
    clip: bytes = required(_CLIP)


class CartesiaClone(Shape):
    id: str = required(_ID)
    name: str = required(_NAME)
    description: str = required("Its kind, in words.")
    tagline: str = required("Always empty.")
    language: str = required("Always `en`. The voice speaks each of its model's languages.")
    user_id: str = required("The team whose voice it is, or `owner`.")
    is_public: bool = required("Always false.")
    access: Literal["private"] = required("It is a cloned voice.")
    visibility: Literal["owner"] = required("It is a cloned voice.")
    created_at: str = required("Always the start of 1970.")


class OpenAiCloneForm(CloneForm):
    audio_sample: bytes = required(_CLIP)


class OpenAiClone(Shape):
    id: str = required(_ID)
    name: str = required(_NAME)
    created_at: int = required(_MADE)
    object: Literal["audio.voice"] = required(_KIND)
    type: Literal["audio_sample"] = required("It was made from a recording.")


class OpenAiDeleted(Shape):
    id: str = required("The voice's id.")
    deleted: bool = required("Always true.")
    object: Literal["audio.voice.deleted"] = required(_KIND)


class OpenAiConsentForm(Shape):
    recording: bytes = required("A recording in which the speaker agrees.")
    name: str | None = optional("A label, which is given back.")
    language: str | None = optional("Its language, which is given back.")


class OpenAiConsent(Shape):
    id: str = required("Give this as `consent`.")
    name: str = required("As it was sent.")
    language: str = required("As it was sent.")
    created_at: int = required(_MADE)
    object: Literal["audio.voice_consent"] = required(_KIND)
