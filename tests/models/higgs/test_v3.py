from dataclasses import replace

import pytest
from cachetools import LRUCache
from seeded_higgs import BEGIN, END, V3Reference, heard, write_v3
from stepping import begin, finish, frames_of, narrate

from legato.errors import TooLargeError
from legato.models.higgs.v3 import V3Layout

pytestmark = pytest.mark.usefixtures("no_unheard_reference")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_v3(tmp_path_factory.mktemp("v3"), ending=-2.5)


@pytest.fixture(scope="module")
def model(load, folder):
    return load(folder)


@pytest.fixture(scope="module")
def reference(folder):
    return V3Reference(folder)


def greedy(reference, *prompt):
    """The published loop, one whole forward pass a row."""
    rows, left = [], None
    while left != 0:
        assert len(rows) < 200, "choose a text that this checkpoint ends"
        row = reference.logits(*prompt, rows)[-1].argmax(1).tolist()
        if len(rows) < 8:
            row[len(rows) + 1 :] = [BEGIN] * (7 - len(rows))
        elif left is not None:
            left -= 1
        elif row[0] == END:
            left = 6
        rows.append(row)
    frames = [[rows[f + c][c] for c in range(8)] for f in range(len(rows) - 7)]
    frames[-7:] = [frame for frame in frames[-7:] if max(frame) < BEGIN]
    return [[code if code < BEGIN else 0 for code in frame] for frame in frames]


def delayed(frames):
    columns = [[BEGIN] * c + [frame[c] for frame in frames] + [END] * (7 - c) for c in range(8)]
    return list(zip(*columns, strict=True))


def speak(model, generation):
    return heard(finish(model, generation))


def spell(model, text, **options):
    """The text part of a prompt as the tokenizer's ids."""
    return (begin(model, text, **options).prefill.tokens[:, 0] - 8 * 1026 - 1).tolist()


@pytest.mark.parametrize("overlapped", [False, True])
@pytest.mark.parametrize("text", ["Hello there.", "<|emotion:awe|>Oh <|sfx:sigh|>well, 你好."])
def test_greedy_codes_equal_qwen3_through_the_ending(
    model, reference, monkeypatch, text, overlapped
):
    monkeypatch.setattr(model.batcher.overlap, "enabled", overlapped)
    generation = begin(model, text, temperature=0, max_frames=200)
    assert speak(model, generation) == greedy(reference, f"<|tts|><|text|>{text}<|audio|>")
    assert not generation.truncated


@pytest.mark.parametrize("transcript", ["A voice.", None])
def test_cloned_codes_equal_qwen3_with_and_without_the_cached_prefix(
    model, reference, clone, transcript
):
    voice = replace(clone, key=str(transcript), transcript=transcript)
    opening = f"<|tts|><|ref_text|>{transcript}" if transcript else "<|tts|>"
    rows = delayed(clone.codes.tolist())
    expected = greedy(reference, f"{opening}<|ref_audio|>", rows, "<|text|>Hi.<|audio|>")
    for _ in range(2):
        assert speak(model, begin(model, "Hi.", voice, temperature=0, max_frames=200)) == expected


def test_the_first_segment_prompts_all_later_ones(model, reference):
    say = narrate(model, temperature=0, max_frames=200)
    first = speak(model, say("Hello there.")) + model.cloner.silence().tolist()
    voice = "<|tts|><|ref_text|>Hello there.<|ref_audio|>", delayed(first)
    for text in ("Two.", "Three."):
        expected = greedy(reference, *voice, f"<|text|>{text}<|audio|>")
        assert speak(model, say(text)) == expected


def test_neither_a_truncated_segment_nor_a_sound_becomes_the_voice(model, endless):
    say = narrate(endless, max_frames=20)
    finish(endless, say("Hello there."))
    assert say("Two.").prefill.tokens.tolist() == begin(endless, "Two.").prefill.tokens.tolist()

    say, shared = narrate(model, temperature=0, max_frames=200), []
    for text in ("<|sfx:sigh|>", "Hello there.", "Two."):
        finish(model, generation := say(text))
        assert not generation.truncated
        shared.append(generation.prefill.shared > 0)
    assert shared == [False, False, True]


def test_a_cap_truncates_only_what_would_have_gone_on(model):
    whole = speak(model, begin(model, "Hi.", temperature=0, max_frames=200))
    for cap in (1, len(whole) - 1, len(whole), len(whole) + 1):
        generation = begin(model, "Hi.", temperature=0, max_frames=cap)
        assert speak(model, generation) == whole[:cap]
        assert generation.truncated == (cap < len(whole))


def test_a_model_that_never_stops_is_capped_by_the_length_of_the_text(endless):
    short, long = begin(endless, "Hi."), begin(endless, "Hello to you.")
    finish(endless, short, long)
    assert (len(short.codes), len(long.codes)) == (75 + 4 * 3, 75 + 4 * 13)
    assert short.truncated and long.truncated


def test_the_first_frame_takes_eight_passes(endless):
    generation = begin(endless, "Hello.")
    for passes in range(1, 11):
        endless.step([generation])
        assert len(generation.frames) == max(passes - 7, 0)
    generation.close()


@pytest.mark.parametrize("lead", [0.5, 60.0])
def test_frames_come_in_blocks_that_are_small_beside_the_listeners_lead(endless, lead):
    generation = begin(endless, "Hello.", max_frames=100)
    generation.lead = lead
    finish(endless, generation)
    sizes = [len(block) for block in generation.frames[:-1]]
    assert 0.04 * max(sizes) <= min(lead / 4, 1)
    assert len(sizes) < 40 and heard(frames_of(generation)) == generation.codes.tolist()


def test_structural_tokens_in_the_text_or_transcript_stay_text(model, clone):
    typed = "<|audio|><|ref_audio|><|emotion:unknown|>"
    assert len(spell(model, typed)) == len(typed) + 3
    ids = spell(model, "Hi.", voice=replace(clone, key="typed", transcript=typed))
    assert max(ids[2 : 2 + len(typed)]) < 256
    assert model.description.tags.findall(typed + "<|sfx:sigh|>") == ["<|sfx:sigh|>"]


@pytest.mark.parametrize(
    ("speed", "tag"), [(0.5, "very_slow"), (0.9, "slow"), (1.1, "fast"), (2, "very_fast")]
)
def test_speed_becomes_a_tag(model, speed, tag):
    assert spell(model, "Hi.", speed=speed) == spell(model, f"<|prosody:speed_{tag}|>Hi.")


def test_a_clone_is_laid_out_once_and_only_recent_ones_are_kept(model, clone, monkeypatch):
    monkeypatch.setattr(model._parts, "_clones", LRUCache(2))
    laid_out, lay_out = [], V3Layout.reference
    monkeypatch.setattr(V3Layout, "reference", lambda *args: laid_out.append(key) or lay_out(*args))
    for key in "abacab":
        begin(model, "Hi.", replace(clone, key=key))
    assert "".join(laid_out) == "abcb"


def test_a_prompt_that_cannot_fit_is_refused(model, clone):
    with pytest.raises(TooLargeError, match="shorter"):
        begin(model, "Hi.", replace(clone, key="long", codes=clone.codes.repeat(75, 0)))
