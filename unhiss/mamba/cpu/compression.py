"""The distance between two compressed spectra, and its gradient, in one pass where torch takes dozens."""

from typing import Any

import numpy as np
import torch
from numba import prange, types
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from unhiss.mamba.cpu.launch import kernel, share, thread_count
from unhiss.mamba.cpu.simd import (
    LANES,
    Floats,
    Vector,
    exp,
    helper,
    inlined,
    load,
    log,
    sqrt,
    store,
    swap_neighbours,
    total,
)
from unhiss.mamba.cpu.tensors import array
from unhiss.mamba.plain import COMPLEX_SHARE, POWER_FLOOR

_ROWS = types.float32[:, ::1]


@inlined
def _dot(a: Vector, b: Vector) -> Vector:
    """Of each pair of complex numbers, in both of its lanes."""
    product = a * b
    return product + swap_neighbours(product)


@helper
def _compare(
    rows: tuple[int, int], d_estimate: Floats, target: Floats, estimate: Floats, power: float
) -> float:
    summed = 0.0
    for row in range(*rows):
        wanted, found = load(target, row, 0), load(estimate, row, 0)
        wanted_energy, energy = _dot(wanted, wanted) + POWER_FLOOR, _dot(found, found) + POWER_FLOOR
        wanted_gain = exp(log(wanted_energy) * ((power - 1) / 2))
        gain = exp(log(energy) * ((power - 1) / 2))
        magnitude = gain * sqrt(energy)
        gap = magnitude - wanted_gain * sqrt(wanted_energy)
        error = found * gain - wanted * wanted_gain
        # Each magnitude is in two lanes.
        summed += total((1 - COMPLEX_SHARE) / 2 * gap * gap + COMPLEX_SHARE * error * error)
        outwards = (1 - COMPLEX_SHARE) * power * gap * magnitude
        outwards += COMPLEX_SHARE * (power - 1) * gain * _dot(error, found)
        store(d_estimate, row, 0, 2 * (outwards / energy * found + COMPLEX_SHARE * gain * error))
    return summed


@kernel(types.float64[::1], _ROWS, _ROWS, _ROWS, types.float32)
def _compare_all(sums: Floats, d_estimate: Floats, target: Floats, estimate: Floats, power: float) -> None:
    for worker in prange(len(sums)):
        sums[worker] = _compare(share(len(target), worker, len(sums)), d_estimate, target, estimate, power)


def _vectors(spectrum: Tensor) -> Floats:
    numbers = torch.view_as_real(spectrum.detach()).flatten()
    return array(F.pad(numbers, (0, -len(numbers) % LANES))).reshape(-1, LANES)


class _Distance(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, target: Tensor, estimate: Tensor, power: float) -> Tensor:
        found, sums = _vectors(estimate), np.empty(thread_count())
        slope = torch.empty(found.shape)
        _compare_all(sums, array(slope), _vectors(target), found, power)
        ctx.slope = slope.view(-1, 2)[: estimate.numel()].view(*estimate.shape, 2)
        return torch.tensor(sums.sum() / estimate.numel(), dtype=torch.float32)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[None, Tensor, None]:
        return None, torch.view_as_complex(ctx.slope * (2 * d_out / ctx.slope.numel())), None


def compressed_distance(target: Tensor, estimate: Tensor, power: float) -> Tensor:
    """The twin of `plain.compressed_distance`."""
    return _Distance.apply(target, estimate, power)
