"""Chooses the back end that a decoder runs on."""

from ...runtime.devices.placement import is_cpu
from ...runtime.kernels import choice as kernels
from ...runtime.networks.program import Program
from ..geometry import Geometry
from .base import Backend


def choose_backend(
    program: Program,
    geometry: Geometry,
    pass_frames: int,
    device_name: str,
    *,
    fused: bool,
    half: bool,
) -> Backend:
    if fused and is_cpu(device_name) and kernels.has_cpu_kernel():
        from .cpu import CpuBackend

        return CpuBackend(program, geometry, pass_frames)
    import torch

    from .plain import PlainBackend

    device = torch.device(device_name)
    if fused and kernels.has_triton(device):
        from .cuda import CudaBackend

        return CudaBackend(program, geometry, pass_frames, device, half=half)
    return PlainBackend(program, geometry, device)
