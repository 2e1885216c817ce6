"""Piper voices: VITS models read from their published ONNX files."""
