"""In every language, each word that is shown as spoken reaches the model as phonemes."""

import random

import pytest
from seeded_kokoro import SYMBOLS
from text_fuzz import config
from texts import spoken

from legato.models.description import ModelOptions, Voice
from legato.models.gpt_sovits.text import english
from legato.models.kokoro.prompter import KokoroPrompter
from legato.models.piper.prompter import PiperPrompter
from legato.text.visemes import viseme

# Short words run together, and repeated ones are easily taken for each other.
WORDS = {
    "en-US": "a the of in for to I it is that was have been read close-up NOT FBI Zorblax",
    "en-GB": "a the of in for to I it is there are far law and record-high NOT BBC Zorblax",
    "es": "a y o e el la de en que un al ha he agua otro NO",
    "fr-FR": "à a y et ou le la les de des un en est il ont eu amis l'eau qu'il NE",
    "it": "a e è o i il la di in un che ha ho l'ora anche NON",
    "pt-BR": "a e é o as os de do em um uma que há não CEP SIM",
    "hi": "है और का की के में से को एक यह नहीं आप ओ आ",
}
ESPEAK = {"en-US": "en-us", "en-GB": "en", "fr-FR": "fr", "pt-BR": "pt-br"}
MORE = {"de": "a in im an und der die ein zu es ob NIE", "ru": "а и в к с у о я не на он это НЕТ"}
OPTIONS = ModelOptions(phonemes=True)


def kokoro(language):
    symbols = {symbol: n for n, symbol in enumerate(SYMBOLS)}
    return KokoroPrompter(symbols, Voice("v", "v", language), OPTIONS)


def piper(language):
    return PiperPrompter(config(ESPEAK.get(language, language)), Voice("v", "v", language), OPTIONS)


def texts(language, count):
    words, rng = (WORDS | MORE)[language].split(), random.Random(0)
    for _ in range(count):
        digits = "".join(rng.choices(rng.choice(["01", "013", "0123456789"]), k=9))
        figure = rng.choice([digits, f"{digits[:5]}-{digits[5:8]}", " ".join(digits)])
        parts = [word + rng.choice(["", "", "", ","]) for word in rng.choices(words, k=8)]
        parts.insert(rng.randrange(9), figure)
        yield spoken(" ".join(parts), language)


@pytest.mark.parametrize(
    ("family", "language"),
    [*((kokoro, each) for each in WORDS), *((piper, each) for each in WORDS | MORE)],
)
def test_each_spoken_word_gives_phonemes(family, language):
    prompter = family(language)
    for text in texts(language, 30):
        prompt, phonemes = prompter.prompt(text), prompter.phonemes()
        for word, own, edges in zip(text.split(), phonemes, prompt.words, strict=True):
            assert own or not any(map(str.isalnum, word)), (word, text)
            assert len(edges) == max(len(own), 1) + 1 and list(edges) == sorted(edges)
            assert "sil" not in map(viseme, own), own


@pytest.mark.parametrize("family", [kokoro, piper])
def test_a_repeated_digit_keeps_its_own_sounds(family):
    prompter, words = family("pt-BR"), ["zero", "um", "três", "um", "zero,", "um", "zero", "zero"]
    prompter.prompt(" ".join(["O", "CEP", "é", *words]))
    assert "".join(own[0].strip("ˈˌ")[0] for own in prompter.phonemes()[3:]).replace("ũ", "u") == (
        "zutuzuzz"
    )


@pytest.mark.parametrize("family", [kokoro, piper])
@pytest.mark.parametrize(
    ("text", "word", "expected"),
    [
        ("Do NOT take this.", 1, "n ɑ t"),
        ("STOP IT NOW AND CALL US", 1, "ɪ t"),
        ("STOP IT NOW AND CALL US", 5, "ʌ s"),
        ("Ask the WHO first.", 2, "d ʌ b ə l j u eɪ tʃ oʊ"),
        ("My parents live.", 2, "l ɪ v"),
        ("I read it yesterday.", 1, "ɹ ɛ d"),
        ("It is a well-read paper.", 3, "w ɛ l ɹ ɛ d"),
        ("The wind's cold.", 1, "w ɪ n d z"),
        ("Shh, she sleeps.", 0, "ʃ ʃ"),
    ],
)
def test_both_families_say_the_same_word(family, text, word, expected):
    prompter = family("en-US")
    prompter.prompt(text)
    assert [each.strip("ˈˌː") for each in prompter.phonemes()[word]] == expected.split()


@pytest.mark.parametrize("family", [kokoro, piper])
def test_phonemes_are_plain_ipa(family):
    prompter = family("en-US")
    prompter.prompt("Boys change.")
    assert prompter.phonemes()[1] == ["tʃ", "ˈeɪ", "n", "dʒ"]
    assert list(map(viseme, prompter.phonemes()[0])) == ["PP", "oh", "SS"]


def test_gpt_sovits_says_capitals_as_words_too():
    assert english.read("It is VERY hot") == english.read("It is very hot")
    assert english.read("Ask the US") != english.read("Ask the us")


@pytest.mark.parametrize("family", [kokoro, piper])
def test_the_letters_of_a_code_stay_letters(family):
    prompter = family("en-US")
    prompter.prompt(" ".join(prompter.dictate(["A", "IT-two", "A-four."])))
    said = [" ".join(each.strip("ˈˌː") for each in own) for own in prompter.phonemes()]
    assert said[:2] == ["eɪ", "aɪ t i t u"] and said[2].startswith("eɪ f")
