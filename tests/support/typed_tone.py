"""A tone model that takes its text as it arrives. It hums each word once it has been given it."""

from dataclasses import replace

import numpy as np
from tone import ToneGeneration, ToneModel, ToneNarrator
from tone_text import TypedPrompter


class TypedGeneration(ToneGeneration):
    is_whole = True

    @property
    def awaits_text(self):
        return self.given == len(self.all_frames) and not self.is_whole

    def advance(self, count):
        assert not self.awaits_text, "it was stepped with nothing to say"
        super().advance(count)
        self.truncated = "capped" in self.words and self.given == len(self.all_frames)
        self.finished = self.truncated or (self.finished and self.is_whole)


class TypedNarrator(ToneNarrator):
    generation = TypedGeneration

    def begin(self, prompt):
        words, is_whole = prompt
        self.model.prompts.append(prompt)
        generation = super().begin(words)
        generation.is_whole = is_whole
        return generation

    def extend(self, generation, prompt):
        words, generation.is_whole = prompt
        self.model.prompts.append(prompt)
        assert words[: len(generation.words)] == generation.words
        if added := words[len(generation.words) :]:
            frames, _ = self.hum(added)
            generation.all_frames = np.concatenate([generation.all_frames, frames])
        generation.words = words


class TypedModel(ToneModel):
    """A segment that says ``capped`` ends as soon as it has caught up with its text."""

    narrator = TypedNarrator

    def __init__(self, **switches):
        super().__init__(word_times=False, frames_per_step=8, **switches)
        self.description = replace(self.description, prompter=TypedPrompter)
        self.prompts = []
