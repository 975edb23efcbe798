"""Self-attention with narrow heads on short sequences. Vectors run along the queries."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import prange, types
from torch import Tensor
from torch.autograd.function import once_differentiable

from unhiss.mamba import plain
from unhiss.mamba.cpu.launch import kernel, share, thread_count
from unhiss.mamba.cpu.primitives import multiply
from unhiss.mamba.cpu.simd import (
    LANES,
    Floats,
    aligned_zeros,
    allocating,
    at_least,
    exp,
    helper,
    load,
    splat,
    store,
)
from unhiss.mamba.cpu.tensors import array

_BATCH = types.float32[:, :, ::1]


class Scratch(NamedTuple):
    """One head of one sequence. The queries are padded to whole vectors."""

    across: Floats  # (head size, queries)
    weights: Floats  # (keys, queries)
    d_weights: Floats
    every_head: Floats  # (keys, width)


@allocating
def _make_scratch(steps: int, width: int, heads: int) -> Scratch:
    queries = -(-steps // LANES) * LANES
    return Scratch(
        aligned_zeros(width // heads, queries),
        aligned_zeros(steps, queries),
        aligned_zeros(steps, queries),
        aligned_zeros(steps, width),
    )


@helper
def _put(target: Floats, source: Floats, factor: float) -> None:
    """Copies between any layouts, as far as both reach."""
    for i in range(min(target.shape[0], source.shape[0])):
        for j in range(min(target.shape[1], source.shape[1])):
            target[i, j] = source[i, j] * np.float32(factor)


@helper
def _weigh(query: Floats, key: Floats, s: Scratch) -> None:
    _put(s.across[::1, ::1], query.T, query.shape[1] ** -0.5)
    multiply(s.weights, key, s.across, False)
    for c in range(0, s.weights.shape[1], LANES):
        highest, summed = load(s.weights, 0, c), splat(0)
        for i in range(len(key)):
            highest = at_least(load(s.weights, i, c), highest)
        for i in range(len(key)):
            weight = exp(load(s.weights, i, c) - highest)
            store(s.weights, i, c, weight)
            summed += weight
        inverse = 1 / summed
        for i in range(len(key)):
            store(s.weights, i, c, load(s.weights, i, c) * inverse)


@allocating
def _attend(sequences: tuple[int, int], out: Floats, projected: Floats, heads: int) -> None:
    steps, width = out.shape[1:]
    s, size = _make_scratch(steps, width, heads), width // heads
    for i in range(*sequences):
        query, key, value = projected[i, :, :width], projected[i, :, width:], projected[i, :, 2 * width :]
        for first in range(0, width, size):
            head = slice(first, first + size)
            _weigh(query[:, head], key[:, head], s)
            multiply(s.across, value[:, head].T, s.weights, False)
            _put(out[i, :, head], s.across[::1, ::1].T, 1.0)


@kernel(_BATCH, _BATCH, types.intp, types.intp)
def _forward(out: Floats, projected: Floats, heads: int, workers: int) -> None:
    for worker in prange(workers):
        _attend(share(len(out), worker, workers), out, projected, heads)


@helper
def _through_softmax(s: Scratch) -> None:
    for c in range(0, s.weights.shape[1], LANES):
        mean = splat(0)
        for i in range(len(s.weights)):
            mean += load(s.weights, i, c) * load(s.d_weights, i, c)
        for i in range(len(s.weights)):
            store(s.d_weights, i, c, load(s.weights, i, c) * (load(s.d_weights, i, c) - mean))


@allocating
def _differentiate(
    sequences: tuple[int, int], grads: Floats, d_out: Floats, projected: Floats, heads: int
) -> None:
    steps, width = d_out.shape[1:]
    s, size = _make_scratch(steps, width, heads), width // heads
    for i in range(*sequences):
        query, key, value = projected[i, :, :width], projected[i, :, width:], projected[i, :, 2 * width :]
        d_query, d_key, d_value = grads[i, :, :width], grads[i, :, width:], grads[i, :, 2 * width :]
        for first in range(0, width, size):
            head = slice(first, first + size)
            _weigh(query[:, head], key[:, head], s)
            _put(s.across[::1, ::1], d_out[i, :, head].T, 1.0)
            multiply(s.d_weights, value[:, head], s.across, False)
            _through_softmax(s)
            multiply(s.across, key[:, head].T, s.d_weights, False)
            _put(d_query[:, head], s.across[::1, ::1].T, size**-0.5)
            # These two sum over the queries, so they work on the whole vectors in which the head lies.
            around = slice(first - first % LANES, first + size + -(first + size) % LANES)
            multiply(s.every_head[:, around], s.d_weights[:, :steps], query[:, around], False)
            _put(d_key[:, head], s.every_head[:, head], size**-0.5)
            multiply(s.every_head[:, around], s.weights[:, :steps], d_out[i, :, around], False)
            _put(d_value[:, head], s.every_head[:, head], 1.0)


@kernel(_BATCH, _BATCH, _BATCH, types.intp, types.intp)
def _backward(grads: Floats, d_out: Floats, projected: Floats, heads: int, workers: int) -> None:
    for worker in prange(workers):
        _differentiate(share(len(grads), worker, workers), grads, d_out, projected, heads)


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, projected: Tensor, heads: int) -> Tensor:
        ctx.save_for_backward(projected)
        ctx.heads = heads
        out = torch.empty(*projected.shape[:2], projected.shape[2] // 3)
        _forward(array(out), array(projected), heads, thread_count())
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, None]:
        (projected,) = ctx.saved_tensors
        grads = torch.empty_like(projected)
        _backward(array(grads), array(d_out.contiguous()), array(projected), ctx.heads, thread_count())
        return grads, None


def attend(projected: Tensor, heads: int) -> Tensor:
    """The twin of `plain.attend`."""
    if projected.shape[2] // 3 % LANES:
        return plain.attend(projected, heads)
    return _Fused.apply(projected.float().contiguous(), heads)
