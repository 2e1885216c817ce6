"""One utterance, and each of its segments on its way through the stages."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..base import Generation, Narrator
from ..description import Reference
from .ar import Start
from .canvas import Canvas
from .drawer import Drawer, Drawing
from .options import SovitsOptions
from .prompt import Prompt
from .renderer import Frames, Renderer, Segment

# As ``done.timings`` names them.
AR, COND, DIT = "ar", "cond", "dit"


class Parts(NamedTuple):
    """What all utterances share."""

    drawer: Drawer
    renderer: Renderer


class SovitsGeneration(Generation):
    def __init__(self, narrator: "SovitsNarrator", drawing: Drawing) -> None:
        super().__init__()
        self.narrator = narrator
        self.drawing = drawing
        self.canvas: Canvas | None = None
        # Frames that the device may still be making. Nothing more is rendered meanwhile.
        self.awaited: Frames | None = None
        self._rendering: Iterator[Frames | Canvas | None] | None = None

    @property
    def needs(self) -> str:
        """The stage of its next step."""
        return DIT if self.canvas else COND if self.drawing.ended else AR

    def foresee(self, prompt: Prompt) -> None:
        self.narrator.foresee(prompt)

    def render(self) -> None:
        """Go on from its tokens to the next pause."""
        try:
            self._rendering = self._rendering or self.narrator.render(self.drawing)
            self._drop_canvas()
            made = next(self._rendering)
        except Exception as error:
            self.error = error
            return
        if isinstance(made, Frames):
            self.awaited = made
        else:
            self.canvas = made

    def receive(self) -> int:
        """Take the awaited frames if they have come, and return how many did."""
        if not (self.awaited and self.awaited.values.done()):
            return 0
        made, self.awaited = self.awaited, None
        self.frames.append(made.values.result().numpy())
        self.finished, self.truncated = made.last, self.drawing.truncated
        return len(self.frames[-1])

    def close(self) -> None:
        self.narrator.parts.drawer.end(self.drawing)
        self._drop_canvas()
        self._rendering = self.awaited = None

    def _drop_canvas(self) -> None:
        if self.canvas:
            self.canvas.close()
        self.canvas = None


class SovitsNarrator(Narrator[Prompt]):
    def __init__(self, parts: Parts, voice: Reference, options: SovitsOptions, seed: int) -> None:
        self.parts = parts
        self._voice, self._options, self._seed = voice, options, seed
        # The next segment's tokens, which may be drawn while this one's mel is made.
        self.ahead: Drawing | None = None

    def foresee(self, prompt: Prompt) -> None:
        self.ahead = self.ahead or self._drawing(prompt)

    def begin(self, prompt: Prompt) -> SovitsGeneration:
        drawing, self.ahead = self.ahead or self._drawing(prompt), None
        assert drawing.start.prompt is prompt
        return SovitsGeneration(self, drawing)

    def render(self, drawing: Drawing) -> Iterator[Frames | Canvas | None]:
        if drawing.error:
            raise drawing.error
        prompt = drawing.start.prompt
        random = np.random.default_rng((prompt.number, self._seed))
        segment = Segment(drawing.tokens, prompt, self._voice, self._options, random)
        return self.parts.renderer.render(segment)

    def close(self) -> None:
        if self.ahead:
            self.parts.drawer.end(self.ahead)

    def _drawing(self, prompt: Prompt) -> Drawing:
        # Tokens go with their phones, so a clip with no transcript gives its timbre alone.
        clip = self._voice.codes[: None if prompt.transcript else 0, 0]
        (key,) = np.random.SeedSequence((prompt.number, self._seed)).generate_state(1)
        return Drawing(Start(prompt, clip, self._options, int(key)))
