"""The latency bench: drives a speech server as callers do and reports what they hear."""
