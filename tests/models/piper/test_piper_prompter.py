"""Piper's text side, as a front end uses it."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from legato.text.phonetics import plain_ipa

FRONT_END = """
import pickle, sys
description = pickle.load(sys.stdin.buffer)
prompter = description.prompter(description.voices[0], description.options())
pickle.dump((prompter.prompt("Far from any tensor."), set(sys.modules)), sys.stdout.buffer)
"""


def prompt(model, text, **options):
    description = model.description
    return description.prompter(description.voices[0], description.options(**options)).prompt(text)


def test_a_front_end_prompts_without_torch(piper_model):
    description = pickle.dumps(piper_model.description)
    answer = subprocess.check_output([sys.executable, "-c", FRONT_END], input=description)
    theirs, modules = pickle.loads(answer)
    assert theirs == prompt(piper_model, "Far from any tensor.")
    assert "torch" not in modules


def test_threads_do_not_mix_their_texts(piper_model):
    texts = [f"This is caller {n}." for n in range(60)]
    with ThreadPoolExecutor(8) as threads:
        together = list(threads.map(lambda text: prompt(piper_model, text), texts))
    assert together == [prompt(piper_model, text) for text in texts]


def test_text_with_no_sound_has_no_prompt(piper_model):
    assert prompt(piper_model, "—") is None


def test_given_phonemes_leave_the_words_around_them_as_they_were(piper_model):
    description = piper_model.description
    prompter = description.prompter(description.voices[0], description.options())
    egg, kit = (prompter.pronounce(plain_ipa(ipa)) for ipa in ("/ˈɛg/", "'kɪt"))
    given = prompt(piper_model, f"Give a {kit}'s bowl the {egg}, please.")
    assert given == prompt(piper_model, "Give a kit's bowl the egg, please.")
    assert prompter.pronounce("好") is None
