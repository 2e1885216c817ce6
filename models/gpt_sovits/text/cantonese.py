"""Cantonese: each Jyutping syllable as two phones, the second with the tone."""

import re

from .chinese import tidy
from .symbols import MARKS, UNKNOWN

# With no consonant to start it, a syllable is cut where upstream cuts it, odd as that is.
_FIRST_PHONE = re.compile(r"aa|a[iuptk]?|ng|[gk]w|ong|o[nuik]?|uk|ung|.")


def read(text: str) -> list[str]:
    import ToJyutping

    phones: list[str] = []
    for written, spelled in ToJyutping.get_jyutping_list(tidy(text, "yue")):
        if not spelled:
            phones += (mark if mark in MARKS else UNKNOWN for mark in written)
            continue
        for syllable in spelled.split():
            sound, tone = syllable[:-1], syllable[-1]
            first = _FIRST_PHONE.findall(sound)[0]
            phones += f"Y{first}", f"Y{sound.removeprefix(first) or first[-1]}{tone}"
    return phones
