"""Lets Triton kernels run on CPU tensors. Import this before anything that imports Triton."""

import os
from dataclasses import replace
from importlib.util import find_spec

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

if DEVICE == "cpu" and find_spec("triton"):
    os.environ["TRITON_INTERPRET"] = "1"
    from triton.runtime import interpreter

    _patch_tensor = interpreter._patch_lang_tensor

    def _patch_loop_bounds_too(tensor, scope):
        """Triton 3.6 calls ``int`` on a one-element array, which NumPy 2.4 refuses."""
        _patch_tensor(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: self.handle.data.item())

    interpreter._patch_lang_tensor = _patch_loop_bounds_too

    _convert_float = interpreter._convert_float

    def _round_to_fp8_as_a_gpu_does(values, source, target, rounding):
        """Its own rounding loses the carry, so that 31.9 becomes 16."""
        if not target.is_fp8e4nv():
            return _convert_float(values, source, target, rounding)
        return torch.tensor(values).to(torch.float8_e4m3fn).view(torch.uint8).numpy()

    interpreter._convert_float = _round_to_fp8_as_a_gpu_does

    _splat = interpreter.InterpreterBuilder.create_splat

    def _splat_a_comparison_as_bool(builder, shape, scalar):
        """It gives a comparison its operands' type, and Triton 3.9 refuses that as a mask."""
        if scalar.data.dtype == bool:
            scalar = interpreter.TensorHandle(scalar.data, interpreter.tl.int1)
        return _splat(builder, shape, scalar)

    interpreter.InterpreterBuilder.create_splat = _splat_a_comparison_as_bool

    # Most of the interpreter's time went to two things that change no result. It works out whether
    # each integer sum overflows, for an assertion that only a debug build makes.
    _builder = interpreter.interpreter_builder
    _builder.options = replace(_builder.options, sanitize_overflow=_builder.options.debug)

    # And it patches all of triton.language again at each call of a function within a kernel.
    _patch_lang, _launch = interpreter._patch_lang, interpreter.GridExecutor.__call__
    _patched = {}

    def _patch_once_a_launch(function):
        if function.__module__ not in _patched:
            _patched[function.__module__] = _patch_lang(function)
        return _patched[function.__module__]

    def _launch_afresh(*arguments, **keywords):
        _patched.clear()
        return _launch(*arguments, **keywords)

    interpreter._patch_lang = _patch_once_a_launch
    interpreter.GridExecutor.__call__ = _launch_afresh
