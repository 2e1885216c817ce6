"""Text to phonemes, in worker processes: the native code that does it can crash or hang."""
