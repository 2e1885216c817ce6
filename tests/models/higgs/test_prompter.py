import pickle
import subprocess
import sys
from contextlib import closing

import pytest
from listening import speak
from seeded_higgs import write_v2
from tokenizers import Tokenizer

from legato.models.higgs.narrator import HiggsNarrator
from legato.session.config import ServiceConfig
from legato.session.service import Service
from legato.text.reading import Reader
from legato.text.segmenter import Segmenter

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
def v2_folder(tmp_path_factory):
    write_v2(folder := tmp_path_factory.mktemp("v2"))
    return folder


@pytest.fixture(scope="module")
def v2(load, v2_folder):
    return load(v2_folder).description


@pytest.fixture(params=["v3", "v2"])
def description(request):
    return request.getfixturevalue(request.param)


def test_another_process_makes_the_same_prompt_without_torch(description, clone):
    sent = pickle.dumps((description, clone))
    reply = subprocess.check_output([sys.executable, "-P", "-c", FRONT_END], input=sent)
    prompt = description.prompter(clone, description.options()).prompt("Hello there.")
    assert pickle.loads(reply) == (prompt, False)


def test_only_v2_needs_a_clip_s_words(v2, v3):
    assert (v2.needs_transcript, v3.needs_transcript) == (True, False)


@pytest.mark.parametrize("text", ["", " ", "...", "—", "🙂"])
def test_a_segment_with_no_words_has_no_prompt(description, text):
    assert description.prompter(description.voices[0], description.options()).prompt(text) is None


def prompted(description, folder, *flushes, voice=None, **options):
    """What the model reads in each segment, once the text has been cut and cleaned up."""
    segmenter, reader = Segmenter(tags=description.tags), Reader(tags=description.tags)
    prompter = description.prompter(voice or description.voices[0], description.options(**options))
    segments = [segment for text in flushes for segment in segmenter.push(text) + segmenter.flush()]
    prompts = [prompter.prompt(reader.read(segment.text).spoken) for segment in segments]
    decode = Tokenizer.from_file(str(folder / "tokenizer.json")).decode
    return [decode(list(p.text), skip_special_tokens=False).strip() for p in prompts if p]


AWE, FEAR, WHISPER = "<|emotion:awe|>", "<|emotion:fear|>", "<|style:whispering|>"
LOW, SLOW, FAST = (f"<|prosody:{name}|>" for name in ("pitch_low", "speed_slow", "speed_fast"))
SIGH, PAUSE = "<|sfx:sigh|>", "<|prosody:pause|>"


@pytest.mark.parametrize(
    ("flushes", "expected"),
    [
        ([f"{AWE}{LOW}{SLOW}Look. Up."], [f"{AWE}{LOW}{SLOW}Look.", f"{AWE}{LOW}{SLOW}Up."]),
        (
            [f"{AWE}{WHISPER}Look. {FEAR}Run. Now."],
            [f"{AWE}{WHISPER}Look.", f"{WHISPER}{FEAR}Run.", f"{FEAR}{WHISPER}Now."],
        ),
        ([f"{AWE}Look. Oh {FEAR}no. Run."], [f"{AWE}Look.", f"{AWE}Oh {FEAR}no.", f"{FEAR}Run."]),
        ([f"{SIGH}Uh, well {PAUSE}fine. Go."], [f"{SIGH}Uh, well {PAUSE}fine.", "Go."]),
        ([f"Done. {AWE}"], ["Done."]),
        ([f"Done. {PAUSE}"], ["Done."]),
        ([f"Wait. {AWE}{PAUSE}", "Look. Up."], ["Wait.", f"{AWE}{PAUSE}Look.", f"{AWE}Up."]),
        ([f"{AWE}Done. {SIGH}"], [f"{AWE}Done.", f"{AWE}{SIGH}Uh"]),
        ([PAUSE] * 50 + ["Go."], [f"{PAUSE * 4}Go."]),
    ],
)
def test_v3_tags_last_by_category_and_none_is_left_without_words(
    v3, endless_folder, flushes, expected
):
    assert prompted(v3, endless_folder, *flushes) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{FEAR}{LOW}Run, now. Go on.", [f"{LOW}Run, {FEAR}now.", f"{LOW}Go {FEAR}on."]),
        (f"{FEAR} Run. Go {AWE}on.", ["Run.", f"Go {AWE}on."]),
        (f"{FEAR}{SIGH}Uh, no.", [f"{SIGH}Uh, {FEAR}no."]),
        (f"{FEAR}快点跑吧。", [f"快点{FEAR}跑吧。"]),
    ],
)
def test_an_emotion_follows_a_clones_first_word(v3, endless_folder, clone, text, expected):
    assert prompted(v3, endless_folder, text, voice=clone) == expected


def test_a_new_delivery_or_speaker_opens_a_segment(v3, v2):
    def follows(model, text):
        return model.prompter(model.voices[0], model.options()).may_follow("Hi.", text)

    assert follows(v3, f"{SIGH}Uh, no.") and follows(v2, "[laugh] No.")
    assert not (follows(v3, f"{AWE}Look.") or follows(v3, SIGH) or follows(v2, "[SPEAKER1] No."))


def test_v2_text_is_cleaned_as_its_makers_script_does(v2, v2_folder):
    def read(text, **options):
        prompt = v2.prompter(v2.voices[0], v2.options(**options)).prompt(text)
        return Tokenizer.from_file(str(v2_folder / "tokenizer.json")).decode(prompt.text).strip()

    assert read("他说：“好，走吧（快）……”") == '他说:"好, 走吧 快 ......"'
    assert read("It is (about) twenty°C") == "It is about twenty degrees Celsius."
    assert read("Well,") == "Well," and read("(As is)", normalize=False) == "(As is)"


def test_a_typed_speed_replaces_the_option(v3, endless_folder):
    expected = [f"{SLOW}One.", f"{FAST}Two.", f"{FAST}Three."]
    assert prompted(v3, endless_folder, f"One. {FAST}Two. Three.", speed=0.9) == expected


MUSIC = "<SE_s>[Music]</SE_s> {} <SE_e>[Music]</SE_e>".format
LAUGH = "<SE>[Laughter]</SE>"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "[SPEAKER0] Hi. All well?\n[SPEAKER1]\nYes. Thanks. [SPEAKER0]",
            ["[SPEAKER0] Hi.", "[SPEAKER0] All well?", "[SPEAKER1] Yes.", "[SPEAKER1] Thanks."],
        ),
        ("[music start] One. Two. [music end] Three.", [MUSIC("One."), MUSIC("Two."), "Three."]),
        ("[music start] One. [music end]", [MUSIC("One.")]),
        (
            "So [music start] one. Two [music end] three.",
            [f"So {MUSIC('one.')}", f"{MUSIC('Two')} three."],
        ),
        ("[laugh] Good. Yes. [laugh]", [f"{LAUGH} Good.", "Yes.", LAUGH]),
    ],
)
def test_v2_speakers_and_spans_reach_every_segment_in_them(v2, v2_folder, text, expected):
    assert prompted(v2, v2_folder, text) == expected


@pytest.mark.parametrize(
    ("options", "tags"),
    [
        ({"instructions": "Scared, then amazed. Whisper slowly."}, FEAR + WHISPER + SLOW),
        ({"instructions": "Don't whisper, and never sound afraid. Deep voice."}, LOW),
        ({"instructions": "Slowly.", "speed": 1.2}, FAST),
        ({"instructions": "Angry, which this checkpoint lacks. <|audio|>"}, ""),
        ({"speed": 1.05}, ""),
    ],
)
def test_instructions_and_speed_become_the_nearest_tags(v3, endless_folder, options, tags):
    assert prompted(v3, endless_folder, "One. Two.", **options) == [f"{tags}One.", f"{tags}Two."]


def test_a_change_of_speed_keeps_the_other_tags_in_force(v3):
    def prompter(**options):
        return v3.prompter(v3.voices[0], v3.options(**options))

    slow, usual = prompter(speed=0.8), prompter()
    slow.prompt(f"{AWE}Look.")
    usual.succeed(slow)
    assert usual.prompt("Up.") == prompter().prompt(f"{AWE}Up.")


@pytest.mark.anyio
async def test_cartesias_emotion_tag_becomes_the_models_own(endless, monkeypatch):
    begun, begin = [], HiggsNarrator.begin
    monkeypatch.setattr(HiggsNarrator, "begin", lambda *both: begun.append(both) or begin(*both))
    text = '<emotion value="scared"/>Run. <emotion value="neutral"/>Now.'
    with closing(Service([endless], ServiceConfig())) as service:
        begun.clear()
        await speak(service, text, max_frames=2)
    description = endless.description
    (narrator, first), (same, second) = begun
    assert same is narrator
    for said, prompt in ((f"{FEAR}Run.", first), ("Now.", second)):
        prompter = description.prompter(description.voices[0], description.options())
        assert prompt.text == prompter.prompt(said).text
