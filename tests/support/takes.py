"""Steps a model's takes by hand, with no engine."""

import torch


def begin(model, text, voice=None, seed=0, **options):
    return model.open(voice or model.voices[0], model.options(**options), seed).begin(text)


def finish(model, *takes):
    """Step the takes together until all have ended, and return the first one's frames."""
    for _ in range(10_000):
        if not (running := [take for take in takes if not (take.finished or take.error)]):
            return frames_of(takes[0])
        model.step(running)
    raise AssertionError("the takes made no progress")


def frames_of(take):
    assert take.error is None
    return torch.cat(take.frames).tolist() if take.frames else []
