"""Ways to see and hear that the stream equals the one-shot decode."""
