"""Steps a model's generations by hand, with no engine."""

import numpy as np

from legato.codecs.effects import apply_effects


def narrate(model, voice=None, seed=0, **options):
    """One utterance, as a function that begins each of its segments from text."""
    voice, options = voice or model.description.voices[0], model.description.options(**options)
    prompter = model.description.prompter(voice, options)
    narrator = model.open(voice, options, seed)
    return lambda text: narrator.begin(prompter.prompt(text))


def begin(model, text, voice=None, seed=0, **options):
    return narrate(model, voice, seed, **options)(text)


def finish(model, *generations):
    """Step the generations together until all have ended, and return the first one's frames."""
    for _ in range(10_000):
        if not (
            running := [
                generation
                for generation in generations
                if not (generation.finished or generation.error)
            ]
        ):
            return frames_of(generations[0])
        model.step(running)
    raise AssertionError("the generations made no progress")


def audible(generation, samples, *, last=True):
    return apply_effects(generation.effects, samples, last=last)


def frames_of(generation):
    assert generation.error is None
    return np.concatenate(generation.frames).tolist() if generation.frames else []
