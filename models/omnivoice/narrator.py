"""An utterance in one voice, and its segments."""

from collections import deque
from collections.abc import Hashable, MutableMapping

import torch
from torch import Tensor

from ...codecs.effects import Gain
from ...errors import GenerationError
from ..base import Generation, Narrator
from ..description import Reference
from ..seeds import voice_seed
from .canvas import Canvas
from .clips import CLIP_RMS
from .network import Network
from .options import OmniVoiceOptions
from .prompter import CanvasPrompt, OmniVoicePrompt
from .shaping import Fader, SilenceTrimmer


class OmniVoiceNarrator(Narrator[OmniVoicePrompt]):
    """Holds the codes of the reference, whose transcript the prompter holds."""

    holds_voice = True

    def __init__(
        self,
        network: Network,
        unheard: MutableMapping[Hashable, Tensor],
        clone: Reference | None,
        options: OmniVoiceOptions,
        seed: int,
        sample_rate: int,
    ) -> None:
        self._network = network
        self._unheard = unheard
        self._options = options
        self._unheard_seed = voice_seed(seed)
        self._noise = torch.Generator().manual_seed(seed)
        self._sample_rate = sample_rate
        self._reference = torch.tensor(clone.codes) if clone else None
        self._gain = min(1.0, clone.rms / CLIP_RMS) if clone else 1.0

    def begin(self, prompt: OmniVoicePrompt) -> "OmniVoiceGeneration":
        return OmniVoiceGeneration(self, prompt, self._gain, self._sample_rate)

    def recall(self, prompt: CanvasPrompt) -> bool:
        """Take up an unheard reference that has been made before, if ``prompt`` asks for one."""
        codes = self._unheard.get(self._key(prompt)) if prompt.unheard else None
        if codes is not None:
            self._reference = codes
        return codes is not None

    def canvas(self, prompt: CanvasPrompt) -> Canvas:
        network = self._network
        rows = network.text_rows(prompt.tokens)
        if self._reference is not None:
            rows = torch.cat([rows, network.audio_rows(self._reference)])
        # With noise of its own, an unheard canvas leaves the rest alike whether or not it is made.
        noise = torch.Generator().manual_seed(self._unheard_seed) if prompt.unheard else self._noise
        return Canvas(rows, network.masked_rows(prompt.frames), self._options, noise)

    def accept(self, prompt: CanvasPrompt, cells: Tensor) -> Tensor:
        """Return the codes of a finished canvas."""
        codes = self._network.codes(cells)
        if (codes == self._network.config.mask).any():
            raise GenerationError(
                "the model left part of the speech unfilled, as it does when its numbers "
                "overflow; check the weights, or run with --dtype bfloat16 or float32"
            )
        if prompt.sets_voice:
            self._reference = codes
        if prompt.unheard:
            self._unheard[self._key(prompt)] = codes
        return codes

    def _key(self, prompt: CanvasPrompt) -> Hashable:
        """All that an unheard reference depends on. The tokens hold language and traits."""
        options = self._options
        sampling = options.steps, options.guidance, options.position_temperature
        return prompt.tokens.tobytes(), prompt.frames, self._unheard_seed, sampling


class OmniVoiceGeneration(Generation):
    """Fills a segment's canvases one after another."""

    def __init__(
        self, narrator: OmniVoiceNarrator, prompt: OmniVoicePrompt, gain: float, sample_rate: int
    ) -> None:
        super().__init__()
        self._narrator = narrator
        self.effects += SilenceTrimmer(sample_rate), Fader(sample_rate), Gain(gain)
        self._prompts = deque(prompt.canvases)
        if narrator.recall(self._prompts[0]):
            self._prompts.popleft()
        self.canvas: Canvas | None = narrator.canvas(self._prompts[0])

    def collect(self) -> None:
        """Hand on the canvas's frames if they have arrived."""
        if self.canvas is None or self.canvas.result is None:
            return
        cells, self.canvas = self.canvas.result, None
        prompt = self._prompts.popleft()
        try:
            codes = self._narrator.accept(prompt, cells)
        except GenerationError as error:
            self.error = error
            return
        if not prompt.unheard:
            self.frames.append(codes.numpy())
        self.finished = not self._prompts
        if self._prompts:
            self.canvas = self._narrator.canvas(self._prompts[0])

    def close(self) -> None:
        self.canvas = None
