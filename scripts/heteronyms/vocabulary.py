"""Writes text/vocabulary.txt.xz from Brill's lexicon, as the package textblob holds it.

python scripts/heteronyms/vocabulary.py textblob/en/en-lexicon.txt
"""

import lzma
import re
import sys
from collections import defaultdict
from pathlib import Path

import wordsegment

from legato.models.kokoro.lexicon import load_lexicon
from legato.text.vocabulary import FILE

WORDS = 32_000
# Many words as short as this are initialisms in lower case, so misaki must know them too.
SHORT = 4
HEADER = """\
# From the lexicon of Eric Brill's tagger, version 1.14, under the MIT licence. Copyright 1993 by
# the Massachusetts Institute of Technology and the University of Pennsylvania. It includes words
# from the Twitter part-of-speech data of Kevin Gimpel and others, Carnegie Mellon University, under
# CC BY 3.0.
"""
CLITICS = {
    "n't": "RB",
    "'s": "POS",
    "'ll": "MD",
    "'d": "MD",
    "'ve": "VBP",
    "'re": "VBP",
    "'m": "VBP",
}
# The lexicon is of newspapers, where these are names or have another tag than in speech.
SPOKEN = {"please": "RB", "i": "PRP", "cannot": "MD", "can't": "MD", "won't": "MD"}


def read_lexicon(path):
    """Each word's likeliest tag. A name counts if it is no other word, and an initialism never."""
    rows = [line.split()[:2] for line in path.read_text().splitlines() if not line.startswith(";")]
    tags = {word.lower(): tag for word, tag in rows if re.fullmatch("[A-Z][a-z]{2,}", word)}
    tags |= {word: tag for word, tag in rows if re.fullmatch("[a-z]+", word)}
    return {word: tag.split("|")[0] for word, tag in tags.items()}


def word_class(word, tags):
    """The lexicon has one tag a word. Its other forms show whether it may have a second."""
    tag = tags[word]
    stem = word[:-1] if tag in ("NNS", "VBZ") else word
    stems = stem.removesuffix("e"), stem + stem[-1:]
    is_verb = any(tags.get(each + "ed") in ("VBD", "VBN") for each in stems)
    if tag in ("NN", "NNS", "JJ") and is_verb:
        return f"{tag}/VB"
    if tag in ("VB", "VBP"):
        return "VB/NN" if tags.get(word + "s") == "NNS" else "VB" if is_verb else tag
    return tag


def main():
    tags = read_lexicon(Path(sys.argv[1]))
    lexicon = load_lexicon("us")
    for word in [word for word in tags if len(word) <= SHORT and tags[word] != "NNP"]:
        if not (lexicon.get(word) or lexicon.stem(word)):
            del tags[word]
    wordsegment.load()
    commonest = sorted(tags, key=lambda word: -wordsegment.UNIGRAMS.get(word, 0))[:WORDS]
    classes = {word: word_class(word, tags) for word in commonest} | CLITICS | SPOKEN
    members = defaultdict(list)
    for word, name in sorted(classes.items()):
        members[name].append(word)
    lines = "".join(f"{name} {' '.join(words)}\n" for name, words in sorted(members.items()))
    FILE.write_bytes(lzma.compress((HEADER + lines).encode()))


if __name__ == "__main__":
    main()
