"""An utterance in one voice, and its segments."""

from collections import deque

import torch
from torch import Tensor

from ...errors import GenerationError
from ..base import Generation, Narrator
from ..description import Reference
from .canvas import Canvas
from .clips import CLIP_RMS
from .network import Network
from .options import OmniVoiceOptions
from .prompter import CanvasPrompt, OmniVoicePrompt
from .shaping import Fader, SilenceTrimmer


class OmniVoiceNarrator(Narrator[OmniVoicePrompt]):
    """Holds the codes of the reference, whose transcript the prompter holds."""

    def __init__(
        self,
        network: Network,
        clone: Reference | None,
        options: OmniVoiceOptions,
        seed: int,
        sample_rate: int,
    ) -> None:
        self._network = network
        self._options = options
        self._noise = torch.Generator().manual_seed(seed)
        self._sample_rate = sample_rate
        self._reference = [torch.tensor(clone.codes)] if clone else []
        self._gain = min(1.0, clone.rms / CLIP_RMS) if clone else 1.0

    def begin(self, prompt: OmniVoicePrompt) -> "OmniVoiceGeneration":
        return OmniVoiceGeneration(self, prompt, self._gain, self._sample_rate)

    def canvas(self, prompt: CanvasPrompt) -> Canvas:
        network = self._network
        rows = [network.text_rows(prompt.tokens), *map(network.audio_rows, self._reference)]
        return Canvas(
            torch.cat(rows), network.masked_rows(prompt.frames), self._options, self._noise
        )

    def accept(self, prompt: CanvasPrompt, cells: Tensor) -> Tensor:
        """Return the codes of a finished canvas."""
        codes = self._network.codes(cells)
        if (codes == self._network.config.mask).any():
            raise GenerationError(
                "the model left part of the speech unfilled, as it does when its numbers "
                "overflow; check the weights, or run with --dtype bfloat16 or float32"
            )
        if prompt.kept:
            self._reference.append(codes)
        return codes


class OmniVoiceGeneration(Generation):
    """Fills a segment's canvases one after another."""

    def __init__(
        self, narrator: OmniVoiceNarrator, prompt: OmniVoicePrompt, gain: float, sample_rate: int
    ) -> None:
        super().__init__()
        self._narrator = narrator
        self._gain = gain
        self._trimmer, self._fader = SilenceTrimmer(sample_rate), Fader(sample_rate)
        self._prompts = deque(prompt.canvases)
        self.canvas: Canvas | None = narrator.canvas(self._prompts[0])

    def collect(self) -> None:
        """Hand on the canvas's frames if they have arrived."""
        if self.canvas is None or self.canvas.result is None:
            return
        cells, self.canvas = self.canvas.result, None
        try:
            self.frames.append(self._narrator.accept(self._prompts.popleft(), cells))
        except GenerationError as error:
            self.error = error
            return
        self.finished = not self._prompts
        if self._prompts:
            self.canvas = self._narrator.canvas(self._prompts[0])

    def shape(self, samples: Tensor, *, last: bool) -> Tensor:
        trimmed = self._trimmer.push(samples.numpy(), last=last)
        return torch.from_numpy(self._fader.push(trimmed, last=last) * self._gain)

    def close(self) -> None:
        self.canvas = None
