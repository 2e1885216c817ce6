"""Chooses the back end that a decoder runs on."""

import torch

from ...runtime.kernels import choice as kernels
from ...runtime.networks.program import Program
from ..geometry import Geometry
from .base import Backend
from .plain import PlainBackend


def choose_backend(
    program: Program, geometry: Geometry, pass_frames: int, device: torch.device, *, fused: bool
) -> Backend:
    if fused and device.type == "cpu" and kernels.has_cpu_kernel():
        from .cpu import CpuBackend

        return CpuBackend(program, geometry, pass_frames)
    if fused and kernels.has_triton(device):
        from .cuda import CudaBackend

        return CudaBackend(program, geometry, pass_frames, device)
    return PlainBackend(program, geometry, device)
