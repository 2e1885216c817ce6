import pickle
import subprocess
import sys

import pytest
from seeded_higgs import write_v2

FRONT_END = """
import pickle, sys
description, voice = pickle.load(sys.stdin.buffer)
prompt = description.prompter(voice, description.options()).prompt("Hello there.")
pickle.dump((prompt, "torch" in sys.modules), sys.stdout.buffer)
"""


@pytest.fixture(scope="module")
def v3(endless):
    return endless.description


@pytest.fixture(scope="module")
def v2(load, tmp_path_factory):
    write_v2(folder := tmp_path_factory.mktemp("v2"))
    return load(folder).description


@pytest.fixture(params=["v3", "v2"])
def description(request):
    return request.getfixturevalue(request.param)


def test_another_process_makes_the_same_prompt_without_torch(description, clone):
    sent = pickle.dumps((description, clone))
    reply = subprocess.check_output([sys.executable, "-P", "-c", FRONT_END], input=sent)
    prompt = description.prompter(clone, description.options()).prompt("Hello there.")
    assert pickle.loads(reply) == (prompt, False)


@pytest.mark.parametrize("text", ["", " ", "...", "—", "🙂"])
def test_a_segment_with_no_words_has_no_prompt(description, text):
    assert description.prompter(description.voices[0], description.options()).prompt(text) is None
