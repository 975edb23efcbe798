"""Numba kernels. Each has a plain PyTorch twin, which the tests compare it with."""
