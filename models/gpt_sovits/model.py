"""GPT-SoVITS as a model family: which of a segment's stages each step serves."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch

from ...codecs.convolutional import ConvDecoder
from ...errors import ModelError
from ...runtime.devices.placement import Placement
from ...runtime.devices.side_stream import SideStream
from ...runtime.transformer.loading import choose_dtype
from ..base import Model, Progress
from ..description import Description, Reference, Voice
from . import voices
from .ar import Ar
from .bert import shared_bert
from .checkpoint import Checkpoint, open_checkpoint
from .cloner import SovitsCloner
from .denoiser import Denoiser
from .diffusion import Diffusion
from .drawer import Drawer, Drawing
from .files import Files
from .flow import Flow
from .layers import Loader
from .narrator import AR, COND, DIT, Parts, SovitsGeneration, SovitsNarrator
from .options import SovitsOptions
from .prompt import ClipVoice
from .prompter import SovitsPrompter
from .renderer import Renderer
from .vocoder import describe

# Upstream's silence after a segment, in samples at any rate.
_PAUSE = 9600
# No audio exists until a segment's last token has been drawn, so the first is kept shorter.
_SEGMENT_CHARS, _FIRST_SEGMENT_CHARS = 200, 100
# A CPU must draw each piece's tokens while those before it play.
_CPU_GROWTH = 2.5
# Segments that a GPU's step conditions, one after another.
_MOST_CONDITIONED = 4


def load(files: Files, placement: Placement) -> "SovitsModel":
    checkpoint = open_checkpoint(files)
    try:
        model = SovitsModel(checkpoint, placement)
    except (ValueError, IndexError) as error:
        raise ModelError(
            f"{files.sovits} is not laid out as {checkpoint.version} is ({error})"
        ) from error
    model.description = replace(model.description, weight_files=(files.gpt.name, files.sovits.name))
    return model


def _upstream_dtype(device: torch.device) -> str:
    """The published float16, but for the cards that have no tensor cores to run it on."""
    is_old = torch.cuda.get_device_capability(device) < (7, 0)
    return "float32" if is_old or "GTX" in torch.cuda.get_device_name(device) else "float16"


class SovitsModel(Model[SovitsOptions, SovitsGeneration]):
    by_segment = True

    def __init__(
        self, checkpoint: Checkpoint, placement: Placement, *, batched: bool | None = None
    ) -> None:
        """If ``batched``, as on a GPU, a step serves all stages. Else it is brief."""
        device, version = placement.device, checkpoint.version
        on_gpu = device.type == "cuda"
        self._batched = batched = on_gpu if batched is None else batched
        if on_gpu:
            placement = replace(
                placement, dtype_name=placement.dtype_name or _upstream_dtype(device)
            )
        stack = describe(checkpoint.vocoder, checkpoint.strides, whole=version.has_dit)
        self.decoder = ConvDecoder(stack, device=device)
        sovits = Loader(checkpoint.sovits, device, choose_dtype(placement))
        self._denoiser, bands = None, 0
        self._side = SideStream(device)
        with self._side.current():
            if version.has_dit:
                diffusion = Diffusion(sovits, version, captured=on_gpu)
                self._denoiser = Denoiser(diffusion.dit, batched=batched)
                bands = diffusion.dit.bands
                self.renderer: Renderer = diffusion
            else:
                vocoder = replace(sovits, weights=checkpoint.vocoder)
                self.renderer = Flow(sovits, vocoder, captured=on_gpu)
        # Last, since its cache takes a share of the memory that is left.
        bert = shared_bert(checkpoint.bert, placement)
        self.ar = Ar(checkpoint.gpt, checkpoint.gpt_heads, bert, placement)
        self._parts = Parts(Drawer(self.ar, batched=batched), self.renderer)
        self.cloner = cloner = SovitsCloner(checkpoint, device)
        self.clips = {clip.name: voices.prepare(clip, cloner) for clip in checkpoint.clips}
        (style_width,) = checkpoint.sovits.shape("ref_enc.fc.fc.bias")
        self.description = Description(
            name=checkpoint.name,
            sample_rate=version.sample_rate,
            hop=self.decoder.hop,
            voices=[ClipVoice(c.name, c.name, transcript=c.transcript) for c in checkpoint.clips],
            options=SovitsOptions,
            prompter=partial(SovitsPrompter, checkpoint.bert / "tokenizer.json"),
            recipe=cloner.recipe,
            needs_transcript=cloner.needs_transcript,
            pause=_PAUSE / version.sample_rate,
            segment_chars=_SEGMENT_CHARS,
            first_segment_chars=_FIRST_SEGMENT_CHARS,
            growth=None if on_gpu else _CPU_GROWTH,
            rehearsal=voices.rehearsal(style_width, bands, brief=not on_gpu),
        )

    def open(self, voice: Voice | Reference, options: SovitsOptions, seed: int) -> SovitsNarrator:
        reference = voice if isinstance(voice, Reference) else self.clips[voice.id]
        return SovitsNarrator(self._parts, reference, options, seed)

    def step(self, generations: Sequence[SovitsGeneration], most: int | None = None) -> Progress:
        """A GPU draws and renders side by side, and goes on rendering while the engine works."""
        waiting: dict[str, list[SovitsGeneration]] = {AR: [], COND: [], DIT: []}
        awaiting = []
        for generation in generations[:most]:
            if generation.awaited:
                awaiting.append(generation)
                continue
            generation.stage = generation.needs
            if self._batched or generation.stage == generations[0].stage:
                waiting[generation.needs].append(generation)
        self._parts.drawer.start(self._drawings(waiting[AR], waiting[DIT]))
        try:
            rendered = self._render(waiting[COND], waiting[DIT])
        finally:
            moved = self._parts.drawer.finish()
        # With no tokens to draw, nothing is gained by leaving a stage's end to the next step.
        ends_stage = any(each.stage == COND or each.awaited for each in rendered)
        self._side.end_step(finish=ends_stage and not moved)
        frames = sum(generation.receive() for generation in (*awaiting, *rendered))
        ran = [*awaiting, *rendered, *(each for each in waiting[AR] if each.drawing in moved)]
        return Progress(ran, frames, full=len(ran) < len(generations))

    def warm_up(self) -> None:
        self.ar.warm_up()
        with self._side.current():
            self.renderer.warm_up()

    def _drawings(
        self, drawing: Sequence[SovitsGeneration], denoising: Sequence[SovitsGeneration]
    ) -> list[Drawing]:
        drawings = [generation.drawing for generation in drawing]
        if self._batched:
            # Drawing leaves a GPU mostly idle, so next segments get their tokens nearly free.
            ahead = (generation.narrator.ahead for generation in denoising)
            drawings += [each for each in ahead if each and not each.ended]
        return drawings

    def _render(
        self, conditioning: Sequence[SovitsGeneration], denoising: Sequence[SovitsGeneration]
    ) -> list[SovitsGeneration]:
        """Return those that moved on."""
        canvases = {each.canvas: each for each in denoising if each.canvas}
        conditioned = conditioning[: _MOST_CONDITIONED if self._batched else 1]
        with self._side.current():
            denoised = self._denoiser.step(list(canvases)) if self._denoiser and canvases else []
            for generation in (*(canvases[c] for c in denoised if c.done), *conditioned):
                generation.render()
        return [*conditioned, *(canvases[canvas] for canvas in denoised)]
