"""What the model sees of a word's context. Training and speaking share it."""

import functools
import re
from collections.abc import Sequence

from ..vocabulary import word_classes

# A word, a number, a word whose phonemes were given, or a mark. Clitics are tokens of their own.
TOKEN = re.compile(
    r"(?:ca|wo)n['’]t\b|[^\W\d_]+?(?=n['’]t\b)|n['’]t\b|(?<=\w)['’](?:s|ll|ve|re|d|m)\b|[^\W\d_]+"
    r"|\d+(?:[.,:]\d+)*|⟦[^⟦⟧]*⟧|\S",
    re.IGNORECASE,
)
# How many tokens on each side may tell the topic, or hold the verb that governs a word.
_REACH = 12
_EDGE = "^"
_ENDINGS = (("ly", "RB"), ("ing", "VBG"), ("ed", "VBN"), ("s", "NNS"), ("al", "JJ"), ("ic", "JJ"))
_ALIKE = str.maketrans("’‘“”«»[]{}—–!;", '\'\'""""()(),,.:')
_OPEN_CLASSES = ("NN", "JJ", "VB", "CD", "RB")
_AUXILIARY = re.compile(r"is|are|was|were|be|been|being|am|has|have|had|do|does|did|'ve|'re|'m")
_PASSED_OVER = ("RB", '"', "(")


class Context:
    """A sentence's tokens, each in its plain form and with its class."""

    def __init__(self, tokens: Sequence[str]) -> None:
        self._shapes = list(map(_shape, tokens, [".", *tokens]))
        known = [*map(_classify, tokens, self._shapes), *[(_EDGE, _EDGE)] * (_REACH + 2)]
        # The edges after the last token serve before the first too, at negative indices.
        self.token = known.__getitem__

    def syntax(self, at: int) -> list[str]:
        """What tells any word's part of speech. There are as many of these for every word."""
        (w3, t3), (w2, t2), (w1, t1), _, (v1, u1), (v2, u2), (_, u3) = map(
            self.token, range(at - 3, at + 4)
        )
        shape = self._shapes[at]
        lead_at = self._passing(at, -1, _PASSED_OVER)
        lead, lead_class = self.token(lead_at)
        outer, outer_class = self.token(self._passing(lead_at, -1, _PASSED_OVER))
        opener = self.token(self._passing(at, -1, ("JJ", "NN", "CD", "RB", "-", '"')))
        beyond = self.token(self._passing(at, 1, ("JJ", "NN", "CD", "-", '"')))[1]
        verb, governor = self._verb_before(at)
        # Closed classes are told apart word by word, and open ones are not.
        c3, c2, c1 = _closed(w3, t3), _closed(w2, t2), _closed(w1, t1)
        d1, d2 = _closed(v1, u1), _closed(v2, u2)
        return [
            f"{n} {value}"
            for n, value in enumerate(
                (
                    *(shape, w1, v1, w2, v2, t1, u1, t2, u2, lead, lead_class, w1[-3:], v1[-3:]),
                    *(f"{t2} {t1}", f"{t1} {u1}", f"{u1} {u2}", f"{t3} {t2} {t1}"),
                    *(f"{t2} {t1} {u1}", f"{t1} {u1} {u2}", f"{u1} {u2} {u3}"),
                    *(f"{c2} {c1}", f"{c1} {d1}", f"{d1} {d2}", f"{c3} {c2} {c1}"),
                    *(f"{outer} {lead}", f"{outer_class} {lead_class}", f"{c1} {u1}"),
                    *(f"{shape} {t1}", f"{shape} {u1}", f"{_closed(*opener)} {t1}"),
                    *(f"{u1} {beyond}", f"{verb} {t1}", f"{governor} {verb} {t1}"),
                    f"{self._verb_after(at)} {verb == _EDGE} {t1}",
                )
            )
        ]

    def neighbours(self, at: int) -> list[str]:
        """What tells one heteronym's senses apart, close by."""
        (w2, t2), (w1, t1), _, (v1, u1), (v2, u2) = map(self.token, range(at - 2, at + 3))
        near = (
            *(self._shapes[at], w1, v1, t1, u1, f"{w2} {w1}", f"{v1} {v2}", f"{w1} {v1}"),
            *(f"{t1} {v1}", f"{v1} {u2}", f"{t2} {t1}", f"{t1} {u1} {u2}"),
        )
        return [f"{n} {value}" for n, value in enumerate(near)]

    def topics(self, at: int) -> list[str]:
        """The stems of the words around it that carry meaning."""
        around = (self.token(n) for n in range(at - _REACH, at + _REACH + 1) if n != at)
        stems = (word.removesuffix("s")[:6] for word, kind in around if kind[:2] in _OPEN_CLASSES)
        return sorted(set(stems))

    def _passing(self, at: int, step: int, classes: tuple[str, ...]) -> int:
        """The nearest token on one side that is of none of these classes."""
        places = range(at + step, at + step * _REACH, step)
        return next((n for n in places if not self.token(n)[1].startswith(classes)), -1)

    def _verb_before(self, at: int) -> tuple[str, str]:
        """The class of the nearest verb, and of the token before that."""
        for n in range(at - 1, max(at - _REACH, -1), -1):
            kind = self.token(n)[1]
            if kind.startswith(("VB", "MD", "AUX")) or (self.token(n - 1)[1] == "MD"):
                return kind, self.token(n - 1)[1]
        return _EDGE, _EDGE

    def _verb_after(self, at: int) -> str:
        """The class of whichever comes first of a finite verb and the end of the clause."""
        kinds = (self.token(n)[1] for n in range(at + 1, at + _REACH))
        stops = ("VBZ", "VBD", "VBP", "MD", "AUX", "W", ",", ".", "?", _EDGE)
        return next((kind for kind in kinds if kind.startswith(stops)), "")


def _shape(token: str, before: str) -> str:
    return "lower" if token.islower() else "first" if before in '.!?:"“' else "capital"


@functools.lru_cache(maxsize=4096)
def _classify(token: str, shape: str) -> tuple[str, str]:
    word = token.lower().translate(_ALIKE)
    if word[0] == "⟦":
        return "name", "NNP"
    if not any(map(str.isalnum, word)):
        return word, word
    kind = word_classes().get(word, "")
    # Figures reach the model as words, and are digits in its training data.
    if word[0].isdigit() or (kind == "CD" and word != "one"):
        return "0", "CD"
    if _AUXILIARY.fullmatch(word):
        return word, f"AUX{kind}"
    if shape != "lower" and (not kind or (shape == "capital" and kind.startswith(_OPEN_CLASSES))):
        return word, "NNP"
    return word, kind or next((tag for end, tag in _ENDINGS if word.endswith(end)), "NN")


def _closed(word: str, kind: str) -> str:
    return kind if kind.startswith(_OPEN_CLASSES) else word
