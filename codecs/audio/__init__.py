"""Samples to bytes and back: resampling, wire encodings, containers and uploaded clips."""
