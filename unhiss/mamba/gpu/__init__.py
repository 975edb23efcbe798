"""The layer on an NVIDIA GPU: our Triton kernels, and an adapter to those of mamba-ssm."""
