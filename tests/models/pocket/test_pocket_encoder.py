"""A clip's latents, against the makers' package."""

import numpy as np
import pytest
import torch
from seeded_encoders import syllables
from seeded_pocket import load_judge, tiny_config, write_pocket

from legato.models.pocket.config import read_config
from legato.models.pocket.encoder import encode_clip
from legato.runtime.checkpoints.weights import Weights

HISS = np.random.default_rng(0).normal(0, 1e-3, 30_000).astype(np.float32)
CLIPS = {
    "cut off in a word": syllables(1.1234),
    "ending in room noise": np.concatenate([syllables(2.9), HISS]),
    "quiet": np.concatenate([syllables(1.3), HISS]) / 300,
}


@pytest.fixture(scope="module", params=["english", "english_2026-01"])
def encoders(request, tmp_path_factory):
    from pocket_tts.data.audio_utils import end_on_pause

    path = write_pocket(tmp_path_factory.mktemp("pocket"), tiny_config(request.param))
    weights, mimi = Weights.open(path.parent).under("mimi."), read_config(path).mimi
    judge = load_judge(path).mimi

    @torch.no_grad()
    def theirs(clip):
        return judge.encode_to_latent(end_on_pause(torch.tensor(clip)[None, None], 24_000))[0]

    return (lambda clip: torch.from_numpy(encode_clip(weights, mimi, clip))), theirs


@pytest.mark.parametrize("name", CLIPS)
def test_latents_are_the_makers(encoders, name):
    ours, theirs = (encode(CLIPS[name]) for encode in encoders)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-4 * theirs.abs().max())


def test_no_more_than_thirty_seconds_are_heard(encoders):
    ours, _ = encoders
    assert len(ours(np.tile(np.float32([0.2, -0.1]), 12_000 * 31))) == 30 * 12.5 + 1
