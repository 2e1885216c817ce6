"""What any network needs: checkpoints, devices, kernels and transformers."""
