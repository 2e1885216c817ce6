"""The fused Triton kernels and the Python that drives them."""
