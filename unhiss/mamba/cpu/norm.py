"""Instance norm and PReLU, fused. In torch the two cost more than the convolution before them."""

from typing import Any

import numpy as np
import torch
from numba import prange, types
from torch import Tensor
from torch.autograd.function import once_differentiable

from unhiss.mamba import plain
from unhiss.mamba.cpu.launch import kernel
from unhiss.mamba.cpu.simd import (
    LANES,
    Floats,
    at_least,
    at_most,
    helper,
    is_above,
    load,
    splat,
    store,
)

# Each job sums this many positions in float32; the jobs' sums are added in float64.
_PART = 1024
_MEAN, _INVERSE_DEVIATION = range(2)
_WEIGHT, _BIAS, _SLOPE = range(3)
_ROWS, _BATCH = types.float32[:, ::1], types.float32[:, :, ::1]


@helper
def _moments(x: Floats, moments: Floats) -> None:
    """The mean, and the sum of squares about it."""
    for c in range(0, x.shape[1], LANES):
        first, offsets, squares = load(x, 0, c), splat(0), splat(0)
        for i in range(len(x)):
            offset = load(x, i, c) - first
            offsets += offset
            squares += offset * offset
        store(moments, 0, c, first + offsets / len(x))
        store(moments, 1, c, squares - offsets * offsets / len(x))


@helper
def _combine(moments: Floats, positions: int, statistics: Floats) -> None:
    for c in range(statistics.shape[1]):
        mean, second = 0.0, 0.0
        for part in range(len(moments)):
            count, centre = min(_PART, positions - part * _PART), np.float64(moments[part, 0, c])
            mean += count * centre / positions
            second += (count * centre * centre + moments[part, 1, c]) / positions
        statistics[_MEAN, c] = mean
        statistics[_INVERSE_DEVIATION, c] = (max(second - mean * mean, 0) + plain.NORM_EPSILON) ** -0.5


@helper
def _apply(out: Floats, x: Floats, statistics: Floats, parameters: Floats) -> None:
    for c in range(0, x.shape[1], LANES):
        mean, bias, slope = (
            load(statistics, _MEAN, c),
            load(parameters, _BIAS, c),
            load(parameters, _SLOPE, c),
        )
        gain = load(statistics, _INVERSE_DEVIATION, c) * load(parameters, _WEIGHT, c)
        for i in range(len(x)):
            y = (load(x, i, c) - mean) * gain + bias
            store(out, i, c, at_least(y, 0) + slope * at_most(y, 0))


@kernel(_BATCH, _BATCH, _ROWS, _BATCH, types.float32[:, :, :, ::1])
def _forward(out: Floats, x: Floats, parameters: Floats, statistics: Floats, moments: Floats) -> None:
    batch, parts = moments.shape[:2]
    for job in prange(batch * parts):
        b, part = divmod(types.intp(job), parts)
        _moments(x[b, part * _PART : (part + 1) * _PART], moments[b, part])
    for row in range(batch):
        _combine(moments[row], x.shape[1], statistics[row])
    for job in prange(batch * parts):
        b, part = divmod(types.intp(job), parts)
        rows = slice(part * _PART, (part + 1) * _PART)
        _apply(out[b, rows], x[b, rows], statistics[b], parameters)


@helper
def _backward_one(
    d_x: Floats, d_out: Floats, x: Floats, statistics: Floats, parameters: Floats, grads: Floats
) -> None:
    for c in range(0, x.shape[1], LANES):
        mean, inverse = load(statistics, _MEAN, c), load(statistics, _INVERSE_DEVIATION, c)
        weight, bias, slope = (
            load(parameters, _WEIGHT, c),
            load(parameters, _BIAS, c),
            load(parameters, _SLOPE, c),
        )
        d_weight, d_bias, d_slope = splat(0), splat(0), splat(0)
        for i in range(len(x)):
            normal = (load(x, i, c) - mean) * inverse
            y = normal * weight + bias
            d_y = load(d_out, i, c) * (slope + is_above(y, 0) * (1 - slope))
            d_weight += d_y * normal
            d_bias += d_y
            d_slope += load(d_out, i, c) * at_most(y, 0)
            store(d_x, i, c, d_y)
        store(grads, _WEIGHT, c, d_weight)
        store(grads, _BIAS, c, d_bias)
        store(grads, _SLOPE, c, d_slope)
        shift, tilt = d_bias / len(x), d_weight / len(x) * inverse
        for i in range(len(x)):
            store(d_x, i, c, (load(d_x, i, c) - shift - (load(x, i, c) - mean) * tilt) * (weight * inverse))


@kernel(_BATCH, types.float32[:, :, :], _BATCH, _BATCH, _ROWS, _BATCH)
def _backward(
    d_x: Floats, d_out: Floats, x: Floats, statistics: Floats, parameters: Floats, grads: Floats
) -> None:
    for b in prange(len(x)):
        _backward_one(d_x[b], d_out[b], x[b], statistics[b], parameters, grads[b])


def _rows(maps: Tensor) -> Floats:
    """(batch, channels, frames, bins) as (batch, positions, channels), a view if it is channels-last."""
    rows = maps.permute(0, 2, 3, 1).flatten(1, 2)
    return (rows if rows.stride(2) == 1 else rows.contiguous()).numpy()


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, parameters: Tensor) -> Tensor:
        batch, channels, frames, bins = x.shape
        out = torch.empty_like(x, memory_format=torch.channels_last)
        ctx.statistics = np.empty((batch, 2, channels), np.float32)
        moments = np.empty((batch, -(-frames * bins // _PART), 2, channels), np.float32)
        _forward(_rows(out), _rows(x), parameters.numpy(), ctx.statistics, moments)
        ctx.save_for_backward(x, parameters)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor, Tensor]:
        x, parameters = ctx.saved_tensors
        d_x, grads = (
            torch.empty_like(x, memory_format=torch.channels_last),
            torch.empty(len(x), *parameters.shape),
        )
        _backward(_rows(d_x), _rows(d_out), _rows(x), ctx.statistics, parameters.numpy(), grads.numpy())
        return d_x, grads.sum(0)


def norm_prelu(x: Tensor, weight: Tensor, bias: Tensor, slope: Tensor) -> Tensor:
    """The twin of `plain.norm_prelu`."""
    if len(weight) % LANES:
        return plain.norm_prelu(x, weight, bias, slope)
    return _Fused.apply(
        x.float().contiguous(memory_format=torch.channels_last), torch.stack([weight, bias, slope])
    )
