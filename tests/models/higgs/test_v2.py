import pytest
import torch
from pydantic import ValidationError
from seeded_higgs import BEGIN, END, heard, write_v2
from stepping import begin, finish, frames_of, narrate
from tokenizers import Tokenizer
from transformers import HiggsAudioV2Processor

from legato.models.higgs.v2 import V2Rules

pytestmark = pytest.mark.usefixtures("no_unheard_reference")


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("v2")
    return folder, write_v2(folder, ending=-1.1)


@pytest.fixture(scope="module")
def model(load, checkpoint):
    return load(checkpoint[0])


def header(role):
    return f"<|start_header_id|>{role}<|end_header_id|>\n\n"


def generate(checkpoint, text, clone=None, scene=None):
    """transformers' greedy frames, with its own processor's delay pattern."""
    folder, reference = checkpoint
    processor = object.__new__(HiggsAudioV2Processor)
    processor.audio_stream_bos_id, processor.audio_stream_eos_id = BEGIN, END
    prompt = f"<|begin_of_text|>{header('system')}Generate audio following instruction."
    scene = scene or "Audio is recorded from a quiet room."
    prompt += f"\n\n<|scene_desc_start|>\n{scene}\n<|scene_desc_end|><|eot_id|>"
    inputs = {}
    if clone:
        frames = torch.cat(
            [torch.full((1, 8), BEGIN), torch.from_numpy(clone.codes), torch.full((1, 8), END)]
        )
        rows = processor.build_delay_pattern(frames.T[None]).transpose(1, 2)
        inputs = {
            "audio_input_ids": rows,
            "audio_input_ids_mask": torch.ones_like(rows[..., 0]) > 0,
        }
        places = "<|AUDIO_OUT|>" * (rows.shape[1] - 7) + "<|reserved_special_token_6|>" * 7
        prompt += f"{header('user')}{clone.transcript}<|eot_id|>{header('assistant')}"
        prompt += f"<|audio_out_bos|>{places}<|audio_eos|><|eot_id|>"
    prompt += f"{header('user')}{text}<|eot_id|>{header('assistant')}<|audio_out_bos|>"
    ids = torch.tensor([Tokenizer.from_file(str(folder / "tokenizer.json")).encode(prompt).ids])
    out = reference.generate(ids, **inputs, do_sample=False, max_new_tokens=150)[0]
    assert (out[-1] == END).all(), "choose a text that this checkpoint ends"
    start = (out == BEGIN).all(1).nonzero()[-1]
    rows = out[start + 1 : -1]
    frames, ending = processor.revert_delay_pattern(rows), (rows == END).any(1).nonzero()[0]
    cut_into = (frames >= BEGIN).any(1) & (torch.arange(len(frames)) + 7 >= ending)
    return frames[~cut_into].clip(0, BEGIN - 1).tolist()


@pytest.mark.parametrize("overlapped", [False, True])
def test_greedy_codes_equal_transformers_in_one_batch(
    model, checkpoint, clone, monkeypatch, overlapped
):
    monkeypatch.setattr(model.batcher.overlap, "enabled", overlapped)
    requests = [("Hello there.", None), ("Good morning.", clone), ("And again.", clone)]
    generations = []
    for text, voice in requests:
        generations.append(begin(model, text, voice, temperature=0, max_frames=150))
        model.step(generations)
    finish(model, *generations)
    for generation, request in zip(generations, requests, strict=True):
        assert heard(frames_of(generation)) == generate(checkpoint, *request)
        assert len(generation.frames) > 3 and not generation.truncated


def test_instructions_are_the_scene_even_for_a_voice_that_is_cached(model, checkpoint, clone):
    for scene in (None, "A quiet room."):
        options = {"temperature": 0, "max_frames": 150, "instructions": scene}
        frames = finish(model, begin(model, "Good morning.", clone, **options))
        assert heard(frames) == generate(checkpoint, "Good morning.", clone, scene)


def test_each_speaker_is_shown_by_their_first_segment(model):
    say, voices = narrate(model, temperature=0, max_frames=300), []
    for text in ("[SPEAKER0] Hello there.", "More.", "[SPEAKER1] Good morning.", "[SPEAKER0] Hi."):
        generation = say(text)
        finish(model, generation)
        assert not generation.truncated, "choose a text that this checkpoint ends"
        prefill = generation.prefill
        voices.append((prefill.shared, prefill.tokens[:, 0].tolist(), generation.codes[:, 0]))

    def shown(voice):
        shared, tokens, _ = voice
        return [token for token in tokens[:shared] if token < BEGIN]

    silence = model.cloner.silence()[:, 0].tolist()
    first, second = ([*voices[n][2], *silence] for n in (0, 2))
    assert [shown(voice) for voice in voices] == [[], first, first, first + second]


def test_a_code_that_repeats_is_drawn_again_unless_greedy():
    logits = torch.zeros(3, 8, 1026).index_fill(2, torch.tensor(5), 0.1)
    recent = torch.full((3, 8, 8), 9)
    recent[:, 0], recent[:, -1], recent[1:, -3] = 5, 5, 5
    settings = torch.tensor([[1.0, 1, 1], [1, 1, 1], [0, 1, 1]])

    rows = V2Rules(8, 1026).sample(logits, settings, torch.arange(3), torch.full((3,), 20), recent)

    assert (rows == 5).sum(1).tolist() == [8, 0, 8]


def test_speed_is_refused(model):
    with pytest.raises(ValidationError, match="speed"):
        model.description.options(speed=1.2)
