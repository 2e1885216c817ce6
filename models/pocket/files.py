"""Finds a model's files, on disk or on the hub."""

import logging
import re
from pathlib import Path
from typing import NamedTuple

import huggingface_hub

from ...errors import ModelError
from ...runtime.checkpoints.cache import Pin
from ...runtime.checkpoints.hub import fetch_part, fetch_snapshot
from .config import PocketConfig, read_config
from .names import NAME, published_name
from .published import (
    GATED,
    LANGUAGES,
    NAMES,
    OPEN,
    VOICES_REVISION,
    language_of,
    published_config,
)

log = logging.getLogger(__name__)

_HUB_FILE = re.compile(r"hf://(?P<repository>[^/]+/[^/]+)/(?P<file>[^@]+)(@(?P<revision>.+))?")


class Files(NamedTuple):
    name: str
    config: PocketConfig
    tokenizer: Path
    # The whole model, and any file that holds only its generator or its codec.
    whole: Path | None
    generator: Path | None
    codec: Path | None
    # The presets' folder, which need not exist, and their files. The default comes first.
    embeddings: Path
    presets: list[Path]
    language: str | None

    @property
    def paths(self) -> list[Path]:
        weights = filter(None, (self.whole, self.generator, self.codec))
        return [self.tokenizer, *weights, self.embeddings]


def locate(source: str) -> Files:
    """``source`` is a published model's name, or a config."""
    if published := published_name(source):
        config = PocketConfig.model_validate(published_config(published))
        return _gather(NAME if "/" in source else source, config, Path())
    path, hub = _fetch(source, Path()), _HUB_FILE.fullmatch(source)
    # The makers' community calls many a model's file config.yaml.
    folder = Path(hub["repository"]) if hub else path.resolve().parent
    return _gather(folder.name if path.stem == "config" else path.stem, read_config(path), path)


def how_to_clone(config: PocketConfig) -> str:
    hub = _HUB_FILE.fullmatch(config.weights_path or "")
    return (
        f"accept the terms at https://huggingface.co/{hub['repository'] if hub else GATED}, "
        "run `hf auth login`, and start again with those weights"
    )


def is_downloaded(location: str | None) -> bool:
    if not (hub := _HUB_FILE.fullmatch(location or "")):
        return False
    snapshot = _pin(hub).snapshot()
    return snapshot is not None and (snapshot / hub["file"]).exists()


def _gather(name: str, config: PocketConfig, yaml: Path) -> Files:
    folder, generator, codec = yaml.parent, config.flow_lm.weights_path, config.mimi.weights_path
    if not (config.weights_path or (generator and codec)):
        raise ModelError(f"{yaml} names no weights: give it a weights_path")
    tokenizer = _fetch(config.flow_lm.lookup_table.tokenizer_path, folder)
    whole = _fetch_whole(name, config, folder)
    parts = [_fetch(part, folder) if part else None for part in (generator, codec)]
    published = next(
        (n for n in NAMES if published_config(n)["weights_path"] == config.weights_path), None
    )
    language, default = LANGUAGES[language_of(published)][:2] if published else (None, "alba")
    # A preset is a saved cache, which is of use only to the weights that made it.
    if published:
        voices = f"languages/{published}/embeddings"
        beside = fetch_snapshot(OPEN, VOICES_REVISION, [f"{voices}/*.safetensors"]) / voices
    else:
        beside = (whole or yaml).parent / "embeddings"
    presets = sorted(beside.glob("*.safetensors"), key=lambda file: (file.stem != default, file))
    return Files(name, config, tokenizer, whole, parts[0], parts[1], beside, presets, language)


def _fetch_whole(name: str, config: PocketConfig, folder: Path) -> Path | None:
    """The weights that clone if they can be had, or else the open ones."""
    gated, unlocked = config.weights_path, config.weights_path_without_voice_cloning
    if not (gated and unlocked and _HUB_FILE.fullmatch(gated)):
        return _fetch(gated, folder) if gated else None
    # Without a login, asking again at each start would only be refused again.
    if is_downloaded(gated) or huggingface_hub.get_token() or not is_downloaded(unlocked):
        try:
            return _fetch(gated, folder)
        except ModelError as error:
            log.info("%s", error)
    weights = _fetch(unlocked, folder)
    log.warning("%s has only its preset voices. To clone voices, %s.", name, how_to_clone(config))
    return weights


def _fetch(location: str, folder: Path) -> Path:
    """A relative path is tried from the working folder, as the makers do, and then from this."""
    if hub := _HUB_FILE.fullmatch(location):
        return fetch_part(location.partition("@")[0], _pin(hub), [hub["file"]]) / hub["file"]
    if "://" in location:
        raise ModelError(
            f"{location} is not fetched: give hf://OWNER/NAME/FILE, or the path of a copy"
        )
    path = Path(location).expanduser()
    if found := next(filter(Path.is_file, (path, folder / path)), None):
        return found
    raise ModelError(f"the file {path} does not exist")


def _pin(hub: re.Match[str]) -> Pin:
    return Pin(hub["repository"], hub["revision"], hub["file"])
