"""The Mamba-2 layer: a reference, fused CPU kernels and an adapter to mamba-ssm."""
