"""Codes, judged against the authors' package on the same seeded checkpoint."""

import pytest
import torch
from seeded_omnivoice import package_codes
from stepping import begin, finish, frames_of, narrate
from triton_interpreter import DEVICE

from legato.errors import GenerationError, TooLargeError
from legato.models.base import Placement
from legato.models.description import Reference
from legato.models.omnivoice import network, packing
from legato.models.omnivoice.length import MAX_FRAMES
from legato.models.registry import load_model

STILL = {"position_temperature": 0}
REQUESTS = [
    ("Hello there.", STILL),
    ("Hi!", STILL | {"steps": 64, "speed": 4, "guidance": 0.5}),  # out of cells before steps
    ("The rain [sigh] stays on the plain today.", STILL | {"steps": 5, "language": "English"}),
    ("你好 （世界）", STILL | {"steps": 9, "instruct": "Female, low pitch", "speed": 1.5}),
    ("No guidance here.", STILL | {"steps": 7, "guidance": 0}),
    ("One step.", STILL | {"steps": 1}),
    ("With the default noise.", {"steps": 12, "seed": 5}),
]
CLONED = ("How are you today?", STILL | {"steps": 8})


def reference(transcript, frames):
    codes = torch.randint(1024, (frames, 8), generator=torch.Generator().manual_seed(0))
    return Reference("key", codes.numpy(), transcript, rms=0.1)


@pytest.fixture(scope="module")
def cases(omni, package, bursts):
    """Each request's text, Legato options and the package's codes. The last is cloned."""
    clip = torch.from_numpy(bursts((0.5, 0), (0.7, 0.05), (0.8, 0), (0.5, 0.03), (0.4, 0)))
    theirs = package.create_voice_clone_prompt((clip, 24_000), "The rain stays")
    codes = omni.cloner.encode(clip, "The rain stays")
    assert torch.equal(codes.T, theirs.ref_audio_tokens)
    ours = Reference("key", codes.numpy(), "The rain stays", theirs.ref_rms)
    text, options = CLONED
    cloned = (
        text,
        options | {"voice": ours},
        package_codes(package, text, clone=theirs, **options),
    )
    return [*((t, o, package_codes(package, t, **o)) for t, o in REQUESTS), cloned]


@pytest.mark.parametrize("index", range(len(REQUESTS) + 1))
def test_a_request_alone_gives_the_packages_codes(omni, cases, index):
    text, options, expected = cases[index]
    assert finish(omni, begin(omni, text, **options)) == expected


def test_requests_share_passes_through_arrivals_pauses_and_a_cancel(omni, cases):
    doomed = begin(omni, "This one is cancelled half way.")
    generations = []
    for turn, (text, options, _) in enumerate(cases):
        generations.append(begin(omni, text, **options))
        running = [generation for generation in generations[turn % 2 :] if not generation.finished]
        omni.step([*running[::-1], doomed] if turn % 3 else [doomed, *running])
    doomed.close()
    finish(omni, *generations)
    assert list(map(frames_of, generations)) == [expected for _, _, expected in cases]
    assert not doomed.frames


def test_seed_changes_the_codes(omni):
    generations = [begin(omni, "Hello.", seed=seed, steps=4) for seed in (1, 1, 2)]
    finish(omni, *generations)
    first, again, other = map(frames_of, generations)
    assert first == again != other


def test_a_pass_is_capped_by_tokens_and_serves_the_most_urgent(omni):
    long = "A rather long sentence goes on. " * 12
    texts = [long, long, long, "Short."]
    canvases = [begin(omni, text).canvas for text in texts]
    assert 3 * packing.room(canvases[0]) > packing.PASS_TOKENS
    assert packing.pack(canvases) == [canvases[0], canvases[1], canvases[3]]
    many = [begin(omni, "Hi.").canvas for _ in range(40)]
    assert packing.pack(many) == many[:32]


def test_each_step_reports_its_share_of_the_frames_and_whether_a_segment_had_to_wait(omni):
    generation = begin(omni, "Hello there.", steps=4)
    steps = [omni.step([generation]) for _ in range(4)]
    assert sum(step.frames for step in steps) == len(frames_of(generation))
    assert not any(step.full for step in steps)
    crowded = omni.step([begin(omni, "Hi.") for _ in range(33)])
    assert (len(crowded.ran), crowded.full) == (32, True)


def test_the_first_seconds_are_the_voice_of_later_segments(omni, package):
    from omnivoice import VoiceClonePrompt

    texts = ["Hi.", "The rain stays on the plain today.", "How are you?", "Hello there."]
    options = STILL | {"steps": 3, "speed": 0.9}
    say = narrate(omni, **options)
    codes = [torch.tensor(finish(omni, say(text))) for text in texts]
    # "Hi." is too short to hold a voice, so the second segment joins it. Later ones do not.
    for index, kept in [(1, 1), (2, 2), (3, 2)]:
        clone = VoiceClonePrompt(torch.cat(codes[:kept]).T, " ".join(texts[:kept]), 0.1)
        frames = package._estimate_target_tokens(texts[index], None, None, speed=0.9)
        expected = package_codes(
            package, texts[index], clone=clone, duration=(frames + 0.5) / 25, **options
        )
        assert codes[index].tolist() == expected


@pytest.mark.parametrize("text", ["Slowly now, very slowly. " * 6, "字" * 50])
def test_text_too_long_for_one_canvas_is_spoken_in_parts(omni, package, text):
    generation = begin(omni, text, speed=0.25, steps=1)
    codes = finish(omni, generation)
    assert len(generation.frames) > 1
    assert max(map(len, generation.frames)) <= MAX_FRAMES
    whole = package._estimate_target_tokens(text, None, None, speed=0.25)
    assert abs(len(codes) - whole) <= len(generation.frames)


@pytest.mark.parametrize("clone", [reference("字" * 2000, 700), reference(".", 700)])
def test_a_voice_that_leaves_no_room_is_refused(omni, clone):
    with pytest.raises(TooLargeError, match="shorter clip"):
        begin(omni, "Hello there.", clone)


def test_a_clone_without_a_transcript_speaks_at_the_default_pace(omni):
    assert len(finish(omni, begin(omni, "Hello there.", reference(None, 60), steps=2))) == 36


def test_overflow_fails_its_own_stream_and_no_other(omni_folder, cases):
    model = load_model(str(omni_folder), Placement(torch.device("cpu")))
    text, options, expected = cases[0]
    sound, broken = begin(model, text, **options), begin(model, "~")
    (tilde,) = set(broken.canvas.prompt[:, 0].tolist()) - set(sound.canvas.prompt[:, 0].tolist())
    model.network._table[tilde] = torch.inf
    assert finish(model, sound, broken) == expected
    assert isinstance(broken.error, GenerationError)
    assert not broken.frames


def test_the_mask_is_never_predicted(omni_folder):
    model = load_model(str(omni_folder), Placement(torch.device("cpu")))
    model.network._heads[1024::1025] *= 100
    codes = finish(model, begin(model, "Hello there.", steps=2))
    assert max(map(max, codes)) < 1024


@pytest.mark.parametrize("fused", [True, False])
def test_kernels_and_plain_ops_give_the_packages_codes(omni_folder, package, monkeypatch, fused):
    """Fused passes are padded: captured graphs on a GPU, and elsewhere Triton's interpreter."""
    if fused:
        pytest.importorskip("triton")
    monkeypatch.setattr(network, "has_triton", lambda device: fused)
    model = load_model(str(omni_folder), Placement(torch.device(DEVICE), torch.float32))
    requests = [
        ("Hello there, how are you today? Fine.", {"steps": 2, "seed": 3}),  # two tiles each
        ("Hi.", STILL | {"steps": 3, "guidance": 0}),
    ]
    if DEVICE == "cuda":
        model.warm_up()
        requests += REQUESTS
    generations = [begin(model, text, **options) for text, options in requests]
    finish(model, *generations)
    for generation, (text, options) in zip(generations, requests, strict=True):
        assert frames_of(generation) == package_codes(package, text, **options)
