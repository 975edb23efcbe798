"""Torch's tensors as the arrays that kernels take."""

from torch import Tensor

from unhiss.mamba.cpu.simd import Floats


def dense_rows(tensor: Tensor) -> Tensor:
    return tensor if tensor.stride(-1) == 1 else tensor.contiguous()


def array(tensor: Tensor) -> Floats:
    """A view of the same memory. Gradients must be off, as they are inside an autograd function."""
    return tensor.numpy()
