"""Stage directions in square brackets, such as ElevenLabs' ``[laughs]`` and ``[whispers]``.

There is no fixed list of them, and prose has brackets too. So a direction is known by one of its
words, which are model-chosen, or by standing between two sentences.
"""

import regex

_LAUGHS = "laugh|laughter|chuckle|giggle|snicker|cackle"
_SOUNDS = (
    "sigh|exhale|inhale|breath|breathe|gasp|gulp|swallow|cough|sneeze|sniff|sniffle|snort|yawn|"
    "groan|moan|grunt|growl|hum|sing|whistle|cry|crie|sob|weep|whimper|wheeze|panting|scoff|burp|"
    "hiccup|fart|woo|throat|whisper|shout|scream|yell|mumble|mutter|murmur|stammer|stutter|"
    "hesitate|interrupt|overlap|trail|smile|grin|wink|nod|shrug|frown|think|pause|beat|silence|"
    "applause|clap|cheer|music|gunshot|explosion|footstep|thunder|knock|slam|creak|beep|"
    "inaudible|crosstalk|accent|tone"
)
_MOODS = (
    "excited|happy|happi|sad|angry|angri|curious|sarcastic|sarcastical|mischievous|nervous|calm|"
    "cheerful|playful|thoughtful|surprised|annoyed|appalled|frustrated|tired|sorrowful|deadpan|"
    "dramatic|dramatical|serious|sympathetic|reassuring|confused|worried|scared|amazed|impressed|"
    "delighted|disappointed|relieved|hesitant|friendly|gentle|gently|softly|quietly|loudly|warmly|"
    "slowly|quickly|firmly|flatly|rushed|emphasized|whispery|resigned|awe|enthusiastic|apologetic"
)


def _any_form(stems: str) -> regex.Pattern[str]:
    stems = regex.sub(r"e\b", "(?:e|(?=ed|ing))", stems)
    return regex.compile(rf"(?i)\b(?:{stems})(?:e?s|[bdmnp]?(?:ed|ing)|ly)?\b")


_LAUGH = _any_form(_LAUGHS)
_KNOWN = _any_form(f"{_LAUGHS}|{_SOUNDS}|{_MOODS}")
_PAUSE = regex.compile(r"(?i)(?:(short|brief|long) )?pauses?")
_STRENGTHS = {"short": "weak", "brief": "weak", "long": "x-strong"}
# ElevenLabs' SDK may put a space after the bracket.
BRACKETED = r"(?<!\[)\[ ?([A-Za-z]{2,20}+(?:[,'’ -]{1,2}+[A-Za-z]{1,20}+){0,5}+) ?\]"
_LINK = regex.compile(r"\(|\[[\d\]]")
_SENTENCE_BEFORE = regex.compile(r"""(?<=(?:^|[.!?…\]>\n])["'“”]? {0,4})""")
_SENTENCE_AFTER = regex.compile(r"""[ \n]{0,4}+["'“¿¡]?+[\p{Lu}\p{Lo}\[]""")


def is_direction(found: regex.Match[str], *, may_grow: bool) -> bool | None:
    """Whether a match of ``BRACKETED`` is one, or ``None`` if text yet to come will tell."""
    text, words = found.string, found[1]
    if link := _LINK.match(text, found.end(), partial=may_grow):
        return None if link.partial else False
    if _KNOWN.search(words):
        return True
    if not (words.islower() and _SENTENCE_BEFORE.match(text, found.start())):
        return False
    after = _SENTENCE_AFTER.match(text, found.end(), partial=True)
    return None if after and after.partial and may_grow else bool(after)


def is_laugh(words: str) -> bool:
    return bool(_LAUGH.search(words))


def pause_strength(words: str) -> str | None:
    """The strength of the ``break`` that it asks for, if it asks for one."""
    pause = _PAUSE.fullmatch(words)
    return _STRENGTHS.get((pause[1] or "").lower(), "strong") if pause else None
