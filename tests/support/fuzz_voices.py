"""Damaged voice files, and ones that another program wrote with a correct checksum."""

import functools
import json
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy
from fuzzing import modestly, mutate
from recordings import LevelCloner, SpectrumCloner

from legato.errors import UnknownVoiceError
from legato.session.voices.file import _checksum
from legato.session.voices.store import VoiceStore

_VERSION_1 = (Path(__file__).parents[1] / "session/data/version-1.safetensors").read_bytes()
_VALUES = [None, True, 0, -1, 1, 7, 2**31, 2**64, 1e-300, 1e300, float("nan"), "", "\ud800", [], {}]
_DTYPES = "BOOL U8 I8 F8_E4M3 F8_E5M2 F4 I16 U16 F16 BF16 I32 U32 F32 I64 U64 F64 C64"


@functools.cache
def _version_2():
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "ada.safetensors")).write_bytes(_VERSION_1)
        VoiceStore(folder).prepare("ada", SpectrumCloner())
        return path.read_bytes()


def _parts(stored):
    """A file's header and the bytes of its tensors."""
    end = 8 + int.from_bytes(stored[:8], "little")
    return json.loads(stored[8:end]), stored[end:]


def _change_one(mapping, chance):
    key = chance.choice(sorted(mapping))
    mapping[key] = chance.choice([*_VALUES, "word " * 1000])
    if chance.random() < 0.2:
        del mapping[key]


def _with_other_header(stored, chance):
    header, body = _parts(stored)
    entry = header[chance.choice(sorted(header))]
    if "dtype" in entry and chance.random() < 0.7:
        start, end = entry["data_offsets"]
        entry["dtype"] = chance.choice(_DTYPES.split())
        entry["shape"] = [1] * chance.choice([0, 1, 70])
        entry["shape"].append(int((end - start) / chance.choice([0.5, 1, 2, 4, 8])))
    else:
        _change_one(chance.choice([header, entry]), chance)
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + body


def _with_other_content(stored, chance):
    metadata, tensors = _parts(stored)[0]["__metadata__"], safetensors.numpy.load(stored)
    about, name = json.loads(metadata["voice"]), chance.choice(sorted(tensors))
    match chance.randrange(7):
        case 0 | 1:
            _change_one(about, chance)
        case 2:
            tensors[name] = tensors[name].astype(chance.choice(["?", "i2", "i8", "f2", "f8"]))
        case 3:
            shape = chance.choice([(), (0,), (0, 8), (8, 0), (960,), (2, 960), (2, 2, 8)])
            tensors[name] = np.resize(tensors[name], shape)
        case 4 if name.startswith("features/"):
            tensors[name] = np.full_like(tensors[name], chance.choice([np.nan, np.inf]))
        case 5:
            lists = [{"spectrum": ["mean"]}, {"spectrum": "mean"}, {"other": []}]
            metadata["features"] = json.dumps(chance.choice([*_VALUES, *lists]))
        case _:
            tensors[chance.choice(["extra", "codes/", "codes/other"])] = tensors.pop(name)
    metadata["voice"] = json.dumps(about)
    metadata["sha256"] = _checksum(metadata, tensors)
    return safetensors.numpy.save(tensors, metadata)


def attempt(chance, folder):
    spoil = chance.choice([mutate, _with_other_header, _with_other_content])
    (folder / "ada.safetensors").write_bytes(
        spoil(chance.choice([_VERSION_1, _version_2()]), chance)
    )
    store = VoiceStore(folder)
    with modestly():
        listed = store.list()
        try:
            # The file has codes for the first, and the second makes its own from the audio.
            cloners = [LevelCloner(), LevelCloner("new", 16_000), SpectrumCloner()]
            references = [store.prepare("ada", cloner) for cloner in cloners]
        except UnknownVoiceError:
            return "refused"
    assert [voice.id for voice in listed] == ["ada"]
    for reference in references:
        assert reference.codes.ndim == 2 and reference.codes.size and reference.codes.min() >= 0
        assert 0 <= reference.rms <= 1
        assert all(a.dtype == "f" and np.isfinite(a).all() for a in reference.features.values())
    assert references[-1].features.keys() == {"bands", "mean"}
    return "read"
