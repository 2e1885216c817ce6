"""Piper voices: VITS models read from their published ONNX files."""

import os

# piper-tts imports ONNX Runtime, which Legato never runs but which would still report home.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
