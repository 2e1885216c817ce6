"""The autoregressive model, against gpt-sovits-cpufast and transformers."""

from dataclasses import replace

import gpt_sovits_models as seeded
import gpt_sovits_pipeline as pipeline
import gpt_sovits_reference as reference
import numpy as np
import pytest
import torch
from stepping import begin

from legato.errors import GenerationError
from legato.models.gpt_sovits import ar
from legato.models.gpt_sovits import request as request_module
from legato.models.gpt_sovits.request import END, TokenRequest
from legato.models.gpt_sovits.sampling import sample, sample_together
from legato.runtime.transformer.pages import Pages

TEXTS = ["Hello there, how are you?", "你好，欢迎使用语音合成系统。", "我用 Python 写了三个程序。"]
MOST = 40


@pytest.fixture(scope="module")
def judges():
    return reference.ar(seeded.folder("v2")), pipeline.bert(seeded.folder("v2"))


def greedy(judges, generation):
    start = generation.request
    phrases = filter(None, (start.prompt.transcript, start.prompt.segment))
    features = torch.cat([pipeline.bert_features(judges[1], phrase) for phrase in phrases])
    return pipeline.tokens(judges[0], start.prompt, features, start.clip, MOST, top_k=1).tolist()


def tokens_of(model, *generations):
    while running := [each for each in generations if not each.request.ended]:
        model.step(running)
    return [generation.request.tokens for generation in generations]


@pytest.mark.parametrize("batched", [False, True])
def test_greedy_tokens_are_the_references_alone_and_together(judges, batched):
    model = seeded.model("v2", batched=batched)
    clip = model.clips["voice"]
    voices = [clip, replace(clip, transcript="这是我的声音。"), replace(clip, transcript=None)]

    def all_of_them():
        pairs = [(text, voice) for text in TEXTS for voice in voices]
        return [begin(model, *pair, top_k=1, max_frames=MOST) for pair in pairs]

    expected = [greedy(judges, generation) for generation in all_of_them()]
    assert [tokens_of(model, generation)[0] for generation in all_of_them()] == expected
    assert tokens_of(model, *all_of_them()) == expected
    lengths = set(map(len, expected))
    assert MOST in lengths and min(lengths) < MOST, "some must end by themselves, and some not"
    assert model.batcher.cache.pages.lent == 0


@pytest.mark.parametrize(
    "settings", [(1.0, 15, 1.0, 1.35), (0.6, 15, 0.7, 1.35), (1.5, 5, 0.95, 2.0), (1, 9, 0.01, 1)]
)
@pytest.mark.parametrize("sampler", [sample, sample_together])
def test_draws_follow_the_references_chances(sampler, settings):
    logits = 2 * torch.randn(1, 24, generator=torch.Generator().manual_seed(0))
    logits[0, -1] = logits.max() - 0.5
    earlier, count = logits.argsort(descending=True)[:, [2, 3, 20]], 20_000
    names = "temperature", "top_k", "top_p", "repetition_penalty"
    to_chances = reference.reference("AR.models.utils").logits_to_probs
    (expected,) = to_chances(logits.clone(), earlier, **dict(zip(names, settings, strict=True)))
    seen = torch.zeros(1, 24, dtype=torch.bool).scatter(1, earlier, True)
    rows = (each.expand(count, -1) for each in (logits, seen, torch.tensor([settings])))
    chances = sampler(*rows, torch.full((count,), 11), torch.arange(count)).bincount(minlength=24)
    assert torch.equal(chances > 0, expected > 0)
    torch.testing.assert_close(chances / count, expected, atol=0.012, rtol=0)


@pytest.mark.parametrize("sampler", [sample, sample_together])
def test_the_end_is_barred_for_eleven_draws_and_then_taken_whenever_it_is_likeliest(sampler):
    logits, drawn = torch.zeros(200, 8), torch.tensor([10, 11]).repeat(100)
    logits[:, -1] = 0.1
    settings = torch.tensor([1.0, 8, 1, 1]).expand(200, -1)
    tokens = sampler(logits, logits > 1, settings, drawn, torch.arange(200))
    assert torch.equal(tokens == 7, drawn == 11)


def test_a_seed_gives_its_tokens_in_any_company():
    model = seeded.model("v2")
    (alone,) = tokens_of(model, begin(model, TEXTS[0], seed=1, max_frames=30))
    crowd = [begin(model, TEXTS[0], seed=seed, max_frames=30) for seed in (2, 1, 3)]
    other, same, _ = tokens_of(model, *crowd)
    assert alone == same != other


@pytest.mark.parametrize("batched", [False, True])
def test_those_who_find_the_cache_full_wait_and_a_cancel_frees_a_place(batched, monkeypatch):
    model = seeded.model("v2", batched=batched)
    monkeypatch.setattr(model.batcher.cache, "pages", Pages(4))
    first, second, third = (begin(model, TEXTS[0], top_k=1, max_frames=MOST) for _ in range(3))
    while not first.request.tokens:
        model.step([first])
    progress = model.step([second, first])
    assert progress.ran == [first] and progress.full and progress.memory >= 1
    first.close()
    tokens = tokens_of(model, third, second)
    assert tokens[0] == tokens[1] and model.batcher.cache.pages.lent == 0


@pytest.mark.parametrize("batched", [False, True])
def test_a_preempted_segment_goes_on_with_the_same_tokens(batched, monkeypatch):
    model = seeded.model("v2", batched=batched)
    monkeypatch.setattr("legato.models.gpt_sovits.sampling._SHORTEST", 1500)

    def both():
        return [begin(model, TEXTS[seed], seed=seed, max_frames=150) for seed in range(2)]

    expected = tokens_of(model, *both())
    monkeypatch.setattr(model.batcher.cache, "pages", Pages(8))
    monkeypatch.setattr(ar, "_LONGEST_PROMPT", 100)  # so that it is prefilled again in chunks
    first, second = both()
    while not second.request.tokens:
        model.step([second])
    while not first.request.ended and second.request.slot:
        model.step([first, second])
    assert second.request.tokens and not (second.request.slot or second.request.ended)
    assert tokens_of(model, first, second) == expected


def test_a_batched_step_runs_ahead_unless_it_renders_or_samples_a_last_token(monkeypatch):
    model = seeded.model("v2", batched=True)
    monkeypatch.setattr("legato.models.gpt_sovits.sampling._SHORTEST", 1500)
    sampling = begin(model, TEXTS[0], max_frames=37)
    rendering, counts = seeded.with_tokens(begin(model, TEXTS[0]), 3), []
    for others in ([], [], [], [rendering], [], []):
        assert sampling in model.step([sampling, *others]).ran
        counts.append(len(sampling.request.tokens))
    assert counts == [0, 0, 8, 24, 24, 37]


def test_logits_that_are_not_numbers_fail_that_segment_alone(monkeypatch):
    model = seeded.model("v2", batched=True)
    (expected,) = tokens_of(model, begin(model, TEXTS[0], max_frames=20))
    monkeypatch.setattr(model.ar, "_from_bert", lambda x: torch.full((len(x), 64), torch.nan))
    broken, sound = (begin(model, text, max_frames=20) for text in TEXTS[1::-1])
    assert tokens_of(model, broken, sound)[1] == expected
    model.step([broken])
    assert isinstance(broken.error, GenerationError)


@pytest.mark.parametrize("batched", [False, True])
def test_a_segment_that_runs_on_is_capped_by_its_text_and_drawn_again(monkeypatch, batched):
    model, draws, accept = seeded.model("v2", batched=batched), {}, TokenRequest.accept
    monkeypatch.setattr(request_module, "_SPARE_TOKENS", 4)
    monkeypatch.setattr(request_module, "_TOKENS_A_PHONE", 2)

    def running_on(request, outputs, sign):
        """Only the draw whose number is ``ends`` comes to an end."""
        tokens = draws.setdefault(request.key, [])
        outputs = np.where(outputs == END, 7, outputs).ravel()
        if len(draws) == ends:
            outputs[max(9 - len(tokens), 0) :] = END
        tokens += outputs.tolist()
        accept(request, outputs, sign)

    def say(**options):
        draws.clear()
        tokens_of(model, generation := begin(model, "Hello there.", seed=4, **options))
        return generation.request

    monkeypatch.setattr(TokenRequest, "accept", running_on)
    ends = 2
    saved = say()
    first, second = draws.values()
    assert saved.tokens == second[:9] != first[:9] and not saved.truncated
    assert say().tokens == saved.tokens

    ends = None
    lost = say()
    assert len(draws) == 3 and lost.truncated
    assert len(lost.tokens) == 4 + 2 * len(lost.prompt.segment.phones)
    assert len(say(max_frames=30).tokens) == 30 and len(draws) == 1
    assert say(top_k=1).truncated and len(draws) == 1
    assert not model.batcher.cache.running
