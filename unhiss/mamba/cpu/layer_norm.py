"""Layer norm. Torch's spends most of its time between rows when they are short."""

from typing import Any

import torch
from numba import prange, types
from torch import Tensor
from torch.autograd.function import once_differentiable

from unhiss.mamba import plain
from unhiss.mamba.cpu.launch import kernel, share, thread_count
from unhiss.mamba.cpu.simd import LANES, Floats, Vector, add_to, inlined, load, splat, sqrt, store, total
from unhiss.mamba.cpu.tensors import array

_WEIGHT, _BIAS = range(2)
_ROWS = types.float32[:, ::1]


@inlined
def _statistics(x: Floats, row: int) -> tuple[Vector, Vector]:
    """The mean and the inverse deviation."""
    sums, squares, part = splat(0), splat(0), splat(1 / x.shape[1])
    for c in range(0, x.shape[1], LANES):
        sums += load(x, row, c)
    mean = total(sums) * part
    for c in range(0, x.shape[1], LANES):
        squares += (load(x, row, c) - mean) * (load(x, row, c) - mean)
    return mean, 1 / sqrt(total(squares) * part + plain.NORM_EPSILON)


@kernel(_ROWS, _ROWS, _ROWS, types.intp)
def _forward(out: Floats, x: Floats, parameters: Floats, workers: int) -> None:
    for worker in prange(workers):
        _normalise(share(len(x), worker, workers), out, x, parameters)


@inlined
def _normalise(rows: tuple[int, int], out: Floats, x: Floats, parameters: Floats) -> None:
    for row in range(*rows):
        mean, inverse = _statistics(x, row)
        for c in range(0, x.shape[1], LANES):
            normal = (load(x, row, c) - mean) * inverse
            store(out, row, c, normal * load(parameters, _WEIGHT, c) + load(parameters, _BIAS, c))


@kernel(_ROWS, types.float32[:, :, ::1], _ROWS, _ROWS, _ROWS)
def _backward(d_x: Floats, grads: Floats, d_out: Floats, x: Floats, parameters: Floats) -> None:
    for worker in prange(len(grads)):
        _differentiate(share(len(x), worker, len(grads)), d_x, grads[worker], d_out, x, parameters)


@inlined
def _differentiate(
    rows: tuple[int, int], d_x: Floats, grads: Floats, d_out: Floats, x: Floats, parameters: Floats
) -> None:
    part = splat(1 / x.shape[1])
    for row in range(*rows):
        mean, inverse = _statistics(x, row)
        shift, tilt = splat(0), splat(0)
        for c in range(0, x.shape[1], LANES):
            normal, d_y = (load(x, row, c) - mean) * inverse, load(d_out, row, c)
            add_to(grads, _WEIGHT, c, d_y * normal)
            add_to(grads, _BIAS, c, d_y)
            shift += d_y * load(parameters, _WEIGHT, c)
            tilt += d_y * load(parameters, _WEIGHT, c) * normal
        shift, tilt = total(shift) * part, total(tilt) * part * inverse
        for c in range(0, x.shape[1], LANES):
            d_normal = load(d_out, row, c) * load(parameters, _WEIGHT, c)
            store(d_x, row, c, (d_normal - shift - (load(x, row, c) - mean) * tilt) * inverse)


def _rows(tensor: Tensor) -> Floats:
    return array(tensor.contiguous()).reshape(-1, tensor.shape[-1])


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, parameters: Tensor) -> Tensor:
        ctx.save_for_backward(x, parameters)
        out = torch.empty(x.shape)
        _forward(_rows(out), _rows(x), array(parameters), thread_count())
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor]:
        x, parameters = ctx.saved_tensors
        d_x, grads = torch.empty(x.shape), torch.zeros(thread_count(), *parameters.shape)
        _backward(_rows(d_x), array(grads), _rows(d_out), _rows(x), array(parameters))
        return d_x, grads.sum(0)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """The twin of `plain.layer_norm`."""
    if len(weight) % LANES:
        return plain.layer_norm(x, weight, bias)
    return _Fused.apply(x.float(), torch.stack([weight, bias]))
