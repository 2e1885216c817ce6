"""Common English words and names, each with the parts of speech that it may be."""

import functools
import lzma
from pathlib import Path

# After a header with its sources and licences, each line has a class and then its words.
FILE = Path(__file__).with_name("vocabulary.txt.xz")


@functools.cache
def word_classes() -> dict[str, str]:
    """By word, in lower case. A class is a Penn Treebank tag, or two of them such as "NN/VB"."""
    classes: dict[str, str] = {}
    for line in lzma.decompress(FILE.read_bytes()).decode().splitlines():
        if not line.startswith("#"):
            name, *words = line.split()
            classes |= dict.fromkeys(words, name)
    return classes
