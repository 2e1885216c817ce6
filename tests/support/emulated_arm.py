"""A pytest plugin that swaps the C kernel for its 64-bit Arm build, running under qemu-user.

Python and torch stay native. The kernel's memory is a file that both processes map at one address.
scripts/test-arm builds the runner, and names it in ``ARM_RUNNER``.
"""

import ctypes
import mmap
import os
import subprocess
import threading
from functools import partial

import numpy as np
import pytest

from legato.codecs.backends import cpu as backend
from legato.runtime.kernels.cpu import _kernel, cache, dots, records, sentence, whole
from legato.runtime.transformer import rowwise_cpu

# Far from where Linux and qemu put things. Only pages that are touched take memory.
BASE, BYTES = 1 << 40, 1 << 32


class EmulatedKernel:
    def __init__(self, runner):
        file = os.memfd_create("kernel")
        os.ftruncate(file, BYTES)
        base, size = ctypes.c_void_p(BASE), ctypes.c_size_t(BYTES)
        place = ctypes.CDLL(None).mmap
        place.restype = ctypes.c_void_p
        access = mmap.PROT_READ | mmap.PROT_WRITE
        assert place(base, size, access, mmap.MAP_SHARED, file, ctypes.c_long(0)) == BASE
        self._free = np.frombuffer((ctypes.c_char * BYTES).from_address(BASE), np.uint8)
        self._lent, self._lock = [], threading.RLock()
        command = ["qemu-aarch64", "-cpu", "cortex-a53", runner, *map(str, (file, BASE, BYTES))]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, pass_fds=[file]
        )
        named = (each.split(":") for each in self.process.stdout.readline().split())
        self.isas = [(name, int(lanes)) for name, lanes in named]
        assert self.isas, "the runner did not start"

    def zeros(self, size):
        """So many bytes of the shared memory."""
        with self._lock:
            piece, self._free = self._free[:size], self._free[size + -size % 64 :]
        return piece

    def floats(self, count):
        return self.zeros(4 * count).view(np.float32)

    def lend(self, array):
        """The address of a shared copy, which the array takes back after the next call."""
        copy = self.zeros(array.nbytes).view(array.dtype).reshape(array.shape)
        copy[...] = array
        self._lent.append((array, copy))
        return records.address(copy)

    def call(self, name, isa, jobs, threads, abandoned=b"\0"):
        if abandoned[0]:
            return
        with self._lock:
            request = name, isa, self.lend(jobs), jobs.nbytes, threads
            print(*request, file=self.process.stdin, flush=True)
            assert self.process.stdout.readline() == "done\n"
            while self._lent:
                np.copyto(*self._lent.pop())


def pytest_configure(config):
    arm, patch = EmulatedKernel(os.environ["ARM_RUNNER"]), pytest.MonkeyPatch()
    config.add_cleanup(arm.process.communicate)
    for name in filter(lambda name: not name.startswith("_"), dir(_kernel)):
        patch.setattr(_kernel, name, partial(arm.call, name))
    patch.setattr(_kernel, "instruction_sets", lambda: arm.isas)
    patch.setattr(records.Arena, "zeros", lambda _, count: arm.floats(count))
    patch.setattr(cache, "huge_pages", arm.zeros)
    patch.setattr(sentence, "address", arm.lend)
    patch.setattr(rowwise_cpu, "address", arm.lend)
    patch.setattr(whole, "address", arm.lend)
    patch.setattr(dots, "address", arm.lend)
    patch.setattr(whole.CpuKernels, "empty", lambda _, *shape: np.empty(shape, np.float32))

    def new_ring(self, like=None):
        ring = arm.floats(self.ring_size)
        if like is not None:
            ring[:] = like
        return ring

    patch.setattr(backend.CpuBackend, "new_ring", new_ring)
