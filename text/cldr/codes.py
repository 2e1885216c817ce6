"""Digits that name a thing and count nothing: phone numbers and codes."""

import re

from ..speller import begins
from ..tokens import Role, Token, lead
from .words import END, LocaleWords

_PHONE = re.compile(
    rf"(?:(?:\+|\(?0)\d{{1,10}}+\)?(?:[ ./-]\d{{1,10}}+){{1,6}}|\d++(?:-\d++){{2,6}}){END}"
)
_LOCAL_PHONE = re.compile(rf"(?P<area>\(\d\d\) ?)?(\d{{3,5}})-(\d{{3,4}})(?<!00){END}")
_GROUPS = re.compile(rf"\d++(?: \d{{2,4}}){{0,5}}{END}")
_CODE = lead(
    r"(?:\w*(?:code|nummer)|c[oó]digo|codice|postleitzahl|t[eé]l[eé](?:fon[eo]?|phone)|m[oó]vil"
    r"|cel+ular\w?|whatsapp|fax|pin|tan|otp|plz|cep|cap|t[eé]l"
    r"|n[uú]m[eé]ro (?:d[eio] |d['’])(?:pedido|commande|ordine|cuenta|compte|cont[ao]|cliente?))"
    r"\b[^\d,;]{0,32}"
)
_CALLING = lead(
    r"(?:ll[aá]m|mar[cq]|appel|compos|chiam|lig[ua]|ruf|anruf|wähl|bel(?:t|len)?\b|conta[ct]|n[uú]m[eé]ro)[^\d,;]{0,32}"
)


@begins(r"[+(]|0+\|(?:[-./]| 0)|0{4}|0+\.0+\.")
def code(words: LocaleWords, token: Token) -> bool:
    """A phone number by its shape, or any code by the words before it."""
    shape = token.match(_PHONE)
    if not shape and (local := token.match(_LOCAL_PHONE)):  # 91234-5678 is no range, since it falls
        shape = (
            local if local.groups["area"] or int(local.groups[2]) > int(local.groups[3]) else None
        )
    if shape and sum(map(str.isdecimal, shape.groups[0])) >= 7:
        groups = re.findall(r"\d+", shape.groups[0])
        paired = all(len(group) <= 2 for group in groups)  # 01 23 45 67 89
        said = ", ".join(map(words.number if paired else words.digits, groups))
        return token.say(f"{words.signs['+']} " * (token.text == "+") + said, Role.CODE, shape.last)
    if (
        not (shape := token.match(_GROUPS))
        or len(written := shape.groups[0]) < 4
        or written.endswith("000")
    ):
        return False
    if token.follows(_CODE) or (len(written) > 7 and token.follows(_CALLING)):
        return token.say(", ".join(map(words.digits, written.split())), Role.CODE, shape.last)
    return False
