"""Guesses an English word's part of speech from its neighbours, where its sound depends on it."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SUBJECTS = _words("i you we they he she it who people")
_BEFORE_VERB = _SUBJECTS | _words(
    "to will would shall should can could may might must do does did please let's not never "
    "always often also just cannot"
)
_DETERMINERS = _words(
    "a an the my your his her its our their this these those each every any no some another"
)
_PREPOSITIONS = _words("of in on at for with from by about without into like after before")
_PERFECT = _words("have has had having was were been be is are being already")
_OBJECTS = _DETERMINERS | _words("me him us them it you")
_COPULAS = _words("is was will would sounds seems looks means comes makes works should one way")


def parts_of_speech(before: str, after: str) -> tuple[str, ...]:
    """The lexicon's tags, likeliest first. A neighbour is empty at the edge of a clause."""
    if before in _PERFECT or before.endswith("'ve"):
        return "VBN", "ADJ"
    if before in ("he", "she"):
        return "VBD", "VERB"
    if before in _BEFORE_VERB or before.endswith(("n't", "'ll", "'d")):
        return ("VERB",)
    if before in _DETERMINERS or before in _PREPOSITIONS or before.endswith("'s"):
        return ("ADJ", "NOUN") if after and after not in _PREPOSITIONS else ("NOUN",)
    return ("VERB",) if after in _OBJECTS else ()


def points(before: str, after: str) -> bool:
    """Whether "that" points at something, rather than opening a clause."""
    return not before or not after or before in _PREPOSITIONS or after in _COPULAS
