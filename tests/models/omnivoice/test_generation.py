"""Codes, judged against the authors' package on the same seeded checkpoint."""

import pytest
import torch
from seeded_omnivoice import package_codes, package_opening, package_sequel
from stepping import begin, finish, frames_of, narrate
from triton_interpreter import DEVICE

from legato.errors import GenerationError, TooLargeError
from legato.models.description import Reference
from legato.models.omnivoice import model as family
from legato.models.omnivoice import network, packing
from legato.models.omnivoice.length import MAX_FRAMES
from legato.models.registry import load_model
from legato.models.seeds import draw_seed
from legato.runtime.devices.placement import Placement

STILL = {"position_temperature": 0}
LONG = "Hello there, how are you today? The rain stays on the plain."  # enough to stand alone
REQUESTS = [
    (LONG, STILL),
    (f"[sigh] {LONG}", STILL | {"steps": 5, "language": "English"}),
    ("你好 （世界）" * 6, STILL | {"steps": 9, "instruct": "Female, low pitch", "speed": 1.5}),
    (LONG, STILL | {"steps": 7, "guidance": 0}),
    (LONG, STILL | {"steps": 1}),
    (LONG, {"steps": 12, "seed": 5}),
]
CLONED = ("How are you today?", STILL | {"steps": 8})


def reference(transcript="Nice to meet you.", frames=25):
    codes = torch.randint(1024, (frames, 8), generator=torch.Generator().manual_seed(0))
    return Reference("key", codes.numpy(), transcript, rms=0.1)


def after(package, clone, text, **options):
    return package_sequel(package, text, clone.transcript, clone.codes.tolist(), **options)


def spoken(model, text, **options):
    """A first segment's codes, and the steps that they took."""
    voice, options = model.description.voices[0], model.description.options(**options)
    prompt = model.description.prompter(voice, options).prompt(text)
    seed = draw_seed() if options.seed is None else options.seed  # as a session does
    generation, steps = model.open(voice, options, seed).begin(prompt), 0
    while not generation.finished:
        steps += len(model.step([generation]).ran)
    return frames_of(generation), steps


@pytest.fixture
def fresh(omni_folder):
    return load_model(str(omni_folder), Placement("cpu"))


@pytest.fixture(scope="module")
def cases(omni, package, bursts):
    """Each request's text, Legato options and the package's codes. The last is cloned."""
    clip = torch.from_numpy(bursts((0.5, 0), (0.7, 0.05), (0.8, 0), (0.5, 0.03), (0.4, 0)))
    theirs = package.create_voice_clone_prompt((clip, 24_000), "The rain stays")
    codes = omni.cloner.encode(clip.numpy(), "The rain stays")
    assert codes.T.tolist() == theirs.ref_audio_tokens.tolist()
    ours = Reference("key", codes, "The rain stays", theirs.ref_rms)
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
    canvases = [begin(omni, text, reference()).canvas for text in texts]
    assert 3 * packing.footprint(canvases[0]) > packing.PASS_TOKENS
    assert packing.pack(canvases) == [canvases[0], canvases[1], canvases[3]]
    many = [begin(omni, "Hi.", reference()).canvas for _ in range(40)]
    assert packing.pack(many) == many[:32]


def test_each_step_reports_its_share_of_the_frames_and_whether_a_segment_had_to_wait(omni):
    generation = begin(omni, LONG, steps=4)
    steps = [omni.step([generation]) for _ in range(4)]
    assert sum(step.frames for step in steps) == len(frames_of(generation))
    assert not any(step.full for step in steps)
    crowded = omni.step([begin(omni, "Hi.", reference()) for _ in range(33)])
    assert (len(crowded.ran), crowded.full) == (32, True)


def test_a_long_first_segment_is_the_voice_of_later_ones(omni, package):
    options = STILL | {"steps": 3, "speed": 0.9}
    say = narrate(omni, **options)
    first = finish(omni, say(LONG))
    assert first == package_codes(package, LONG, **options)
    for text in ("Hi.", "How are you?"):
        assert finish(omni, say(text)) == package_sequel(package, text, LONG, first, **options)


@pytest.mark.parametrize(
    ("opening", "spoken_in", "options"),
    [
        ("Sure.", "en", {"instruct": "male"}),
        ("Sure.", "en", {"speed": 0.25}),
        (LONG, "en", {"speed": 2}),
        ("Ja.", "de", {"language": "de"}),
        ("你好。", "zh", {"instruct": "female"}),
    ],
)
def test_a_short_opening_and_all_after_it_follow_an_unheard_reference(
    omni, package, opening, spoken_in, options
):
    options = STILL | {"steps": 2} | options
    say = narrate(omni, **options)
    for text in (opening, f"{opening} {LONG}"):
        assert finish(omni, say(text)) == package_opening(package, text, spoken_in, **options)


def test_a_kept_unheard_reference_saves_its_steps_and_changes_no_frame(fresh, package):
    base = {"steps": 2, "seed": 3}
    changes = [{}, {"seed": 4}, {"instruct": "male"}, {"language": "en"}, {"steps": 3}]
    for change in [*changes, {"guidance": 1}, {"position_temperature": 1}]:
        options = base | change
        expected, steps = package_opening(package, "Sure.", **options), options["steps"]
        assert spoken(fresh, "Sure.", **options) == (expected, 2 * steps)
        assert spoken(fresh, "Sure.", **options) == (expected, steps)
    assert spoken(fresh, "No.", speed=1.5, **base)[1] == 2


def test_callers_with_no_seed_share_an_unheard_reference_but_not_their_speech(fresh):
    codes, steps = zip(*(spoken(fresh, "Sure.", steps=4) for _ in range(3)), strict=True)
    assert steps == (8, 4, 4)
    assert codes[1] != codes[2]


def test_a_drawn_seed_repeats_its_speech_when_it_is_given_back(fresh):
    seed, voice, options = (
        draw_seed(),
        fresh.description.voices[0],
        fresh.description.options(steps=2),
    )
    prompt = fresh.description.prompter(voice, options).prompt("Sure.")
    unseeded = finish(fresh, fresh.open(voice, options, seed).begin(prompt))
    assert spoken(fresh, "Sure.", steps=2, seed=seed) == (unseeded, 2)


def test_only_so_many_unheard_references_are_kept(omni_folder, monkeypatch):
    monkeypatch.setattr(family, "_UNHEARD_KEPT", 2)
    model = load_model(str(omni_folder), Placement("cpu"))
    steps = [spoken(model, "Sure.", steps=1, seed=seed)[1] for seed in (1, 2, 1, 3, 1, 2)]
    assert steps == [2, 2, 1, 2, 1, 2]


def test_more_steps_than_cells_give_the_packages_codes(omni, package):
    options = STILL | {"steps": 64, "speed": 4, "guidance": 0.5}
    codes = finish(omni, begin(omni, "Hi!", reference(), **options))
    assert codes == after(package, reference(), "Hi!", **options)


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


def test_overflow_fails_its_own_stream_and_no_other(fresh, cases):
    text, options, expected = cases[0]
    sound, broken = begin(fresh, text, **options), begin(fresh, f"{text}~")
    (tilde,) = set(broken.canvas.prompt[:, 0].tolist()) - set(sound.canvas.prompt[:, 0].tolist())
    fresh.network._embeddings.table[tilde] = torch.inf
    assert finish(fresh, sound, broken) == expected
    assert isinstance(broken.error, GenerationError)
    assert not broken.frames


def test_the_mask_is_never_predicted(fresh):
    fresh.network._heads[1024::1025] *= 100
    codes = finish(fresh, begin(fresh, "Hello there.", steps=2))
    assert max(map(max, codes)) < 1024


@pytest.mark.parametrize("fused", [True, False])
def test_kernels_and_plain_ops_give_the_packages_codes(omni_folder, package, monkeypatch, fused):
    """Fused passes are padded: captured graphs on a GPU, and elsewhere Triton's interpreter."""
    if fused:
        pytest.importorskip("triton")
    monkeypatch.setattr(network, "has_triton", lambda device: fused)
    model = load_model(str(omni_folder), Placement(DEVICE, "float32"))
    requests = [
        ("Hello there, how are you today? Fine.", {"steps": 2, "seed": 3}),  # two tiles each
        ("Hi.", STILL | {"steps": 3, "guidance": 0}),
    ]
    if DEVICE == "cuda":
        model.warm_up()
        requests += REQUESTS
    generations = [begin(model, text, reference(), **options) for text, options in requests]
    finish(model, *generations)
    for generation, (text, options) in zip(generations, requests, strict=True):
        assert frames_of(generation) == after(package, reference(), text, **options)
