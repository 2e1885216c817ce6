"""An utterance in one voice, and its segments."""

import re
from dataclasses import dataclass

import torch
from torch import Tensor

from ...errors import GenerationError, LegatoError, TooLargeError
from ..base import Generation, Narrator
from ..description import Reference
from .canvas import Canvas
from .clips import CLIP_RMS
from .length import DEFAULT_PACE, estimate_frames, pace_of
from .network import Network
from .options import OmniVoiceOptions
from .packing import PASS_TOKENS, room
from .prompt import Layout, with_end_mark
from .shaping import Fader, SilenceTrimmer

MAX_FRAMES = 750  # 30 s: the model's authors split whatever is longer
_OWN_VOICE_FRAMES = 75  # 3 s: the shortest reference that they recommend
_BREAKS = (re.compile(r"[.,;:!?]\s+|[。，；：！？、]"), re.compile(r"\s+"))


@dataclass(frozen=True, slots=True)
class _Example:
    """Speech that a prompt shows, so that the model goes on in its voice."""

    transcript: str
    codes: Tensor


class OmniVoiceNarrator(Narrator[str]):
    """With no clone, the first seconds spoken become the reference for all the rest."""

    def __init__(
        self,
        network: Network,
        prompter: Layout,
        clone: Reference | None,
        options: OmniVoiceOptions,
        seed: int,
        sample_rate: int,
    ) -> None:
        self._network = network
        self._prompter = prompter
        self._options = options
        self._noise = torch.Generator().manual_seed(seed)
        self._sample_rate = sample_rate
        self._example: _Example | None = None
        self._voice_fixed = clone is not None
        # Only a clone sets the pace. The model's own speech is as long as it was told to be,
        # so measuring that would apply ``speed`` twice, and drawl after a short first word.
        self._pace = DEFAULT_PACE
        self._gain = 1.0
        if clone is not None:
            self._example = _Example(
                with_end_mark(clone.transcript or ""), torch.from_numpy(clone.codes)
            )
            self._pace = pace_of(self._example.transcript, len(clone.codes))
            self._gain = min(1.0, clone.rms / CLIP_RMS)

    def begin(self, spoken: str) -> "OmniVoiceGeneration":
        return OmniVoiceGeneration(self, spoken, self._gain, self._sample_rate)

    def canvas(self, text: str) -> Canvas | None:
        """A masked canvas for ``text``, unless that is too long for one."""
        frames = estimate_frames(text, self._pace, self._options.speed)
        if frames > MAX_FRAMES:
            return None
        network, example = self._network, self._example
        tokens = self._prompter.tokens(text, example.transcript if example else None, self._options)
        prompt = network.text_rows(tokens)
        if example:
            prompt = torch.cat([prompt, network.audio_rows(example.codes)])
        canvas = Canvas(prompt, network.masked_rows(frames), self._options, self._noise)
        return canvas if room(canvas) <= PASS_TOKENS else None

    def accept(self, text: str, cells: Tensor) -> Tensor:
        """Return the codes of a finished canvas, and keep them if the voice is not yet fixed."""
        codes = self._network.codes(cells)
        if (codes == self._network.config.mask).any():
            raise GenerationError(
                "the model left part of the speech unfilled, as it does when its numbers "
                "overflow; check the weights, or run with --dtype bfloat16 or float32"
            )
        if not self._voice_fixed:
            before = self._example or _Example("", codes[:0])
            self._example = _Example(
                f"{before.transcript} {text}", torch.cat([before.codes, codes])
            )
            self._voice_fixed = len(self._example.codes) >= _OWN_VOICE_FRAMES
        return codes


class OmniVoiceGeneration(Generation):
    """Nearly always one canvas. Slow or dense text takes several, one after another."""

    def __init__(
        self, narrator: OmniVoiceNarrator, spoken: str, gain: float, sample_rate: int
    ) -> None:
        super().__init__()
        self._narrator = narrator
        self._gain = gain
        self._trimmer, self._fader = SilenceTrimmer(sample_rate), Fader(sample_rate)
        self._parts = [spoken]
        self.canvas: Canvas | None = self._next_canvas()

    def collect(self) -> None:
        """Hand on the canvas's frames if they have arrived."""
        if self.canvas is None or self.canvas.result is None:
            return
        cells, self.canvas = self.canvas.result, None
        try:
            self.frames.append(self._narrator.accept(self._parts.pop(0), cells))
            self.finished = not self._parts
            if self._parts:
                self.canvas = self._next_canvas()
        except LegatoError as error:
            self.error = error

    def shape(self, samples: Tensor, *, last: bool) -> Tensor:
        trimmed = self._trimmer.push(samples.numpy(), last=last)
        return torch.from_numpy(self._fader.push(trimmed, last=last) * self._gain)

    def close(self) -> None:
        self.canvas = None

    def _next_canvas(self) -> Canvas:
        while (canvas := self._narrator.canvas(self._parts[0])) is None:
            self._parts[:1] = _halves(self._parts[0])
        return canvas


def _halves(text: str) -> list[str]:
    """Cut near the middle: at punctuation if there is some, else between words, else anywhere."""
    if len(text) < 2:
        raise TooLargeError(
            "not even one character fits beside this voice's clip and transcript; add the voice "
            "again with a shorter clip and exactly the words spoken in it, or raise speed"
        )
    middle = len(text) // 2
    for pattern in _BREAKS:
        ends = (match.end() for match in pattern.finditer(text))
        if cuts := [end for end in ends if abs(end - middle) < middle * 2 // 3]:
            middle = min(cuts, key=lambda cut: abs(2 * cut - len(text)))
            break
    return [text[:middle], text[middle:]]
