"""What adorns words: emphasis, brackets, emoji, faces, footnote marks and styled letters."""

import unicodedata

from ..excerpt import Excerpt, Marks, Match
from ..lexicon import OPENERS, POINTERS
from ..tokens import SUPERSCRIPTS, any_of
from .markdown import word_before

_EMOJI = (
    r"(?:[[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}\p{So}]"
    r"--[°℃℉№©⌘⌥⇧♯♭△\u3200-\u33ff]]\p{Variation_Selector}?)+"
)
_STYLED = r"[\u2460-\u2473\u3380-\u33df\ufb00-\ufb06０-９Ａ-Ｚａ-ｚ\U0001d400-\U0001d7ff]"
# Signs that have a plainer twin, which is the one that spellers know.
_TWINS = dict(zip("‐‑‒∼∕➕➖➗✖➡➔⟶⇒↔⬆⬇˚", "--–~/+−÷×→→→→→↑↓°", strict=True))
# Stars that are no emphasis, and are left for the language to read: products, keys and masks.
_MEANT_STAR = (
    r"(?<=\d)\*\*(?=\d)|(?<=\b[a-z])\*(?=[a-z]\b)|(?<=[\d)])\*(?=[\d(])"
    r"|(?<= )\*(?=[ .,;?!#])|(?<=\w )\*\Z|(?<=[`'\"‘“(])\*(?=[`'\"’”)])"
    r"|(?<![\w*])\*(?=\d(?![^*]{0,80}[^\s*]\*))|(?<![\w*])\*{4,12}(?=[* -]{0,26}\d{4}\b(?!\*))"
)
# What role-players put between stars, as in *sighs* or *looks away*, is no part of a word.
_ACTION = r"\*(?:\p{L}{3,}s|[^*\s]+ [^*]{0,60}[^*\s])\*"
_FACE = (
    r"(?:[:;]['-]?[()DPp/]|:3|=[)D])(?! \d)|xD"
    r"|\\?\(?(?:\^[_.o-]*\^;?|[>Tt;oO0xಠ-]_+[<Tt;oO0xಠ-]|>\.<)\)?/?"
    r"|¯\\?_\(ツ\)_/¯"
)
_PLACEHOLDER = r"[^\W\d][^<>]{0,60}(?<![\s=-])"


def _heart(heart: Match) -> str | None:
    word = word_before(heart)
    return None if word in POINTERS or len(word) == 1 else ""


_strip_pictures = Marks(
    r"[^\x00-\x7fÀ-ž£€]",
    {
        f"[{''.join(_TWINS)}]": lambda sign: _TWINS[sign[0]],
        _STYLED: lambda letter: unicodedata.normalize("NFKC", letter[0]),
        r"(?<=\d ?)[★⭐]": "★",  # a rating
        rf"(?<=\w\w ?){_EMOJI}(?= {any_of(OPENERS)}\b)": ".",
        _EMOJI: " ",
        r"[\p{Variation_Selector}\u20e3]": "",
        # A footnote's mark, where it cannot be a power.
        rf"(?:(?<=[.,;:!?%\"”’]|\p{{L}}{{3}}|\d(?:st|nd|rd|th)|\b[12]\d{{3}})"
        r"(?<!\b(?:sin|cos|tan|sec|[Ii]nch))|^(?=\S+ ))"
        rf"[{SUPERSCRIPTS}]+(?:[,˒][{SUPERSCRIPTS}]+)*(?!\p{{L}}\b)|(?<=\S)[†‡]+": "",
    },
)
_strip_emphasis = Marks(
    r"[*`´~_\[\]<>^¯\\]|[:;=(](?<!\S.)|\.(?= \.)|[-ToO0xಠ;](?=_|D)",
    {
        rf"(?<!\S)(?:{_FACE})(?=[.!]?(?!\S))|(?<=\p{{L}})\^_*\^(?!\S)": "",
        r"(?<!\S)<3(?=!* ?$)": _heart,
        r"(?<=\p{L})(?<!(?<!\w)`[^`]*)[`´](?=(?i:re|ll|ve|[stdm])\b)": "'",
        r"(?<=\b[OoDdLl])[`´](?=\p{L})": "'",
        rf"(?<=[\w.,!?])(?={_ACTION})\*|\*(?<=(?<!\*){_ACTION})(?=\w)": " ",
        r"(?<=[\p{Ll}.,:!?])\*++(?=\p{Lu})": " ",
        rf"(?!{_MEANT_STAR})(?<!\*)\*+|`+|~~": "",
        r"(?<![^\W_])_+|_++(?![^\W_])": "",
        r"(?<=\w)\[(?=\w)|(?<=\w)\]\[?(?=\w)": " ",
        r"[\[\]]+": "",
        # "<your name>" and "List<int>" are a part of the text.
        rf"<(?={_PLACEHOLDER}>(?![\w=]))|(?=>)(?<=<{_PLACEHOLDER})>(?![\w=])": " ",
        r"\.(?: \.){2,}": "...",
    },
)


def strip_decoration(excerpt: Excerpt) -> Excerpt:
    return _strip_emphasis(excerpt if excerpt.text.isascii() else _strip_pictures(excerpt))
