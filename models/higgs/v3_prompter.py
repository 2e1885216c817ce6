"""The text side of Higgs Audio v3, whose tags are single tokens."""

import math
import re
from collections import deque
from typing import Self

import regex

from ...errors import BadOptionError
from ...runtime.transformer.tokenizer import TextTokenizer
from ..description import Reference, Voice
from .prompter import HiggsOptions, HiggsPrompt, HiggsPrompter, split_at_first_word
from .v3_manner import tags_for

_CONTROL_TAG = re.compile(r"<\|(?:emotion|style|sfx|prosody|env):\w+\|>")
# A tag that lasts until another of its category. The others, sounds and pauses, act once.
_LASTING = re.compile(r"<\|(emotion|style|env|prosody:(?:speed|pitch|expressive))")
_EMOTION = re.compile(r"<\|emotion:\w+\|>\s*")
# In a script with no spaces, two characters stand in for it.
_FIRST_WORD = regex.compile(
    r"(?:(?:(?=[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=SA}])\X){1,2}\p{P}*|[^\s<]+)\s*"
)
# The model makes a sound by reading it written out after the tag.
_WRITTEN = {
    "<|sfx:burping|>": "Burp",
    "<|sfx:cough|>": "Ahem",
    "<|sfx:crying|>": "Sob",
    "<|sfx:humming|>": "Hmm",
    "<|sfx:laughter|>": "Haha",
    "<|sfx:screaming|>": "Aaah",
    "<|sfx:sigh|>": "Uh",
    "<|sfx:sneeze|>": "Achoo",
    "<|sfx:sniff|>": "Sff",
}
_LAUGHTER = "<|sfx:laughter|>"
_MOST_WAITING = 4
# About what each does to the pace, by the model's card.
_SPEED_TAGS = {
    0.65: "<|prosody:speed_very_slow|>",
    0.85: "<|prosody:speed_slow|>",
    1.0: "",
    1.2: "<|prosody:speed_fast|>",
    1.4: "<|prosody:speed_very_fast|>",
}


class V3Vocabulary:
    """A checkpoint's tokenizer, and those of its structural tokens that users may type."""

    def __init__(self, tokenizer: TextTokenizer) -> None:
        self._tokenizer = tokenizer
        self.tag_ids = {k: v for k, v in tokenizer.structural.items() if _CONTROL_TAG.fullmatch(k)}
        self.tags = re.compile("|".join(map(re.escape, self.tag_ids)) or "(?!)")

    def encode(self, text: str) -> list[int]:
        ids, start = [], 0
        for tag in self.tags.finditer(text):
            ids += [*self._tokenizer.encode(text[start : tag.start()]), self.tag_ids[tag[0]]]
            start = tag.end()
        return ids + self._tokenizer.encode(text[start:])


class V3Prompter(HiggsPrompter):
    _lasting = _LASTING

    def __init__(
        self, vocabulary: V3Vocabulary, voice: Voice | Reference, options: HiggsOptions
    ) -> None:
        super().__init__(voice, options, vocabulary.tags)
        speed = _speed_tag(options.speed)
        if speed and speed not in vocabulary.tag_ids:
            raise BadOptionError("speed", f"this checkpoint has no {speed} tag; leave it at 1")
        self._vocabulary = vocabulary
        self._in_force = _by_category([*tags_for(options.instructions, vocabulary.tag_ids), speed])
        self._of_options = dict(self._in_force)
        self._waiting: deque[str] = deque(maxlen=_MOST_WAITING)  # pauses with no words yet
        if _LAUGHTER in vocabulary.tag_ids:
            self.laughter = _LAUGHTER + _WRITTEN[_LAUGHTER]

    def shows(self, emotion: str) -> bool:
        return bool(tags_for(emotion, self._vocabulary.tag_ids))

    def succeed(self, earlier: Self) -> None:
        """Tags in the text stay in force, unless the option of their category has changed."""
        was, now = earlier._of_options, self._of_options
        kept = {c: tag for c, tag in earlier._in_force.items() if was.get(c) == now.get(c)}
        self._in_force, self._waiting = now | kept, earlier._waiting

    def prompt(self, spoken: str) -> HiggsPrompt | None:
        tags = self._vocabulary.tags
        lead, words = split_at_first_word(spoken, tags)
        leading = tags.findall(lead)
        replaced = _by_category(leading)
        carried = [tag for category, tag in self._in_force.items() if category not in replaced]
        self._in_force |= _by_category(tags.findall(spoken))
        if not words:
            if _WRITTEN.keys().isdisjoint(leading):
                self._waiting += (tag for tag in leading if not _LASTING.match(tag))
                return None
            spoken = tags.sub(lambda tag: tag[0] + _WRITTEN.get(tag[0], ""), spoken)
        text = "".join([*carried, *self._waiting, spoken])
        self._waiting.clear()
        if isinstance(self._voice, Reference):
            text = _with_emotion_later(*split_at_first_word(text, tags))
        return self._prompt(text, speaker=0 if words else None)

    def _encode(self, text: str) -> list[int]:
        return self._vocabulary.encode(text)


def _with_emotion_later(lead: str, words: str) -> str:
    """An emotion before the first word can replace a cloned speaker, so it goes after that word."""
    emotions, first = _EMOTION.findall(lead), _FIRST_WORD.match(words)
    if not (emotions and first):
        return lead + words
    rest = words[first.end() :]
    emotion = emotions[-1].strip() if rest and not _EMOTION.match(rest) else ""
    return _EMOTION.sub("", lead) + first[0] + emotion + rest


def _by_category(tags: list[str]) -> dict[str, str]:
    """The last lasting tag of each category."""
    return {lasting[1]: tag for tag in tags if (lasting := _LASTING.match(tag))}


def _speed_tag(speed: float) -> str:
    return _SPEED_TAGS[min(_SPEED_TAGS, key=lambda pace: abs(math.log(pace / speed)))]
