"""Finds a checkpoint's files, in a folder or on the hub."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...errors import ModelError
from .hub import fetch_snapshot

_HUB_ID = re.compile(r"(?P<repository>\w[\w.-]*/(?P<name>\w[\w.-]*))(@(?P<revision>\w[\w./-]*))?")
_SINGLE, _INDEX = "model.safetensors", "model.safetensors.index.json"


def shards(folder: Path) -> list[Path]:
    index, single = folder / _INDEX, folder / _SINGLE
    if single.exists():
        return [single]
    if index.exists():
        names = set(read_json(index).get("weight_map", {}).values())
        return [folder / Path(name).name for name in sorted(names)]
    raise ModelError(
        f"{folder} has no model.safetensors. Pickled weights (.pth, .bin) are never opened: "
        "use the safetensors release"
    )


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise ModelError(f"{path} is truncated or not JSON ({error}): download it again") from error
    if not isinstance(content, dict):
        raise ModelError(f"{path} must hold a JSON object")
    return content


def check_assumed(config: Mapping[str, Any], assumed: Mapping[str, Any], source: str) -> None:
    """Refuse a config that sets what the code takes for granted to anything else."""
    for key, value in assumed.items():
        if config.get(key, value) != value:
            raise ModelError(
                f"{source}: the config has {key} = {config[key]!r}, and only {value!r} is "
                "supported; use the published files"
            )


def fetch_folder(source: str | Path, files: Sequence[str]) -> Path:
    """A local folder as it is, or those of ``files`` that a hub repository has, downloaded once."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        return folder
    if not (hub := _hub_id(source)):
        raise ModelError(
            f"{source} is neither a folder nor a hub id such as owner/name or owner/name@revision"
        )
    return fetch_snapshot(hub["repository"], hub["revision"], files)


def fetch_checkpoint(source: str | Path, subfolder: str = "", beside: Sequence[str] = ()) -> Path:
    """The folder with a checkpoint's config, tokenizer and weights, which need not exist.

    Only what is read is downloaded: a repository may hold its weights both whole and in shards.
    ``beside`` names the other files that a family reads.
    """

    def fetch(names: Sequence[str]) -> Path:
        return fetch_folder(source, [Path(subfolder, n).as_posix() for n in names]) / subfolder

    names = ["config.json", "tokenizer.json", _SINGLE, _INDEX, *beside]
    folder = fetch(names)
    if (folder / _INDEX).exists() and not (folder / _SINGLE).exists():
        return fetch([*names, *(shard.name for shard in shards(folder))])
    return folder


def checkpoint_name(source: str) -> str:
    """The last part of a folder's path, or of a hub id less its revision."""
    folder, hub = Path(source).expanduser(), _hub_id(source)
    return hub["name"] if hub and not folder.is_dir() else folder.resolve().name


def _hub_id(source: str | Path) -> re.Match[str] | None:
    return _HUB_ID.fullmatch(source) if isinstance(source, str) else None
