"""The tone model's text side, which a worker loads without torch."""

import re

from pydantic import Field

from legato.models.description import Intake, ModelOptions, Prompter


class ToneOptions(ModelOptions):
    level: float = Field(0.5, gt=0, le=4, description="How loud the tones are.")


class TonePrompter(Prompter):
    def __init__(self, voice, options):
        pass

    def prompt(self, spoken):
        words = [re.sub(r"\W", "", word).lower() for word in spoken.split()]
        if "unreadable" in words:
            raise RuntimeError("the front end cannot read this")
        return words


class TypedPrompter(TonePrompter):
    intake = Intake.LITTLE

    def prompt(self, spoken):
        return self.prompt_so_far(spoken, is_whole=True)

    def prompt_so_far(self, spoken, *, is_whole):
        return super().prompt(spoken.replace("，", " ")), is_whole
