"""What a client's paths stand for. They are only ever compared with names, and never opened."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from ....errors import BadOptionError
from ....models.description import Description
from ....session.voices.names import voice_id

_MAX_PATH_CHARS = 4096
# As training names its files: alice-e15.ckpt, alice_e8_s200.pth, alice_e2_s90_l32.pth.
_EPOCH = re.compile(r"[-_]e\d+(_s\d+)?(_l\d+)?$")
# What copying a path in Windows puts around it.
_WRAPPING = ' \t\r\n"\u202a\u202c'


class Paths:
    """The names of the loaded models, their weights and their voices, in any letter case."""

    def __init__(self, models: Sequence[Description], aliases: Iterable[str]) -> None:
        self._models = models
        self._voices: dict[str, list[tuple[str, Description | None]]] = defaultdict(list)
        owned = [(voice.id, model) for model in models for voice in model.voices]
        for voice, model in (*owned, *((alias, None) for alias in aliases)):
            self._voices[_last_part(voice)].append((voice, model))

    def voice(self, field: str, given: str, model: Description | None) -> str:
        """The id of the voice that a clip stands for, which is ``model``'s if several fit.

        A name that no model lists is given back, since it may be a stored voice or a blend.
        """
        path = _path(field, given)
        for name in (path.stem, path.name):
            if found := self._voices.get(_folded(name)):
                exact = [each for each in found if f"/{path.parent}/{name}".endswith(f"/{each[0]}")]
                own = [each for each in (*exact, *found) if model and each[1] is model]
                return (own or exact or found)[0][0]
        return path.stem

    def model_of_folder(self, field: str, given: str) -> Description | None:
        """Fine-tunes may have clips of the same name, each in its own folder."""
        return next(iter(self._named(_path(field, given).parent.name)), None)

    def models_with_weights(self, given: str) -> Sequence[Description]:
        """Those that were loaded from a file of that name, or else are named as the file is."""
        path = _path("weights_path", given)
        name = _folded(path.name)
        loaded = [model for model in self._models if name in map(_last_part, model.weight_files)]
        in_folder = [model for model in self._named(path.parent.name) if model in loaded]
        named = map(self._named, (path.name, path.stem, _EPOCH.sub("", path.stem)))
        for found in (in_folder, loaded, *named):
            if found:
                return found
        known = ", ".join(
            f"{model.name} ({', '.join(model.weight_files)})" if model.weight_files else model.name
            for model in self._models
        )
        raise BadOptionError(
            "weights_path",
            f"no loaded model has {path.name!r:.80}; use {known}, "
            "or start the server with --model and the folder of those weights",
        )

    def _named(self, name: str) -> list[Description]:
        folded = _folded(name)
        return [model for model in self._models if _last_part(model.name) == folded]


def is_named(clip_path: str, text: str) -> bool:
    path = _path("ref_audio_path", clip_path)
    return _last_part(text) in (_folded(path.stem), _folded(path.name))


def _path(field: str, given: str) -> PurePosixPath:
    path = PurePosixPath(given[: _MAX_PATH_CHARS + 1].strip(_WRAPPING).replace("\\", "/"))
    if not path.name or len(given) > _MAX_PATH_CHARS:
        raise BadOptionError(
            field, f"must end in a file's name, within {_MAX_PATH_CHARS} characters"
        )
    return path


def _last_part(name: str) -> str:
    """A model from the hub has a slash in its name, and so has its voice."""
    return _folded(name.rpartition("/")[2])


def _folded(name: str) -> str:
    """A clip is often named after its transcript, which may be too long for an id."""
    return voice_id(name) or unicodedata.normalize("NFKC", name).casefold()
