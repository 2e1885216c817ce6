"""Tells ordinary words in capitals, such as NOT, from initialisms, such as FBI and the US."""

import re
from collections.abc import Sequence

from .vocabulary import word_classes


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These spell a word too, but in capitals they are nearly always said as letters.
_INITIALISMS = _words(
    "AB ABS AD ADA AG ARB CIS EM ER EST ETA ETC IRA LA LAX MA MM NA OK OP OS OZ PA PI PM PSI ROI "
    "RPM UPS UR VS"
)
# These are letters among ordinary text, and words among capitals.
_MOSTLY_LETTERS = _words("ACT AM DOE DOT ERA LED SAT")
_STATES = _words("AL HI IN ME OH OR")
_PRONOUNS = _words("IT US WHO")
_LOOK_LIKE_WORDS = _INITIALISMS | _MOSTLY_LETTERS | _STATES | _PRONOUNS
_DETERMINERS = _words("the a an my your our their its")
# After these, IT is a department and WHO an organisation.
_BEFORE_BODY = _words("ask call contact email notify in from by")
_TWO_OBJECTS = _words("give send tell show bring")
_NO_COMPOUND = _words("today tonight tomorrow yesterday time back home")
_LABELS = _words("plan option vitamin type grade gate group class part point section hepatitis")
_TOKEN = re.compile(r"⟦[^⟦⟧]*⟧|(?:\w\.){2,}|(\w+)(['’]\w+)?|[,.!?:;]")
_CAPITALS = re.compile(r"([A-Z]{2,})s?")
_ANY_CAPITALS = re.compile("[A-Z]['’]?[A-Z]")
_CLITICS = _words("S T D M LL RE VE")
_VOWEL = re.compile("[AEIOUY]")
# A name as short as this is more often an initialism, unless the text around it is in capitals.
_SHORT_NAME = 3

# In other languages, espeak-ng spells capitals of up to three letters, and says longer ones.
_SHORT_WORDS = {
    language: _words(words)
    for language, words in {
        "de": "AB ALT AM AN AUF AUS BEI BIN BIS DA DAS DEM DEN DER DIE DIR DU EIN ER ES GUT HAT "
        "ICH IHM IHN IHR IM IN IST JA MAL MIR MIT NEU NIE NOT NUN NUR OB OFT SIE SO TAG TUN UM UND "
        "UNS VOM VON VOR WAR WAS WEG WER WIE WIR WO ZU ZUM ZUR",
        "es": "AL ASÍ AÚN CON DA DE DEL DÍA DOS EL ÉL EN ERA ES ESA ESE ESO FIN FUE HA HAY HOY IR "
        "LA LAS LE LES LO LOS MAL MÁS ME MI MIL MIS MUY NI NO NOS OJO POR QUE QUÉ SE SER SI SÍ SIN "
        "SON SU SUS TE TU TÚ TUS UN UNA UNO USE VA VER VEZ YA YO",
        "fr": "AU AUX BAS BON CAR CE CES DE DES DIX DU EAU EN EST ET FIN ICI IL ILS JE LA LÀ LE "
        "LES LUI MA MAL ME MES MOI MON NE NI NON NOS ON ONT OU OÙ OUI PAR PAS PEU QUE QUI SA SE "
        "SES SI SIX SON SUR TA TE TOI TON TU UN UNE VOS",
        "it": "AL CHE CHI CI CON DA DAL DEI DEL DI DUE GIÀ GLI HA HAI HO IL IN IO LA LE LEI LO LUI "
        "MA MAI ME MI MIA MIO NE NEL NO NOI NON ORA PER PIÙ POI PUÒ QUA QUI SE SEI SI SÌ SU SUA "
        "SUL SUO TE TI TRA TRE TU TUA TUO UN UNA UNO VA VIA VOI",
        "nl": "AAN AL ALS BIJ DAN DAT DE DIE DIT EEN ÉÉN EN ER HET IK IN IS JA JE JIJ MAG MET NA "
        "NEE NOG NU OF OM OOK OP TE TOT UIT UW VAN WAT WE WEL WIE ZE ZO",
        "pt": "AO AS ATÉ BEM BOM COM DA DAS DE DEZ DIA DO DOS ELA ELE EM EU FIM FOI HÁ JÁ MAL MAS "
        "ME MEU MIL NA NÃO NAO NEM NO NOS NÓS OS OU POR QUE SE SEM SER SEU SIM SÓ SUA TEM UM UMA "
        "USE VAI VER VEZ",
        "ru": "ВАМ ВАС ВАШ ВСЕ ВСЁ ВЫ ГДЕ ДА ДВА ДВЕ ДЛЯ ДО ЕЩЁ ЗА ИЗ ИЛИ КАК КТО МНЕ МЫ НА НАМ "
        "НАС НЕ НЕТ НИ НО ОН ОНА ОНИ ОТ ПО РАЗ ТАК ТАМ ТРИ ТУТ ТЫ УЖЕ ЧТО ЭТО БЕЗ",
    }.items()
}
_SHORT = re.compile(r"(?<![\w.])[^\W\d_]{2,3}(?!\w|\.\w)")


def lower_capitals(text: str, language: str) -> str:
    """The text with its ordinary words in their usual case. No character moves."""
    primary = language.partition("-")[0]
    if primary == "en":
        return _lower_english(text)
    known = _SHORT_WORDS.get(primary, frozenset())
    return _SHORT.sub(lambda word: word[0].lower() if word[0] in known else word[0], text)


def spells_a_word(initialism: str) -> bool:
    """Whether capitals that ``lower_capitals`` left would be mistaken for a word."""
    return initialism in _LOOK_LIKE_WORDS


def _lower_english(text: str) -> str:
    classes = word_classes()
    if not _ANY_CAPITALS.search(text):
        return text
    tokens = list(_TOKEN.finditer(text))
    words = ["", "", *(token[1] or token[0] for token in tokens), ""]
    lowered = list(text)
    for n, token in enumerate(tokens):
        if token[1] and _is_word(words[n : n + 4], (token[2] or "")[1:]):
            is_name = classes.get(token[1].lower()) == "NNP" or token[1] == "I"
            usual = token[0].capitalize() if is_name else token[0].lower()
            lowered[token.start() : token.end()] = usual
        elif token[2] in ("'S", "’S"):
            lowered[token.end() - 1] = "s"
    return "".join(lowered)


def _is_word(around: Sequence[str], clitic: str) -> bool:
    earlier, before, word, after = around
    if not word.isascii() or not clitic.isascii():
        return False
    if clitic in _CLITICS and word.isupper() and (clitic != "S" or word in ("IT", "WHO")):
        return True
    if word == "A":
        is_article = _kind(after).startswith(("NN", "JJ", "RB", "VBN", "VBG"))
        return is_article and _is_shouted(after) and before.lower() not in _LABELS
    if not (capitals := _CAPITALS.fullmatch(word)):
        return False
    word, shouts = capitals[1], any(map(_is_shouted, (before, after)))
    if word in _INITIALISMS:
        return False
    if word in _PRONOUNS:
        return _is_pronoun(before.lower(), word, after.lower())
    if word in _STATES and before == "," and earlier.istitle() and not _is_shouted(after):
        return _kind(after) not in ("", "CD", "IN", "CC", "VBZ", ",", ".", "?")
    if word == "AM":
        return "I" in (before, after)
    if word in _MOSTLY_LETTERS:
        follows_subject = _kind(before) in ("PRP", "MD")
        return follows_subject or (shouts and before.lower() not in _DETERMINERS)
    if word == "OR" and before.lower() in _DETERMINERS:
        return False
    if _kind(word) == "NNP" and len(word) <= _SHORT_NAME:
        return shouts
    return bool(_kind(word) and _VOWEL.search(word))


def _is_pronoun(before: str, word: str, after: str) -> bool:
    if before in _DETERMINERS:
        return False
    kind = _kind(after)
    # "IT works" and "WHO cares" may be noun and noun by their classes, but are not.
    is_subject = word != "US" and kind == "NNS/VB" and _kind(before) in ("", ",", "CC")
    if kind.startswith("NN") and after not in _NO_COMPOUND and not is_subject:
        return before in _TWO_OBJECTS
    if word == "US":
        return bool(before) and before not in ("in", ",") and not _kind(before).startswith("JJ")
    return before not in _BEFORE_BODY


def _is_shouted(word: str) -> bool:
    return (
        len(word) > 1 and word.isupper() and _kind(word)[:1].isalpha() and word not in _INITIALISMS
    )


def _kind(word: str) -> str:
    """A word's class, a mark itself, and nothing for what is unknown."""
    return word_classes().get(word.lower(), "") if word.isalnum() else word
