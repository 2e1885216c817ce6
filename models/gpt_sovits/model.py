"""GPT-SoVITS as a model family: which of a segment's stages each step serves."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import torch

from ...codecs.convolutional import ConvDecoder
from ...errors import ModelError
from ...runtime.checkpoints.pickles import open_weights
from ...runtime.devices.memory_plan import GIB, Memory
from ...runtime.devices.overlap import Overlap
from ...runtime.devices.placement import Placement
from ...runtime.devices.transfers import Fence
from ...runtime.networks.named import Layers
from ...runtime.transformer.batcher import Batcher
from ...runtime.transformer.loading import choose_dtype
from ..base import Model, Progress
from ..description import Description, Joining, Reference, Voice
from . import voices
from .ar import ArRunner, cache_range
from .bert import shared_bert
from .checkpoint import Checkpoint
from .cloner import SovitsCloner
from .denoiser import Denoiser
from .diffusion import Diffusion
from .files import Files
from .flow import Flow
from .narrator import AR, COND, DIT, SovitsGeneration, SovitsNarrator
from .options import SovitsOptions
from .prompt import AdaptedVoice, ClipVoice, adapt
from .prompter import SovitsPrompter
from .renderer import Renderer
from .request import TokenRequest
from .vocoder import describe

# Upstream's silence after a segment, in samples at any rate.
_PAUSE = 9600
# No audio exists until a segment's last token has been sampled, so the first is kept shorter.
_SEGMENT_CHARS, _FIRST_SEGMENT_CHARS = 200, 100
# Upstream's. Given less to say, the model may say nothing, or the words of its clip.
_MIN_SEGMENT_CHARS = 5
# A CPU must sample each piece's tokens while those before it play.
_CPU_GROWTH = 2.5
# Upstream joins sentences up to about 50 Chinese characters, and longer segments skip words.
_GPU_JOINING = Joining(longest=12, delay=0.1)
# Two cores take a third of a segment's length to sample it, and half to make all of it.
_CPU_JOINING = _GPU_JOINING._replace(growth=1.5, delay=0.5)
# Segments that a GPU's step conditions, one after another.
_MOST_CONDITIONED = 4
# Graphs and the vocoder's scratch. The encoders are on the device for one clip at a time.
_FLOW_WORKSPACE, _DIT_WORKSPACE, _CLIP_ENCODERS = GIB, 9 * GIB // 4, GIB // 2


def memory(found: tuple[Files, Checkpoint], placement: Placement) -> Memory:
    checkpoint, dtype = found[1], choose_dtype(_as_upstream(placement))
    values = checkpoint.gpt.count() + checkpoint.sovits.count()
    least, most = cache_range(checkpoint.gpt, dtype, placement)
    return Memory(
        weights={"weights": values * dtype.itemsize, "vocoder": 4 * checkpoint.vocoder.count()},
        shared={
            "BERT": open_weights(checkpoint.bert).count() * dtype.itemsize,
            "clip encoders": _CLIP_ENCODERS,
        },
        workspace=_DIT_WORKSPACE if checkpoint.version.has_dit else _FLOW_WORKSPACE,
        least_cache=least,
        most_cache=most,
    )


def load(found: tuple[Files, Checkpoint], placement: Placement) -> "SovitsModel":
    files, checkpoint = found
    try:
        model = SovitsModel(checkpoint, placement)
    except (ValueError, IndexError) as error:
        raise ModelError(
            f"{files.sovits} is not laid out as {checkpoint.version} is ({error})"
        ) from error
    model.description = replace(model.description, weight_files=(files.gpt.name, files.sovits.name))
    return model


def _as_upstream(placement: Placement) -> Placement:
    """The published float16, but for the cards that have no tensor cores to run it on."""
    if placement.dtype_name or not placement.is_gpu:
        return placement
    is_old = torch.cuda.get_device_capability(placement.device) < (7, 0)
    is_wide = is_old or "GTX" in torch.cuda.get_device_name(placement.device)
    return replace(placement, dtype_name="float32" if is_wide else "float16")


@cache
def _rendering_stream(device: torch.device) -> torch.cuda.Stream:
    """Models share it. Torch has few streams to hand out, and then hands out the same again."""
    return torch.cuda.Stream(device)


class SovitsModel(Model[SovitsOptions, SovitsGeneration]):
    def __init__(
        self, checkpoint: Checkpoint, placement: Placement, *, batched: bool | None = None
    ) -> None:
        """If ``batched``, as on a GPU, a step serves all stages. Else it is brief."""
        device, version = placement.device, checkpoint.version
        on_gpu = device.type == "cuda"
        self._batched = batched = on_gpu if batched is None else batched
        placement = _as_upstream(placement)
        stack = describe(checkpoint.vocoder, checkpoint.strides, whole=version.has_dit)
        self.decoder = ConvDecoder(stack, device=device)
        sovits = Layers(checkpoint.sovits, device, choose_dtype(placement))
        self._denoiser, bands = None, 0
        # Tensors that are made under this stream are used only under it, which keeps them safe.
        self._stream = _rendering_stream(device) if on_gpu else None
        self._device, self._overlap = device, Overlap(enabled=on_gpu)
        with torch.cuda.stream(self._stream):
            if version.has_dit:
                diffusion = Diffusion(sovits, version, captured=on_gpu)
                self._denoiser = Denoiser(diffusion.dit, batched=batched)
                bands = diffusion.dit.bands
                self.renderer: Renderer = diffusion
            else:
                vocoder = replace(sovits, weights=checkpoint.vocoder)
                self.renderer = Flow(sovits, vocoder, captured=on_gpu)
        bert = shared_bert(checkpoint.bert, placement)
        self.ar = ArRunner(checkpoint.gpt, checkpoint.gpt_heads, bert, placement, batched=batched)
        self.batcher = Batcher(self.ar)
        self.batcher.overlap.enabled = batched  # ``step`` says when it must not run ahead.
        self.cloner = cloner = SovitsCloner(checkpoint, device)
        self.clips = {clip.name: voices.prepare(clip, cloner) for clip in checkpoint.clips}
        (style_width,) = checkpoint.sovits.shape("ref_enc.fc.fc.bias")
        self.description = Description(
            name=checkpoint.name,
            sample_rate=version.sample_rate,
            hop=self.decoder.hop,
            voices=[ClipVoice(c.name, c.name, transcript=c.transcript) for c in checkpoint.clips],
            options=SovitsOptions,
            prompter=partial(
                SovitsPrompter, checkpoint.bert / "tokenizer.json", g2pw=checkpoint.g2pw
            ),
            adapt=adapt,
            recipe=cloner.recipe,
            needs_transcript=cloner.needs_transcript,
            pause=_PAUSE / version.sample_rate,
            segment_chars=_SEGMENT_CHARS,
            first_segment_chars=_FIRST_SEGMENT_CHARS,
            min_segment_chars=_MIN_SEGMENT_CHARS,
            growth=None if on_gpu else _CPU_GROWTH,
            joining=_GPU_JOINING if on_gpu else _CPU_JOINING,
            stages=(AR, COND, DIT),
            decoder_stage="vocoder",
            rehearsal=voices.rehearsal(style_width, bands, brief=not on_gpu),
        )

    def open(self, voice: Voice | Reference, options: SovitsOptions, seed: int) -> SovitsNarrator:
        return SovitsNarrator(self.renderer, self._reference(voice), options, seed)

    def step(self, generations: Sequence[SovitsGeneration], most: int | None = None) -> Progress:
        """A GPU decodes and renders side by side, and goes on rendering while the engine works."""
        waiting: dict[str, list[SovitsGeneration]] = {AR: [], COND: [], DIT: []}
        awaiting = []
        for generation in generations[:most]:
            if generation.awaited:
                awaiting.append(generation)
                continue
            generation.stage = generation.needs
            if self._batched or generation.stage == generations[0].stage:
                waiting[generation.needs].append(generation)
        with self.batcher.stepping(self._requests(waiting[AR], generations[:most])) as stepped:
            rendered = self._render(waiting[COND], waiting[DIT])
            # Running ahead hides the host's time between steps, but brings tokens a step later.
            # That is no gain if rendering kept the host busy, or if they are a segment's last.
            if rendered or any(each.sampled >= each.limit for each in stepped.ran):
                self.batcher.overlap.end_step(finish=True)
        # With no tokens to sample, nothing is gained by leaving a stage's end to the next step.
        ends_stage = any(each.stage == COND or each.awaited for each in rendered)
        self._overlap.end_step(finish=ends_stage and not stepped.ran)
        frames, moved = sum(each.receive() for each in (*awaiting, *rendered)), set(stepped.ran)
        ran = [*awaiting, *rendered, *(each for each in waiting[AR] if each.request in moved)]
        return Progress(ran, frames, len(ran) < len(generations), stepped.memory)

    def warm_up(self) -> None:
        self.ar.warm_up()
        with torch.cuda.stream(self._stream):
            self.renderer.warm_up()

    def _reference(self, voice: Voice | Reference) -> Reference:
        if not isinstance(voice, AdaptedVoice):
            return voice if isinstance(voice, Reference) else self.clips[voice.id]
        clips = [self._reference(clip) for clip in voice.clips]
        # As upstream, V5 takes nothing from the others.
        return clips[0] if self._denoiser else voices.mixed(clips)

    def _requests(
        self, sampling: Sequence[SovitsGeneration], everyone: Sequence[SovitsGeneration]
    ) -> list[TokenRequest]:
        wanted = [(generation.request, generation.lead) for generation in sampling]
        # Decoding leaves a GPU mostly idle, so beside the DiT next segments get their tokens free.
        for generation in everyone if self._batched else ():
            ahead = generation.narrator.ahead
            if ahead and not ahead.ended and (generation.canvas or ahead.slot):
                wanted.append((ahead, generation.lead))
        for request, lead in wanted:
            request.lead = lead
        return [request for request, _ in wanted]

    def _render(
        self, conditioning: Sequence[SovitsGeneration], denoising: Sequence[SovitsGeneration]
    ) -> list[SovitsGeneration]:
        """Return those that moved on."""
        if not (conditioning or denoising):
            return []
        canvases = {each.canvas: each for each in denoising if each.canvas}
        conditioned = conditioning[: _MOST_CONDITIONED if self._batched else 1]
        with torch.cuda.stream(self._stream):
            denoised = self._denoiser.step(list(canvases)) if self._denoiser and canvases else []
            for generation in (*(canvases[c] for c in denoised if c.done), *conditioned):
                generation.render()
            self._overlap.defer(Fence(self._device).wait)
        return [*conditioned, *(canvases[canvas] for canvas in denoised)]
