"""The names that a device may be given. Checking one needs no torch."""

import re

from ...errors import BadOptionError


def check_device_name(name: str) -> None:
    """Torch knows of other devices, for which Legato has no kernels and no tests."""
    if name.lower().startswith(("mps", "metal")):
        fix = 'leave the device out, or use "cpu", and it runs on its own CPU kernel'
        raise BadOptionError("device", f"Legato does not run on Apple's GPUs: {fix}")
    if not re.fullmatch(r"auto|cpu(:0)?|cuda(:(0|[1-9][0-9]?))?", name):
        raise BadOptionError("device", f'{name!r:.40} is unknown: use "auto", "cpu" or "cuda"')
