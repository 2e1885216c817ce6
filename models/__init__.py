"""Text to frames: one folder a model family."""
