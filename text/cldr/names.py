"""Abbreviations, and the Roman numerals of rulers, centuries and chapters."""

import re

from ..numerals import roman
from ..speller import begins
from ..tokens import Role, Token, any_of, lead
from .words import LocaleWords

_CENTURY = re.compile(r"(?i)siècles?|secol[oi]")
_NEED_NO_DOT = ("Dr", "Mme", "Mlle", "Mmes")


class Names:
    """The classes of one locale."""

    def __init__(self, words: LocaleWords) -> None:
        self._words, self._grammar = words, words.grammar
        grammar = words.grammar
        self._numbered = re.compile(f"(?i){grammar.numbered}")
        self._dative_lead = lead(f"{grammar.dative_lead}|unter")
        self._shape = re.compile("(?i)" + any_of(grammar.abbreviations).replace(r"\.\ ", r"\. ?"))
        self._abbreviations = {
            form.replace(" ", ""): said
            for short, said in grammar.abbreviations.items()
            for form in (
                short,
                short[0].upper() + short[1:],
                short[:2] if len(short) < 3 else short.lower(),
            )
        }

    @begins(r"\w+\|[.°º/]|(?:Dr|Mmes?|Mlle|[Aa]d)\|")
    def abbreviation(self, word: Token) -> bool:
        """One that could be a word or an initial needs its dot."""
        if word.left.text == "." or not (shape := word.match(self._shape)):
            return False
        written, last = shape.groups[0].replace(" ", ""), shape.last
        sure = last.dot is not last or last is not word or written in _NEED_NO_DOT
        if word.is_letter and last is word:
            sure = sure and word.dot.next.text.istitle()
        if written == "Max" and not word.dot.next.is_figure:
            return False  # It is a name too.
        said = self._abbreviations.get(written)
        return sure and said is not None and word.expand(said, last=last)

    @begins(r"[IVXLⅠ-ⅿ]")
    def numeral(self, word: Token) -> bool:
        """Louis XIV, capítulo IV and XVIIIe siècle."""
        words, before = self._words, word.prev
        written = word.text.rstrip("èmerᵉʳ")
        if not (value := roman(written)):
            return False
        if ending := word.text[len(written) :]:
            marks = self._grammar.ordinal_marks
            form = next((marks[mark] for mark in marks if re.fullmatch(mark, ending)), "")
            sure = len(written) > 1 or word.text in ("Ier", "Ire", "Ve", "Xe")
            return bool(form) and sure and word.say(words.spell(value, form))
        if word.right.is_alnum or word.right.text in ("-", "/") or not word.stands_apart:
            return False
        if self._numbered.fullmatch(before.text):
            return word.say(words.spell(value), Role.NUMBER)
        if _CENTURY.fullmatch(word.next.text) or _CENTURY.fullmatch(before.text):
            return word.say(words.ordinal(value))
        if before.text.istitle() and not before.is_letter and value < 40:
            return self._ruler(word, value)
        return len(written) > 2 and value < 40 and word.say(words.spell(value))

    def _ruler(self, numeral: Token, value: int) -> bool:
        words, name = self._words, numeral.prev
        dotted, after = numeral.dot is not numeral, numeral.dot.next.text
        initial = dotted and after.istitle() and after not in words.openers
        if numeral.is_letter and (initial or name.text == "Malcolm"):
            return False
        feminine = name.text.endswith(("a", "beth", "bel"))
        if not self._grammar.ordinal_leads:
            if value > self._grammar.ordinal_rulers:
                return numeral.say(words.spell(value))
            form = "ordinal-feminine" if feminine else "ordinal-masculine"
            return numeral.say(self._grammar.ruler_article + words.spell(value, form))
        if not dotted:
            return not numeral.is_letter and numeral.say(words.spell(value))
        declined = name.follows(self._dative_lead)  # "von Heinrich dem Achten"
        article = (("der", "die"), ("dem", "der"))[declined][feminine]
        nth = words.spell(value, "ordinal-n" if declined else "ordinal")
        return numeral.expand(f"{article} {nth.title()}")
