"""ElevenLabs' account. Its SDKs require every field, and the defaults here are the replies."""

from typing import Any

from pydantic import Field

from .base import Shape, required

# Apps refuse to go on once a limit is reached, so no limit is written as a large one.
NO_LIMIT = 1_000_000_000


def _always(value: object) -> Any:
    return Field(value, description="Always the same, since nothing is billed.")


class ElevenLabsPrice(Shape):
    amount: str = _always("0")
    currency: str = _always("usd")


class ElevenLabsSubscription(Shape):
    voice_slots_used: int = required("How many voices this key has cloned.")
    voice_limit: int = required("How many it may have.")
    can_use_instant_voice_cloning: bool = required("Whether a loaded model can clone voices.")
    tier: str = _always("enterprise")
    status: str = _always("active")
    character_count: int = _always(0)
    character_limit: int = _always(NO_LIMIT)
    max_credit_limit_extension: int = _always(0)
    can_extend_character_limit: bool = _always(False)
    allowed_to_extend_character_limit: bool = _always(False)
    next_character_count_reset_unix: int = _always(0)
    voice_add_edit_counter: int = _always(0)
    can_extend_voice_limit: bool = _always(False)
    professional_voice_slots_used: int = _always(0)
    professional_voice_slots_used_in_workspace: int = _always(0)
    professional_voice_limit: int = _always(0)
    can_use_professional_voice_cloning: bool = _always(False)
    current_overage: ElevenLabsPrice = Field(
        default_factory=ElevenLabsPrice, description="Always nothing."
    )
    open_invoices: list[str] = _always([])
    has_open_invoices: bool = _always(False)


class ElevenLabsUser(Shape):
    user_id: str = required("The key's team, or `owner`.")
    workspace_id: str = required("The same as `user_id`.")
    first_name: str = required("The same as `user_id`.")
    subscription: ElevenLabsSubscription = required("What this key may do.")
    email: str = _always("")
    created_at: int = _always(0)
    seat_type: str = _always("workspace_member")
    is_new_user: bool = _always(False)
    can_use_delayed_payment_methods: bool = _always(False)
    is_onboarding_completed: bool = _always(True)
    is_onboarding_checklist_completed: bool = _always(True)
