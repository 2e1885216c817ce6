"""Chooses the device."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ...errors import BadOptionError
from .shortage import ran_out

_PRECISION = threading.Lock()


def choose_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        count = torch.get_device_module(device).device_count()
    except RuntimeError:
        raise BadOptionError("device", f'{name!r} is unknown: use "cpu" or "cuda"') from None
    if (device.index or 0) >= count:
        raise BadOptionError("device", f'torch finds no {name!r} on this machine: use "cpu"')
    if device.type == "cuda":
        _try_gpu(device)
    return device


def _try_gpu(device: torch.device) -> None:
    """Torch also lists a card that is full, or older than any that its build has kernels for."""
    try:
        torch.ones(1, device=device).item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        fix = "stop what else uses it" if ran_out(error) else "install a torch built for this card"
        raise BadOptionError(
            "device", f'torch cannot run on {device} ({cause:.200}): {fix}, or use "cpu"'
        ) from None


def has_fp8(device: torch.device) -> bool:
    """Whether its tensor cores multiply fp8."""
    nvidia = device.type == "cuda" and not torch.version.hip
    return nvidia and torch.cuda.get_device_capability(device) >= (8, 9)


@contextmanager
def unrounded_convolutions() -> Iterator[None]:
    """Torch lets cuDNN round float32 to ten bits. The switch is global, so it is put back."""
    convolutions = torch.backends.cudnn.conv  # type: ignore[attr-defined]
    with _PRECISION:
        before, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
        try:
            yield
        finally:
            convolutions.fp32_precision = before
