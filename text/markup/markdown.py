"""Markdown's blocks and links, citations, and the ends of printed lines."""

import regex

from ..excerpt import Marks, Match
from ..lexicon import POINTERS, words

SOURCE_MARK = r"【[\d:]{1,12}†[^【】]{0,80}】"
_CITED = r"(?:\[[1-9]\d{0,2}(?:(?:[,;] ?|[-–])[1-9]\d?){0,5}\]){1,12}+"
_ROW = r"^ ?\|(?![^|\s][^|]*\| ?[<>=≤≥+])"  # and not "|x| < 5"
_WORD_BEFORE = regex.compile(r"(?r)(\S*)\s*")
# Numbers in brackets that touch one of these are an index.
_ARRAYS = words("arr array list lst args argv nums matrix vec")
# A line may end at the hyphen that these bring with them.
_COMPOUNDING = words(
    "well ill self half all non ex anti semi high low long short full old new good one two three "
    "four five six twenty thirty forty fifty sixty seventy eighty ninety year first second third"
)


def word_before(mark: Match) -> str:
    """In lower case, with any punctuation."""
    found = _WORD_BEFORE.match(mark.string, 0, mark.start())
    return found[1].lower() if found else ""


def _citation(cited: Match) -> str | None:
    word = word_before(cited)
    lists = [list(map(int, regex.findall(r"\d+", each))) for each in cited[0].split("]")]
    if any(numbers != sorted(set(numbers)) for numbers in lists):
        return None
    if cited.string[cited.start() - 1] == " ":
        return None if word in POINTERS or word[-1:] in "=:" else ""
    return None if word in _ARRAYS or "_" in word or "`" in word else ""


def _broken_word(hyphen: Match) -> str:
    word = word_before(hyphen).lstrip("(\"'“‘")
    return "-" if word in _COMPOUNDING or "-" in word or not hyphen["rest"].islower() else ""


strip_markdown = Marks(
    r"^(?=\W|\w\))|[<>\[\]|#\\【]|[-‐¬](?=\n)|!(?=\[)|\)(?<=\d.)|(?:file)?citeturn",
    {
        # Whole lines: a fence, a rule, the line under a table's head, a link's definition.
        r"^ ?(?:(?:```+|~~~+)[\w+#-]*|[-=*_|:+ ]{3,}|\[[^\[\]]+\]: https?://.*)$": "",
        rf"{_ROW}|\| ?$": "",
        rf"\|(?<={_ROW}.+)|\|(?=.*\| ?$)": ",",
        # Quotations, headings and bullets, and a shell's prompt.
        r"^(?: ?>(?!=| ?\d))* ?(?:#{1,6} |[-*+] (?:\[[ xX]\] )?|[•◦▪‣])": "",
        r"^(?: ?>(?!=| ?\d))+|^ ?\$(?= [a-z.])(?! (?:and|or|is|sign)\b)": "",
        r"(?=#+$)(?<=^ ?#{1,6} .* )#+|(?<= )#{2,6}$": "",
        r"(?<=^ ?\d{1,3})\)(?= )": ".",
        r"^ ?(?P<item>[A-Za-z])\)(?= )": lambda item: f"{item['item'].upper()}:",
        r"(?<=\p{L}{2})[-‐¬]\n(?!(?:and|or|to)\b)(?=(?P<rest>\p{L}))": _broken_word,
        # Citations and footnotes.
        rf"{SOURCE_MARK}|(?<=[a-z.])【\d{{1,3}}】|(?:file)?cite(?:turn\d+[a-z]+\d+)+": "",
        r"\[(?:cite:[\d,\s]+|doc\d+|note \d+|citation needed)\]|\[\^\w+\]:?|(?<=[.,])\[[a-z]\]": "",
        rf"(?<=[.,;!?\"”]){_CITED}(?!\()": _citation,
        rf"(?<=\p{{L}}{{3}}|\b(?:so|it|us|is|be|do|me)){_CITED}(?![(\[]| ?[-+*/=] ?\w)": _citation,
        rf"(?<= ){_CITED}(?=[.,;:!?]| [a-z]{{2}}|\s*\Z)": _citation,
        # A link keeps its label, and an image its description.
        r"""\]\((?:[^()\s]|\([^()\s]*\))*(?:\s"[^"]*")?(?:\)|\Z)""": "]",
        r"(?<=(?<![\w\]])\[[^\[\]]*\p{L}[^\[\]\p{L}]*+\])\[[\w -]{0,40}\]|!(?=\[.*\][(\[])": "",
        r"<(?=(?:https?://|[\w.+-]+@)[^\s<>]+>)|>(?<=<(?:https?://|[\w.+-]+@)[^\s<>]+>)": "",
        # A wrapper of the reply.
        r"(?<!\w)<[a-z_]{3,24}>(?=\w)|^ ?<(?:(?:final_)?answer|response|reply)>": " ",
        r"\\(?=[`*_{}\[\]()#+.!|$%&-])": "",
    },
)
