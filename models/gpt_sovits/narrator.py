"""One utterance, and each of its segments on its way through the stages."""

from collections.abc import Iterator

import numpy as np

from ..base import Generation, Narrator
from ..description import Reference
from .canvas import Canvas
from .options import SovitsOptions
from .prompt import SovitsPrompt
from .renderer import Frames, Renderer, RenderInput
from .request import TokenRequest

# As ``done.timings`` names them.
AR, COND, DIT = "ar", "cond", "dit"


class SovitsGeneration(Generation):
    def __init__(self, narrator: "SovitsNarrator", request: TokenRequest) -> None:
        super().__init__()
        self.narrator = narrator
        self.request = request
        self.canvas: Canvas | None = None
        # Frames that the device may still be making. Nothing more is rendered meanwhile.
        self.awaited: Frames | None = None
        self._rendering: Iterator[Frames | Canvas | None] | None = None

    @property
    def needs(self) -> str:
        """The stage of its next step."""
        return DIT if self.canvas else COND if self.request.ended else AR

    def foresee(self, prompt: SovitsPrompt) -> None:
        self.narrator.foresee(prompt)

    def render(self) -> None:
        """Go on from its tokens to the next pause."""
        try:
            self._rendering = self._rendering or self.narrator.render(self.request)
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
        self.frames.append(made.values.numpy())
        self.finished, self.truncated = made.last, self.request.truncated
        return len(self.frames[-1])

    def close(self) -> None:
        self.request.stop()
        self._drop_canvas()
        self._rendering = self.awaited = None

    def _drop_canvas(self) -> None:
        if self.canvas:
            self.canvas.close()
        self.canvas = None


class SovitsNarrator(Narrator[SovitsPrompt]):
    def __init__(
        self, renderer: Renderer, voice: Reference, options: SovitsOptions, seed: int
    ) -> None:
        self._renderer = renderer
        self._voice, self._options, self._seed = voice, options, seed
        # The next segment's tokens, which may be sampled while this one's mel is made.
        self.ahead: TokenRequest | None = None

    def foresee(self, prompt: SovitsPrompt) -> None:
        self.ahead = self.ahead or self._request(prompt)

    def begin(self, prompt: SovitsPrompt) -> SovitsGeneration:
        request, self.ahead = self.ahead or self._request(prompt), None
        assert request.prompt is prompt
        return SovitsGeneration(self, request)

    def render(self, request: TokenRequest) -> Iterator[Frames | Canvas | None]:
        if request.error:
            raise request.error
        prompt = request.prompt
        random = np.random.default_rng((prompt.number, self._seed))
        segment = RenderInput(request.tokens, prompt, self._voice, self._options, random)
        return self._renderer.render(segment)

    def close(self) -> None:
        if self.ahead:
            self.ahead.stop()

    def _request(self, prompt: SovitsPrompt) -> TokenRequest:
        # Tokens go with their phones, so a clip with no transcript gives its timbre alone.
        clip = self._voice.codes[: None if prompt.transcript else 0, 0]
        (key,) = np.random.SeedSequence((prompt.number, self._seed)).generate_state(1)
        return TokenRequest(prompt, clip, self._options, int(key))
