"""Chooses the device."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ...errors import BadOptionError
from .names import check_device_name
from .remedies import NO_CARD, notice_unused_gpu, unused_gpu
from .shortage import ran_out

_PRECISION = threading.Lock()


def choose_device(name: str = "auto") -> torch.device:
    """``auto`` is the first GPU if torch can use it. If it cannot, a warning says what to do."""
    check_device_name(name)
    device = torch.device("cuda" if name == "auto" else name)
    if device.type == "cpu" or (failure := _failure_on(device)) is None:
        return device
    if name == "auto":
        notice_unused_gpu(failure)
        return torch.device("cpu")
    absent = f'torch cannot use {name!r} ({failure}): check that nvidia-smi lists it, or use "cpu"'
    raise BadOptionError("device", unused_gpu(device.index or 0, failure) or absent)


def _failure_on(device: torch.device) -> str | None:
    """Torch also lists a card that is full, or that its build has no kernels for."""
    with warnings.catch_warnings(action="ignore"):  # Torch would say the same over many lines.
        if not torch.cuda.is_available() or (device.index or 0) >= torch.cuda.device_count():
            return NO_CARD
        try:
            torch.ones(1, device=device).item()
        except RuntimeError as error:
            cause = str(error).partition("\n")[0][:200]
            if ran_out(error):
                fix = 'stop what else uses it, or use "cpu"'
                raise BadOptionError("device", f"{device} is full ({cause}): {fix}") from None
            return cause
    return None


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
