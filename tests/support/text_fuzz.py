"""Sends generated text through the segmenter, the reader and the real phonemiser.

python tests/support/text_fuzz.py [--seconds 600] [--seed N] [VOICE ...]

A finding is an exception, a worker's death or time-out, word spans out of order, or a text that
changes how the next one is read. Seconds are of CPU time, the workers' included.
"""

import argparse
import itertools
import random
import sys

import psutil
from piper.phoneme_ids import DEFAULT_PHONEME_ID_MAP
from texts import passages, read

from legato.models.description import ModelOptions, Voice
from legato.models.piper.config import VoiceConfig
from legato.models.piper.prompter import PiperPrompter
from legato.text.reading import Reader

# Each espeak-ng voice, with words and affixes of its own.
VOICES = {
    "en-us": "the un re 's ness ing ed ly less ful Mr w",
    "en-gb-x-rp": "of un over 's ness ment s St",
    "de": "ver un ge über zu ung heit lich chen ß",
    "fr": "l' d' qu' é re ment aient œ",
    "es": "des mente ñ ¿ ¡ º",
    "pt-br": "ão des mente ª ç",
    "it": "l' dell' issimo è",
    "nl": "ge ver ont be heid 'n ij",
    "pl": "nie prze szcz ą w z",
    "cs": "ne nej ř v k",
    "hu": "meg leg ő -án ban dzs",
    "fi": "epä kin ssä ää",
    "tr": "ler 'in ğ İ ı",
    "ru": "не пере щ я ь ся в",
    "uk": "не ї щ 'я",
    "el": "αι ου ς ά",
    "ar": "ال و ب لا ّ ة",
    "fa": "می ها \u200c ی",
    "hi": "क क्ष ि ं । ७",
    "ml": "ക ന്\u200d ു ൭",
    "ka": "ა წყ",
    "vi": "nghiêng ở đ",
    "cmn": "好 中国 ， 。 ni3",
    "ko": "한 아 값 ㄱ",
}
_MARKS = (
    "a A é x I V M 0 1 7 9 00 777 1,000 3.14 . . . .. ... , ; : ! ? ' ’ \" - -- — _ ( ) [ ] [[ ]] "
    "< > / \\ $ € % & @ # * + = ^ √ ² ½ ° ﷺ ⣿ 😀 👨\u200d👩\u200d👧 𐐀 あ я ก ՞ \u00ad \u200b "
    "\u0301 \x00 \x01 \x0118Y \x02 \x08 \ud800"
)
_COMMON = [*_MARKS.split(" "), *" " * 12, "\n", "\t", ". ", ", "]
_PROBE = "Good day, 21 times."


def config(espeak_voice, **fields):
    published = {"audio": {"sample_rate": 16_000}, "espeak": {"voice": espeak_voice}}
    published["phoneme_id_map"] = DEFAULT_PHONEME_ID_MAP
    return VoiceConfig.model_validate(published | fields)


def prompt(config, text, normalize=True):
    return PiperPrompter(config, Voice("", ""), ModelOptions(normalize=normalize)).prompt(text)


def make_text(chance, voice):
    """Short patterns, often repeated, since it is repetition that fills a buffer."""

    def atom():
        if (roll := chance.random()) < 0.1:
            return chr(chance.randrange(chance.choice([0x250, 0x3100, 0x20000])))
        return chance.choice(VOICES.get(voice, "a").split() if roll < 0.45 else _COMMON)

    patterns = (
        "".join(atom() for _ in range(chance.randint(1, 4))) * chance.choice([1, 1, 3, 20, 80, 300])
        for _ in range(chance.randint(1, 6))
    )
    return "".join(patterns)[:600]


def check(voice, text, normalize):
    voice_config = config(voice)
    before = prompt(voice_config, _PROBE)
    segments = passages(text, language=voice_config.language)
    reader = Reader(language=voice_config.language, normalize=normalize)
    # The text also goes whole and unread, so that the phonemiser relies on nothing before it.
    for spoken in [*(read(reader, segment).spoken for segment in segments), text]:
        if (found := prompt(voice_config, spoken, normalize)) and found.words is not None:
            edges = [0, *itertools.chain(*found.words), sum(map(len, found.parts))]
            assert len(found.words) == len(spoken.split()), "a word has no span"
            assert edges == sorted(edges), "the spans are out of order"
    assert prompt(voice_config, _PROBE) == before, "the next text is read differently"


def cases(seed, voices=tuple(VOICES)):
    chance = random.Random(seed)
    for voice in itertools.cycle(voices):
        # A few at a time, since a change of voice loads a dictionary.
        for _ in range(5):
            yield voice, make_text(chance, voice), chance.random() < 0.5


def _cpu_seconds():
    this = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (this, *this.children()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("voices", nargs="*", default=list(VOICES))
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 32))
    arguments, findings = parser.parse_args(), 0
    for count, case in enumerate(cases(arguments.seed, arguments.voices), start=1):
        try:
            check(*case)
        except Exception as error:
            findings += 1
            print(f"check{case!r}: {error!r}", flush=True)
        if count % 20 == 0 and _cpu_seconds() > arguments.seconds:
            break
    print(f"seed {arguments.seed}: {findings} findings in {count} texts")
    sys.exit(findings > 0)


if __name__ == "__main__":
    main()
