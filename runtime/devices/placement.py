"""Where a model runs, and in what types."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from .presence import may_have_gpu
from .remedies import notice_unused_gpu

if TYPE_CHECKING:
    import torch

DTYPES = "float32", "bfloat16", "float16"
# The names that users give, and torch's.
QUANTIZATIONS = {"int8": "int8", "fp8": "float8_e4m3fn"}


@dataclass(frozen=True)
class Placement:
    """It holds names. Torch is loaded only once a family asks for torch's own values."""

    device_name: str = "cpu"
    # The generator's. ``None`` leaves it to the family.
    dtype_name: str | None = None
    # The 8-bit type of a transformer's weights, if they are to have one.
    quantization_name: str | None = None
    # ``None`` leaves the program's count as it is.
    threads: int | None = None
    # What the model's key-value cache may take, where memory has been planned.
    cache_bytes: int | None = field(default=None, compare=False)

    @cached_property
    def device(self) -> "torch.device":
        import torch

        from .choice import choose_device

        if self.threads:
            torch.set_num_threads(self.threads)
        return choose_device() if self.device_name == "auto" else torch.device(self.device_name)

    @cached_property
    def chosen_name(self) -> str:
        """The name of ``device``. If that is sure to be the CPU, torch is not loaded to tell."""
        if self.device_name == "auto" and not may_have_gpu():
            notice_unused_gpu()
            return "cpu"
        return "cpu" if self.device_name == "cpu" else str(self.device)

    @property
    def is_gpu(self) -> bool:
        return self.chosen_name.startswith("cuda")

    @property
    def dtype(self) -> "torch.dtype | None":
        return _torch_type(self.dtype_name) if self.dtype_name else None

    @property
    def quantization(self) -> "torch.dtype | None":
        name = self.quantization_name
        return _torch_type(QUANTIZATIONS[name]) if name else None


def is_cpu(device: "torch.device | str") -> bool:
    return str(device).startswith("cpu")


def _torch_type(name: str) -> "torch.dtype":
    import torch

    dtype: torch.dtype = getattr(torch, name)
    return dtype
