"""Kokoro-82M, read from its ONNX export and run on Legato's own kernels."""
