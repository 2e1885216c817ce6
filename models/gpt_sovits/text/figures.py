"""Figures that come unread: in a transcript, amid another language, or with ``normalize`` off.

They have no phones, so the shared spellers put them into words here.
"""

import regex

from ....text.languages import speller_for

_UNREAD = regex.compile(r"[\p{N}%&+=×÷°@≈≥≤±]")


def spell_out(text: str, language: str) -> str:
    """Spaces at either end stay, since Korean has a phone for them."""
    if not _UNREAD.search(text):
        return text
    return text.replace(text.strip(), speller_for(language).say(text), 1)
