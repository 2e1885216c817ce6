"""The codec's public face: codes in the published layout in, samples out."""

from pathlib import Path

import torch
from torch import Tensor

from ...errors import BadInputError
from ...runtime.checkpoints.files import fetch_checkpoint
from ...runtime.checkpoints.weights import Weights
from ...runtime.devices.choice import choose_device
from ..convolutional import ConvDecoder, ConvStream
from ..decoder import DecoderKind, Frames
from .config import CodecConfig
from .stack import decoder_shapes, describe

SUBFOLDER = "audio_tokenizer"
# The copy whose layout is not in doubt: Boson's own repository has changed format.
DEFAULT_REPOSITORY = "k2-fsa/OmniVoice"
# Where a Higgs v3 checkpoint keeps the codec's tensors.
EMBEDDED_PREFIX = "tied.embedding.modality_embeddings.0.model."


def fetch_with_codec(source: str) -> Path:
    """A model's checkpoint folder, with its codec's subfolder if it has one."""
    folder = fetch_checkpoint(source)
    fetch_checkpoint(source, SUBFOLDER)
    return folder


def open_codec(source: str | Path) -> tuple[Weights, CodecConfig]:
    """Find the codec in a folder or hub repository: its own, or a model's that includes it."""
    folder = fetch_checkpoint(source, SUBFOLDER)
    if not folder.is_dir():
        folder = fetch_checkpoint(source)
    weights = Weights.open(folder)
    embedded = weights.under(EMBEDDED_PREFIX)
    if "fc2.weight" in embedded:
        return embedded, CodecConfig.infer(embedded)
    return weights, CodecConfig.read(folder / "config.json")


def codec_beside(folder: Path) -> tuple[Weights, CodecConfig]:
    """That in a model's folder. Fine-tunes often leave it out, and get the published one."""
    return open_codec(folder if (folder / SUBFOLDER).is_dir() else DEFAULT_REPOSITORY)


class HiggsCodec:
    """Decodes int64 ``[codebooks, frames]`` to unclamped float32 samples on the CPU."""

    def __init__(
        self, weights: Weights, config: CodecConfig, device: torch.device | str = "cpu"
    ) -> None:
        self.config = config
        self.sample_rate = config.sample_rate
        stack = describe(weights.load(decoder_shapes(config)), config)
        self.decoder = ConvDecoder(stack, device=device)

    @classmethod
    def from_pretrained(
        cls, folder_or_hub_id: str | Path, device: torch.device | str = "cpu"
    ) -> "HiggsCodec":
        chosen = choose_device(str(device))
        return cls(*open_codec(folder_or_hub_id), chosen)

    def decode(self, codes: Tensor) -> Tensor:
        """Decode a whole clip. Memory, the output aside, does not grow with its length."""
        return torch.from_numpy(self.decoder.decode(_frames(codes, self.config.codebooks)))

    def stream(self, decoder: DecoderKind = "window") -> "HiggsStream":
        return HiggsStream(self.decoder.stream(decoder), self.config.codebooks)


class HiggsStream:
    """Joined, the results of every ``push`` and of ``finish`` are the one-shot decode."""

    def __init__(self, stream: ConvStream, codebooks: int) -> None:
        self._stream = stream
        self._codebooks = codebooks

    def push(self, codes: Tensor) -> Tensor:
        """Add frames and return the samples that are now final, which may be none."""
        return torch.from_numpy(self._stream.push(_frames(codes, self._codebooks)))

    def finish(self) -> Tensor:
        """Return the remaining samples."""
        return torch.from_numpy(self._stream.finish())


def _frames(codes: Tensor, codebooks: int) -> Frames:
    codes = torch.as_tensor(codes)
    if codes.ndim != 2 or len(codes) != codebooks:
        raise BadInputError(
            f"codes must have the shape [{codebooks} codebooks, frames], not {list(codes.shape)}"
        )
    if codes.is_floating_point():  # NumPy has no bfloat16 to refuse.
        raise BadInputError(f"codes must be integers, not {codes.dtype}")
    return codes.numpy(force=True).T
