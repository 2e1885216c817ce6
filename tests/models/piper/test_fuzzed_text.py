"""A few seconds of ``tests/support/text_fuzz.py``."""

from itertools import islice

from text_fuzz import VOICES, cases, check


def test_generated_text_is_prompted_in_every_language():
    for case in islice(cases(seed=0), 0, 5 * len(VOICES), 3):
        check(*case)
