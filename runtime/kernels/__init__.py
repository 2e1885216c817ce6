"""The fused kernels, in C for a CPU and in Triton for a GPU."""
