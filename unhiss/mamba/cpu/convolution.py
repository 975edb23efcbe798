"""Convolutions of few channels, for which torch's take several times too long, above all backwards.

The frames under the filter are gathered side by side. What one output reads is then a run of memory, and a
frame of outputs is one matrix product.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import prange, types
from numpy.lib.stride_tricks import as_strided
from torch import Tensor
from torch.autograd.function import once_differentiable

from unhiss.mamba import plain
from unhiss.mamba.cpu.launch import kernel, share, thread_count
from unhiss.mamba.cpu.primitives import clear, copy, multiply
from unhiss.mamba.cpu.simd import (
    LANES,
    Floats,
    add_to,
    aligned_zeros,
    allocating,
    helper,
    load,
    splat,
    store,
)
from unhiss.mamba.cpu.tensors import array, dense_rows


class Filter(NamedTuple):
    frames: int
    bins: int
    dilation: int
    depthwise: int


_FILTER = types.NamedUniTuple(types.intp, len(Filter._fields), Filter)
_MAPS, _ROWS = types.float32[:, :, :, :], types.float32[:, ::1]


@allocating
def _make_windows(x: Floats, shape: Filter) -> tuple[Floats, Floats]:
    """Room for the gathered frames, and a view of it with a row for each output."""
    bins, columns = x.shape[2], shape.frames * x.shape[3]
    padded = aligned_zeros(bins + shape.bins - 1, columns)
    return padded[shape.bins // 2 :][:bins], as_strided(padded, (bins, shape.bins * columns), padded.strides)


@helper
def _gather(gathered: Floats, maps: Floats, frame: int, shape: Filter) -> None:
    channels = maps.shape[2]
    for tap in range(shape.frames):
        source = frame + (tap - shape.frames // 2) * shape.dilation
        target = gathered[:, tap * channels : (tap + 1) * channels]
        if 0 <= source < len(maps):
            copy(target, maps[source])
        else:
            clear(target)


@helper
def _filter_frame(out: Floats, windows: Floats, weights: Floats, bias: Floats, depthwise: int) -> None:
    channels = out.shape[1]
    for c in range(0, channels, LANES):
        for i in range(len(out)):
            value = load(bias, 0, c)
            for tap in range(len(weights) * depthwise):
                value += load(weights, tap, c) * load(windows, i, tap * channels + c)
            store(out, i, c, value)
    if not depthwise:
        multiply(out, windows, weights, True)


@allocating
def _filter_frames(
    frames: tuple[int, int], out: Floats, x: Floats, weights: Floats, bias: Floats, shape: Filter
) -> None:
    gathered, windows = _make_windows(x, shape)
    for job in range(*frames):
        row, frame = divmod(job, x.shape[1])
        _gather(gathered, x[row], frame, shape)
        _filter_frame(out[row, frame], windows, weights, bias, shape.depthwise)


@kernel(_MAPS, _MAPS, _ROWS, _ROWS, _FILTER, types.intp)
def _filter(out: Floats, x: Floats, weights: Floats, bias: Floats, shape: Filter, workers: int) -> None:
    for worker in prange(workers):
        _filter_frames(share(x.shape[0] * x.shape[1], worker, workers), out, x, weights, bias, shape)


@helper
def _correlate_frame(grads: Floats, d_out: Floats, windows: Floats, depthwise: int) -> None:
    """The last row of `grads` is the bias's."""
    channels, taps = d_out.shape[1], len(grads) - 1
    for c in range(0, channels, LANES):
        d_bias = splat(0)
        for i in range(len(d_out)):
            d_bias += load(d_out, i, c)
        add_to(grads, taps, c, d_bias)
        for tap in range(taps * depthwise):
            d_tap = splat(0)
            for i in range(len(d_out)):
                d_tap += load(d_out, i, c) * load(windows, i, tap * channels + c)
            add_to(grads, tap, c, d_tap)
    if not depthwise:
        multiply(grads[:taps], windows.T, d_out, True)


@allocating
def _correlate_frames(
    frames: tuple[int, int], grads: Floats, d_out: Floats, x: Floats, shape: Filter
) -> None:
    gathered, windows = _make_windows(x, shape)
    for job in range(*frames):
        row, frame = divmod(job, x.shape[1])
        _gather(gathered, x[row], frame, shape)
        _correlate_frame(grads, d_out[row, frame], windows, shape.depthwise)


@kernel(types.float32[:, :, ::1], _MAPS, _MAPS, _FILTER)
def _correlate(grads: Floats, d_out: Floats, x: Floats, shape: Filter) -> None:
    for worker in prange(len(grads)):
        _correlate_frames(share(x.shape[0] * x.shape[1], worker, len(grads)), grads[worker], d_out, x, shape)


def _convolved(x: Tensor, weight: Floats, bias: Tensor | None, shape: Filter) -> Tensor:
    # Torch starts its memory on a cache line, which NumPy does not.
    rows = torch.empty(weight[0].size + 1, len(weight)).numpy()
    rows[:-1] = weight.transpose(3, 2, 1, 0).reshape(-1, len(weight))
    rows[-1] = 0 if bias is None else array(bias)
    out = torch.empty(*x.shape[:3], len(weight))
    _filter(array(out), array(x), rows[:-1], rows[-1:], shape, thread_count())
    return out


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, shape: Filter) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.shape = shape
        return _convolved(x, array(weight), bias, shape)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), d_out = ctx.saved_tensors, dense_rows(d_out)
        mirrored = np.flip(array(weight), (2, 3))
        d_x = _convolved(d_out, mirrored if ctx.shape.depthwise else mirrored.swapaxes(0, 1), None, ctx.shape)
        grads = torch.zeros(thread_count(), weight[0].numel() + 1, len(weight))
        _correlate(array(grads), array(d_out), array(x), ctx.shape)
        summed = grads.sum(0)
        d_weight = summed[:-1].view(weight.shape[::-1]).permute(3, 2, 1, 0)
        return d_x, d_weight, summed[-1] if ctx.needs_input_grad[2] else None, None


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
    """The twin of `plain.convolve`."""
    if x.shape[-1] % LANES or len(weight) % LANES:
        return plain.convolve(x, weight, bias, dilation)
    shape = Filter(weight.shape[2], weight.shape[3], dilation, int(weight.shape[1] == 1))
    return _Fused.apply(dense_rows(x.float()), weight, bias, shape)
