"""A step is thousands of short kernels, which Python launches more slowly than a GPU runs them."""

from collections.abc import Callable

import torch
from torch import Tensor

# Kernels are compiled, and optimisers make their state, in the first calls.
_REHEARSALS = 3


class Replayed[T]:
    """Records a function's kernels as a CUDA graph, and then launches only that. On a CPU, just calls it.

    The function must always do the same work, on inputs of one shape, and never wait for a result. Each call
    overwrites the last one's outputs.
    """

    def __init__(self, function: Callable[..., T]) -> None:
        self._function, self._calls = function, 0
        self._inputs: list[Tensor] = []
        self._outputs: T

    def __call__(self, *inputs: Tensor) -> T:
        if not inputs[0].is_cuda:
            return self._function(*inputs)
        if not self._calls:
            self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        self._calls += 1
        if self._calls <= _REHEARSALS:
            return self._rehearse(inputs)
        if not self._inputs:
            self._inputs = [tensor.clone() for tensor in inputs]
            # The data loader's thread goes on using CUDA meanwhile.
            with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                self._outputs = self._function(*self._inputs)
        for recorded, tensor in zip(self._inputs, inputs, strict=True):
            recorded.copy_(tensor)
        self._graph.replay()
        return self._outputs

    def _rehearse(self, inputs: tuple[Tensor, ...]) -> T:
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            outputs = self._function(*inputs)
        torch.cuda.synchronize()
        return outputs
