import pytest
import torch
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from legato.runtime.transformer.sampler import sample
from legato.runtime.transformer.sampler_constants import FAILED

LOGITS = torch.randn(12, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("settings", [(1.0, 12, 1.0), (0.5, 4, 1.0), (2.0, 8, 0.7), (1.0, 99, 0.1)])
def test_draws_follow_the_distribution_that_transformers_gives(settings):
    scores = LOGITS[None]
    warpers = TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper
    for warper, value in zip(warpers, settings, strict=True):
        scores = warper(value)(None, scores)
    expected, rows = scores.softmax(1)[0], 10_000

    drawn = sample(LOGITS.expand(rows, 2, -1), torch.tensor([settings] * rows), torch.arange(rows))

    shares = drawn.flatten().bincount(minlength=12) / drawn.numel()
    assert (shares > 0).tolist() == (expected > 0).tolist()
    torch.testing.assert_close(shares, expected, atol=0.012, rtol=0)
    # Neither the heads of one row nor rows with neighbouring keys are tied to each other.
    for left, right in (drawn.T, (drawn[1:, 0], drawn[:-1, 0])):
        assert abs((left == right).float().mean() - expected.square().sum()) < 0.02


def test_a_draw_depends_on_its_own_row_alone():
    logits = torch.randn(4, 8, 50, generator=torch.Generator().manual_seed(1))
    settings = torch.tensor([[0, 5, 1], [1, 50, 1], [3, 9, 0.9], [1e-30, 50, 1]])
    keys = torch.arange(4)
    logits[2, 0, 0] = torch.nan

    together = sample(logits, settings, keys)

    alone = [sample(logits[[n]], settings[[n]], keys[[n]]) for n in range(4)]
    assert together.tolist() == torch.cat(alone).tolist()
    assert together[[0, 3]].tolist() == logits[[0, 3]].argmax(2).tolist()
    assert (together == FAILED).nonzero().tolist() == [[2, 0]]
