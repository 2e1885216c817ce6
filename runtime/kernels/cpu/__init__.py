"""The fused CPU kernel and the Python that drives it."""
