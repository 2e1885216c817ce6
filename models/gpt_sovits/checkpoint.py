"""Opens a pair of GPT-SoVITS files, tells their version, and checks that they go together."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import ModelError
from ...runtime.checkpoints.pickles import as_weights, open_weights, read_head, read_pickle, setting
from ...runtime.checkpoints.weights import Weights
from . import lora
from .clips import Clip
from .files import BASE_SOVITS, BERT, HUBERT, SPEAKER, VOCODER, Files
from .g2pw_files import prepare_g2pw
from .version import Version

# What the trainer writes over a SoVITS file's first two bytes.
_TAGS = {
    b"01": Version.V2,
    b"05": Version.V2_PRO,
    b"06": Version.V2_PRO_PLUS,
    b"07": Version.V5_DEV,
    b"08": Version.V5_TURBO,
}
_UNSUPPORTED_TAGS = {b"00": "v1", b"02": "v3", b"03": "v3", b"04": "v4"}
_NO_TAG = b"PK"
# V5's two base files have no tag and the same shapes. Upstream knows them by their start's MD5.
_HASHED_BYTES = 8192
_HASHES = {
    "c4ce1f839a0d271e41963f9fb16ade76": Version.V5_DEV,
    "6bc5cb2a195cc8ec22b2e723cd4d6f47": Version.V5_TURBO,
}

_GPT_PHONES = "model.ar_text_embedding.word_embeddings.weight"
_SOVITS_PHONES = "enc_p.text_embedding.weight"
_PHONES = 732  # since v2
_PRO_PLUS_FIRST_KERNEL = 20
_V2_STRIDES: tuple[int, ...] = (10, 8, 2, 2, 2)
_V5_STRIDES: tuple[int, ...] = (10, 6, 2, 2, 2)


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """Weight norm is folded and a LoRA is merged, each tensor when it is read."""

    name: str
    version: Version
    gpt: Weights
    gpt_heads: int
    sovits: Weights
    vocoder: Weights
    strides: tuple[int, ...]
    hubert: Path
    bert: Path
    g2pw: Path | None
    speaker: Path | None
    clips: Sequence[Clip]


def open_checkpoint(files: Files) -> Checkpoint:
    """Shared files are downloaded only once the pair has been found sound."""
    (gpt, gpt_config), (sovits, sovits_config) = _read(files.gpt), _read(files.sovits)
    _check_halves(gpt, sovits)
    version = files.version or _version(files.sovits, sovits, sovits_config)
    _check_version(version, gpt, sovits)
    heads = _heads(gpt, gpt_config)
    if version.has_dit:
        _check_transcripts(files.clips)
        if lora.is_lora(sovits):
            sovits = lora.merge(_read(files.shared(BASE_SOVITS[version]))[0], sovits)
        vocoder, strides = open_weights(files.shared(VOCODER)), _V5_STRIDES
    else:
        vocoder = sovits.under("dec.")
        strides = tuple(setting(sovits_config, "model", "upsample_rates") or _V2_STRIDES)
    return Checkpoint(
        name=files.name,
        version=version,
        gpt=gpt.under("model."),
        gpt_heads=heads,
        sovits=sovits.folded(),
        vocoder=vocoder.folded(),
        strides=strides,
        hubert=files.shared(HUBERT),
        bert=files.shared(BERT),
        g2pw=prepare_g2pw(files),
        speaker=files.shared(SPEAKER) if version.has_speaker_model else None,
        clips=files.clips,
    )


def _read(path: Path) -> tuple[Weights, object]:
    saved = read_pickle(path)
    if isinstance(saved.get("weight"), dict):
        return as_weights(saved["weight"], path), saved.get("config")
    if "optimizer" in saved or "optimizer_states" in saved:
        raise ModelError(
            f"{path} is a trainer's state, from its logs folder: use the file that it saved in "
            "GPT_weights or SoVITS_weights"
        )
    raise ModelError(f"{path} is not a GPT-SoVITS checkpoint: it has no 'weight'")


def _check_halves(gpt: Weights, sovits: Weights) -> None:
    if _is_sovits(gpt) and _GPT_PHONES in sovits:
        raise ModelError(
            f"{gpt.source} holds the SoVITS model and {sovits.source} the GPT model: swap their "
            "extensions"
        )
    if _GPT_PHONES not in gpt:
        raise ModelError(f"{gpt.source} is not a GPT model: use a .ckpt from GPT_weights")
    if not _is_sovits(sovits):
        raise ModelError(f"{sovits.source} is not a SoVITS model: use a .pth from SoVITS_weights")


def _is_sovits(weights: Weights) -> bool:
    return _SOVITS_PHONES in weights or lora.is_lora(weights)


def _version(path: Path, sovits: Weights, config: object) -> Version:
    head = read_head(path, _HASHED_BYTES)
    tag = head[: len(_NO_TAG)]
    if version := _TAGS.get(tag) or _HASHES.get(
        hashlib.md5(head, usedforsecurity=False).hexdigest()
    ):
        return version
    if tag in _UNSUPPORTED_TAGS:
        raise _unsupported(sovits, _UNSUPPORTED_TAGS[tag])
    if tag.isalnum() and tag != _NO_TAG:
        raise _unsupported(sovits, f"of an unknown version (its tag is {tag.decode()})")
    if not _has_dit(sovits):
        if "sv_emb.weight" not in sovits:
            return Version.V2
        is_plus = sovits.folded().shape("dec.ups.0.weight")[-1] == _PRO_PLUS_FIRST_KERNEL
        return Version.V2_PRO_PLUS if is_plus else Version.V2_PRO
    if any(".d_embed." in name for name in sovits):
        raise _unsupported(sovits, "v3 or v4")
    for hint in (path.name, str(setting(config, "model", "version"))):
        for version in (Version.V5_TURBO, Version.V5_DEV):
            if version in hint.lower():
                return version
    raise ModelError(
        f"{path} may be either V5: put {Version.V5_TURBO} or {Version.V5_DEV} in its name"
    )


def _has_dit(sovits: Weights) -> bool:
    return any(sovits.under("cfm."))


def _check_version(version: Version, gpt: Weights, sovits: Weights) -> None:
    if _SOVITS_PHONES in sovits and sovits.shape(_SOVITS_PHONES)[0] != _PHONES:
        raise _unsupported(sovits, "v1")
    if gpt.shape(_GPT_PHONES)[0] != _PHONES:
        raise ModelError(
            f"{gpt.source} is v1 and {sovits.source} is {version}: use the .ckpt and the .pth "
            "that were trained together"
        )
    found = _has_dit(sovits), "sv_emb.weight" in sovits
    if found != (version.has_dit, version.has_speaker_model):
        raise ModelError(
            f"{sovits.source} is marked as {version}, but holds another version's tensors: "
            "download it again"
        )


def _unsupported(sovits: Weights, version: str) -> ModelError:
    return ModelError(
        f"{sovits.source} is GPT-SoVITS {version}, and Legato runs {', '.join(Version)}: train "
        "the voice again on one of those, or clone it from a clip with a base model"
    )


def _heads(gpt: Weights, config: object) -> int:
    heads = setting(config, "model", "head")
    if not isinstance(heads, int) or heads < 1 or gpt.shape(_GPT_PHONES)[-1] % heads:
        raise ModelError(
            f"{gpt.source} has no usable model.head in its config: use the file as the trainer "
            "saved it"
        )
    return heads


def _check_transcripts(clips: Sequence[Clip]) -> None:
    for clip in clips:
        if not clip.transcript:
            raise ModelError(
                f"{clip.path} has no transcript, which V5 needs: write its words in "
                f"{clip.name}.txt, or move the clip to another folder"
            )
