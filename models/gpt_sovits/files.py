"""Finds GPT-SoVITS's files, on the hub or in a fine-tune's folder. It imports no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import ModelError, did_you_mean
from ...runtime.checkpoints.files import checkpoint_name, fetch_folder
from .clips import Clip, find_clips
from .version import Version

FAMILY, REPOSITORY = "gpt-sovits", "lj1995/GPT-SoVITS"
NAMES = {f"{FAMILY}-{version}": version for version in Version}

# Places in the repository, and in a folder that brings its own copies.
HUBERT, BERT = "chinese-hubert-base", "chinese-roberta-wwm-ext-large"
SPEAKER = "sv/pretrained_eres2netv2w24s4ep4.ckpt"
VOCODER = "gsv-v5-pretrained/vocoder.pth"
# Upstream's installer takes it from a repository of its own, as a zip.
G2PW, G2PW_REPOSITORY = "G2PWModel", "XXXXRT/GPT-SoVITS-Pretrained"
BASE_SOVITS = {
    Version.V2: "gsv-v2final-pretrained/s2G2333k.pth",
    Version.V2_PRO: "v2Pro/s2Gv2Pro.pth",
    Version.V2_PRO_PLUS: "v2Pro/s2Gv2ProPlus.pth",
    Version.V5_TURBO: "gsv-v5-pretrained/s2Gv5turbo.pth",
    Version.V5_DEV: "gsv-v5-pretrained/s2Gv5dev.pth",
}
_V2_GPT = "gsv-v2final-pretrained/s1bert25hz-5kh-longer-epoch=12-step=369668.ckpt"
_LATER_GPT = "s1v3.ckpt"
_CONTENTS = {
    HUBERT: ("config.json", "pytorch_model.bin"),
    BERT: ("config.json", "pytorch_model.bin", "tokenizer.json"),
}
_SUFFIXES = {".ckpt": "GPT", ".pth": "SoVITS"}


@dataclass(frozen=True, slots=True)
class Files:
    name: str
    gpt: Path
    sovits: Path
    clips: Sequence[Clip] = ()
    folder: Path | None = None  # a fine-tune's
    version: Version | None = None  # a base model's; a fine-tune's is in its file
    repository: str = REPOSITORY  # with the revision, if one was asked for

    def shared(self, place: str) -> Path:
        """A file or folder that many voices use: the fine-tune's own copy, or else the hub's."""
        inside = [f"{place}/{name}" for name in _CONTENTS.get(place, ())]
        return self.own(place) or _download(self.repository, inside or [place]) / place

    def own(self, place: str) -> Path | None:
        paths = (self.folder / place, self.folder / Path(place).name) if self.folder else ()
        return next(filter(Path.exists, paths), None)


def download_g2pw() -> Path:
    return _download(G2PW_REPOSITORY, [f"{G2PW}.zip"]) / f"{G2PW}.zip"


def locate(source: str) -> Files | None:
    """``None`` if the source is not GPT-SoVITS. A base model's own two files are downloaded."""
    path = Path(source).expanduser()
    if path.is_dir() and _is_fine_tune(path):
        gpt, sovits = (_only(path, suffix) for suffix in _SUFFIXES)
        return Files(checkpoint_name(source), gpt, sovits, find_clips(path), path)
    if path.is_file() and path.suffix.lower() in _SUFFIXES and _is_fine_tune(path.parent):
        raise ModelError(
            f"{source} is one file, and a GPT-SoVITS voice is a .ckpt and a .pth: give a folder "
            "that holds the two"
        )
    typed, at, revision = source.partition("@")
    for name, version in NAMES.items():
        if typed.lower() == name.lower():
            return _base_model(name, version, REPOSITORY + at + revision)
    is_ours = typed.lower() == REPOSITORY.lower() or (
        typed.lower().replace("_", "-").startswith(FAMILY) and "/" not in typed
    )
    if is_ours and not path.exists():
        raise ModelError(
            f"{source!r:.80} is not a model{did_you_mean(typed, NAMES)}: give one of "
            f"{', '.join(NAMES)}, or a fine-tune's folder"
        )
    return None


def _base_model(name: str, version: Version, repository: str) -> Files:
    gpt, sovits = _V2_GPT if version is Version.V2 else _LATER_GPT, BASE_SOVITS[version]
    folder = _download(repository, [gpt, sovits])
    return Files(name, folder / gpt, folder / sovits, version=version, repository=repository)


def _download(repository: str, places: Sequence[str]) -> Path:
    folder = fetch_folder(repository, places)
    if missing := [place for place in places if not (folder / place).exists()]:
        raise ModelError(
            f"could not get {', '.join(missing)} from {repository}: go online once, and check "
            "any revision after the @"
        )
    return folder


def _is_fine_tune(folder: Path) -> bool:
    """Half of one counts, unless the folder is another family's with a pickle left in it."""
    halves = [bool(_candidates(folder, suffix)) for suffix in _SUFFIXES]
    if any(folder.glob("model*.safetensors")) or any(folder.glob("*.onnx")):
        return False
    return all(halves) or (any(halves) and not (folder / "config.json").exists())


def _candidates(folder: Path, suffix: str) -> list[Path]:
    """A shared file counts only if it is all there is, as when a base model is copied here."""
    found = sorted(
        path
        for path in folder.glob("[!.]*")
        if path.suffix.lower() == suffix
        and path.name not in (Path(VOCODER).name, Path(SPEAKER).name)
        and not path.is_dir()
    )
    bases = {Path(place).name for version, place in BASE_SOVITS.items() if version.has_dit}
    return [path for path in found if path.name not in bases] or found


def _only(folder: Path, suffix: str) -> Path:
    found, half = _candidates(folder, suffix), _SUFFIXES[suffix]
    if not found:
        raise ModelError(
            f"{folder} has no {suffix} file, and a GPT-SoVITS voice is a .ckpt and a .pth: copy "
            f"it there from the trainer's {half}_weights folder"
        )
    if len(found) > 1:
        names = ", ".join(path.name for path in found)
        raise ModelError(
            f"{folder} has {len(found)} {suffix} files ({names:.200}): keep one, and move the "
            "others to another folder"
        )
    return found[0]
