"""The autoregressive model, against gpt-sovits-cpufast and transformers."""

from dataclasses import replace

import gpt_sovits_models as seeded
import gpt_sovits_pipeline as pipeline
import gpt_sovits_reference as reference
import pytest
import torch
from stepping import begin

from legato.errors import GenerationError
from legato.models.gpt_sovits import ar
from legato.models.gpt_sovits.sampling import choose, choose_together

TEXTS = ["Hello there, how are you?", "你好，欢迎使用语音合成系统。", "我用 Python 写了三个程序。"]
MOST = 40


@pytest.fixture(scope="module")
def judges():
    return reference.ar(seeded.folder("v2")), pipeline.bert(seeded.folder("v2"))


def greedy(judges, generation):
    start = generation.drawing.start
    phrases = filter(None, (start.prompt.transcript, start.prompt.segment))
    features = torch.cat([pipeline.bert_features(judges[1], phrase) for phrase in phrases])
    return pipeline.tokens(judges[0], start.prompt, features, start.clip, MOST, top_k=1).tolist()


def draw(model, *generations):
    while drawing := [each for each in generations if not each.drawing.ended]:
        model.step(drawing)
    return [generation.drawing.tokens for generation in generations]


@pytest.mark.parametrize("batched", [False, True])
def test_greedy_tokens_are_the_references_alone_and_together(judges, batched):
    model = seeded.model("v2", batched=batched)
    clip = model.clips["voice"]
    voices = [clip, replace(clip, transcript="这是我的声音。"), replace(clip, transcript=None)]

    def all_of_them():
        pairs = [(text, voice) for text in TEXTS for voice in voices]
        return [begin(model, *pair, top_k=1, max_frames=MOST) for pair in pairs]

    expected = [greedy(judges, generation) for generation in all_of_them()]
    assert [draw(model, generation)[0] for generation in all_of_them()] == expected
    assert draw(model, *all_of_them()) == expected
    lengths = set(map(len, expected))
    assert MOST in lengths and min(lengths) < MOST, "some must end by themselves, and some not"
    assert model.ar.stack.pages.lent == 0


@pytest.mark.parametrize(
    "settings", [(1.0, 15, 1.0, 1.35), (0.6, 15, 0.7, 1.35), (1.5, 5, 0.95, 2.0), (1, 9, 0.01, 1)]
)
@pytest.mark.parametrize("sampler", [choose, choose_together])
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


@pytest.mark.parametrize("sampler", [choose, choose_together])
def test_the_end_is_barred_for_eleven_draws_and_then_taken_whenever_it_is_likeliest(sampler):
    logits, drawn = torch.zeros(200, 8), torch.tensor([10, 11]).repeat(100)
    logits[:, -1] = 0.1
    settings = torch.tensor([1.0, 8, 1, 1]).expand(200, -1)
    tokens = sampler(logits, logits > 1, settings, drawn, torch.arange(200))
    assert torch.equal(tokens == 7, drawn == 11)


def test_a_seed_gives_its_tokens_in_any_company():
    model = seeded.model("v2")
    (alone,) = draw(model, begin(model, TEXTS[0], seed=1, max_frames=30))
    crowd = [begin(model, TEXTS[0], seed=seed, max_frames=30) for seed in (2, 1, 3)]
    other, same, _ = draw(model, *crowd)
    assert alone == same != other


@pytest.mark.parametrize("batched", [False, True])
def test_those_who_find_the_cache_full_wait_and_a_cancel_frees_a_place(batched, monkeypatch):
    monkeypatch.setattr(ar, "_CPU_CACHE_TOKENS", 2048)
    model = seeded.load(seeded.folder("v2"), batched=batched)
    first, second, third = (begin(model, TEXTS[0], top_k=1) for _ in range(3))
    while not first.drawing.tokens:
        model.step([first])
    progress = model.step([second, first])
    assert progress.ran == [first] and progress.full
    first.close()
    tokens = draw(model, third, second)
    assert tokens[0] == tokens[1] and model.ar.stack.pages.lent == 0


def test_logits_that_are_not_numbers_fail_that_segment_alone(monkeypatch):
    model = seeded.model("v2", batched=True)
    (expected,) = draw(model, begin(model, TEXTS[0], max_frames=20))
    monkeypatch.setattr(model.ar, "_from_bert", lambda x: torch.full((len(x), 64), torch.nan))
    broken, sound = (begin(model, text, max_frames=20) for text in TEXTS[1::-1])
    assert draw(model, broken, sound)[1] == expected
    model.step([broken])
    assert isinstance(broken.error, GenerationError)
