"""Tone models that are loaded from files, so that a reload can add, replace and remove them.

``NAME.tone`` holds ``ToneModel``'s arguments as JSON. As a script, this is the real command line.
"""

import json
from pathlib import Path

from legato.errors import ModelError
from legato.models import registry
from legato.models.family import Family


def write_tone(folder, name, **arguments):
    (path := folder / f"{name}.tone").write_text(json.dumps(arguments))
    return str(path)


def _find(source, config):
    if source.endswith(".tone") and not Path(source).exists():
        raise ModelError(f"{source} is not there")
    return Path(source) if source.endswith(".tone") else None


def _load(path, placement):
    from tone import ToneModel

    arguments = json.loads(path.read_text())
    is_mute = arguments.pop("mute", False)
    model = ToneModel(path.stem, **arguments)
    model.itself = model  # Real models have cycles too.
    if is_mute:
        model.step = lambda *_: 1 / 0
    return model


FAMILY = Family(title="Tone", sources="a .tone file", find=_find, load=_load)


def find(source):
    """In place of the registry's own."""
    return FAMILY, FAMILY.find(source, {})


if __name__ == "__main__":
    from legato.stream_server.cli import main

    registry._find = find
    main()
