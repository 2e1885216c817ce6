"""Finds a model's fixed controls in free words about how to speak."""

import re
from collections.abc import Mapping

# The rest of a clause that says what to avoid, or who is listening.
_NOT_ASKED = re.compile(
    r"(?:\b(?:no|not|never|avoid\w*|without|less|than|(?:to|for) an?)|n['’]t)\b[^.,;:\n]*"
)


def asked_for(instructions: str | None, choices: Mapping[str, str]) -> str | None:
    """The choice that is named first. Each maps to a pattern of the English words for it."""
    if not instructions:
        return None
    text = _NOT_ASKED.sub(" ", instructions.lower())
    places = {
        choice: found.start()
        for choice, words in choices.items()
        if (found := re.search(rf"\b(?:{words})\b", text))
    }
    return min(places, key=places.__getitem__, default=None)
