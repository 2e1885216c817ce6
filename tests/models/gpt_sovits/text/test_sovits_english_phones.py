"""English, judged by the reference's own front end."""

import gpt_sovits_text_reference as reference
import pytest

from legato.models.gpt_sovits.text import english, english_words

SENTENCES = [
    "The quick brown fox jumps over the lazy dog.",
    "Hello, world! How are you today?",
    "The government has several interesting solutions for the president's office.",
    "I can't believe they've gone, and she'll never know.",
    "A man and a plan, from A to Z.",
    "Hermione met Siobhan and Ashanti in Reykjavik.",
    "NASA's GPU runs AI on an iPhone, with ChatGPT and json.",
    "Ask O'Brien or McDonald about the xq and zzt.",
    "The zorblax's snarfle, the flimp's quazz, and the blorch's grib.",
    "A textbookshelf of cloudnative microservices.",
    "Pneumonoultramicroscopic supercalifragilistic.",
    "A well-known, state-of-the-art idea.",
    'He said, "wait" then (softly) go... now?!',
    "Well, the dogs' bowls are all empty.",
    "A naïve café in São Paulo.",
    "Fruit, e.g. apples, i.e. food.",
    "I have 3 cats, 42 hens and 100 bees.",
    "It cost $6.24 in 1998, $1 in 2005 and $15 in 2024.",
    "The 21st try took 3.14 days, or 50% more.",
    "Hi",
    "Oh.",
]
# What a tagger should say of each homograph. NLTK's own needs a download.
HOMOGRAPHS = [
    ("Please record it.", {"record": "VB"}),
    ("The record is long.", {"record": "NN"}),
    ("I will read it.", {"read": "VB"}),
    ("She has read it.", {"read": "VBN"}),
    ("They live here.", {"live": "VBP"}),
    ("It is a live show.", {"live": "JJ"}),
    ("Close the door.", {"close": "VB"}),
    ("We are close.", {"close": "JJ"}),
    ("The content of a complex book.", {"content": "NN", "complex": "JJ"}),
    ("We used to sing.", {"used": "VBD"}),
    ("It was used twice.", {"used": "VBN"}),
]


@pytest.mark.parametrize(("text", "tags"), [(text, {}) for text in SENTENCES] + HOMOGRAPHS)
def test_english_equals_the_reference(text, tags):
    assert english.read(text) == reference.clean_text(text, "en", tags)[0]


def test_the_dictionary_is_the_references():
    assert english_words._lines() == reference.english_entries()


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("don’t", "don't"),
        ("yes，no", "yes, no"),
        ("this/that", "this that"),
        ("well - no", "well, no"),
        ('He said, "wait"; then (softly): go', "He said, wait, then softly, go"),
        ("Well… the bowls — all empty—so -- no – yes", "Well. the bowls, all empty, so, no, yes"),
        ("What? — Note : London–Paris…", "What? Note, London Paris."),
        ("It is VERY good, NOT bad", "It is very good, not bad"),
        ("R&D in C++", "R and D in C plus plus"),
        ("1,250 at 13:05", "one thousand two hundred fifty at thirteen oh five"),
        ("Straße, Москва", "Strasse, Moskva"),
        ("all good :) .", "all good."),
    ],
)
def test_what_the_reference_loses_is_kept(written, read):
    assert english.read(written) == reference.clean_text(read, "en")[0]
