"""The layer on one block of steps, short enough to stay in cache. Both passes start with it.

A stretch of steps is projected at once. It is one block or, when both directions share the projections, a
whole sequence. Channels, states and heads are padded with zeros to whole vectors.
"""

from typing import NamedTuple

import numpy as np
from numba import types

from unhiss.mamba.cpu.primitives import clear, multiply, scan_to_channels
from unhiss.mamba.cpu.simd import (
    LANES,
    Floats,
    add_to,
    aligned_zeros,
    allocating,
    exp,
    helper,
    inlined,
    load,
    registers,
    sigmoid,
    softplus,
    splat,
    spread,
    store,
    total,
    viewing,
)
from unhiss.mamba.reference import NORM_EPSILON

TAPS = 4
HALO = TAPS - 1
BLOCK = 128 - HALO


class Weights(NamedTuple):
    project_in: Floats  # (width, z | x | B | C | dt)
    conv: Floats  # (taps and then the bias, x | B | C)
    dt_bias: Floats  # (1, heads)
    A: Floats  # (1, channels)
    D: Floats  # (1, channels)
    project_out: Floats  # (channels, output width), with the norm's weight folded in


class Heads(NamedTuple):
    """The true sizes, before padding."""

    number: int
    size: int


class Scratch(NamedTuple):
    projected: Floats  # the stretch, with HALO steps on each side
    summed: Floats  # `normed` for the stretch, summed over the directions
    activated: Floats  # x | B | C
    activation_slope: Floats
    head_raw: Floats  # (heads, steps), so that few heads still fill a vector
    head_dt: Floats
    head_decay: Floats
    membership: Floats  # (heads, channels): 1 where the channel is the head's
    dt: Floats
    decay: Floats  # one spare row, for the backward pass
    drive: Floats  # dt·x
    y: Floats  # without the D·x term
    gate: Floats  # sigmoid(z)
    normed: Floats
    scale: Floats  # (1, steps)
    state: Floats  # (states, channels)


WEIGHTS = types.NamedUniTuple(types.float32[:, ::1], len(Weights._fields), Weights)
HEADS = types.NamedUniTuple(types.intp, 2, Heads)
SEQUENCES = types.float32[:, :, :, :]
SAVED_STATES = types.float32[:, :, :, :, ::1]


@allocating
def make_scratch(weights: Weights, heads: Heads, stretch: int) -> Scratch:
    steps = min(stretch, BLOCK)
    channels, mixed = weights.A.shape[1], weights.conv.shape[1]
    membership = aligned_zeros(heads.number, channels)
    for channel in range(heads.number * heads.size):
        membership[channel // heads.size, channel] = 1
    return Scratch(
        aligned_zeros(stretch + 2 * HALO, weights.project_in.shape[1]),
        aligned_zeros(stretch, channels),
        aligned_zeros(steps, mixed),
        aligned_zeros(steps, mixed),
        aligned_zeros(heads.number, HALO + BLOCK),
        aligned_zeros(heads.number, HALO + BLOCK),
        aligned_zeros(heads.number, HALO + BLOCK),
        membership,
        aligned_zeros(steps, channels),
        aligned_zeros(steps + 1, channels),
        aligned_zeros(steps, channels),
        aligned_zeros(steps, channels),
        aligned_zeros(steps, channels),
        aligned_zeros(steps, channels),
        aligned_zeros(1, HALO + BLOCK),
        aligned_zeros((mixed - channels) // 2, channels),
    )


@inlined
def heads_in_vector(heads: Heads, channel: int) -> tuple[int, int]:
    return channel // heads.size, min((channel + LANES - 1) // heads.size + 1, heads.number)


@viewing
def split_activated(activated: Floats, channels: int) -> tuple[Floats, Floats]:
    """The B and C columns."""
    middle = (channels + activated.shape[1]) // 2
    return activated[:, channels:middle], activated[:, middle:]


@inlined
def stretch_length(length: int, ways: int) -> int:
    return length if ways == 2 else min(length, BLOCK)


@helper
def project(u: Floats, start: int, stop: int, weights: Weights, s: Scratch) -> None:
    """Begins a stretch."""
    halo, steps = min(start, HALO), stop - start
    clear(s.projected[: HALO - halo])
    multiply(s.projected[HALO - halo : HALO + steps], u[start - halo : stop], weights.project_in, False)
    clear(s.summed[:steps])


@helper
def find_step_sizes(projected: Floats, weights: Weights, heads: Heads, s: Scratch) -> None:
    steps = len(projected) - HALO
    first = weights.A.shape[1] + weights.conv.shape[1]
    for h in range(heads.number):
        for t in range(steps):
            s.head_raw[h, t] = projected[HALO + t, first + h] + weights.dt_bias[0, h]
        for t in range(0, steps, LANES):
            dt = softplus(load(s.head_raw, h, t))
            store(s.head_dt, h, t, dt)
            store(s.head_decay, h, t, exp(dt * spread(weights.A, 0, h * heads.size)))


@helper
def _convolve(projected: Floats, weights: Weights, s: Scratch, keep_slope: bool) -> None:
    taps, channels, steps = weights.conv, weights.A.shape[1], len(projected) - HALO
    held, recent = registers(), registers()
    for c in range(0, taps.shape[1], LANES):
        for k in range(TAPS + 1):
            held[k] = load(taps, k, c)
        for k in range(HALO):
            recent[k + 1] = load(projected, k, channels + c)
        # Two short loops overlap better in the processor than one long one.
        for t in range(steps):
            value = held[TAPS]
            recent[TAPS] = load(projected, HALO + t, channels + c)
            for k in range(TAPS):
                recent[k] = recent[k + 1]
                value += held[k] * recent[k]
            store(s.activated, t, c, value)
        for t in range(steps):
            value = load(s.activated, t, c)
            gate = sigmoid(value)
            store(s.activated, t, c, value * gate)
            if keep_slope:
                store(s.activation_slope, t, c, gate + value * gate * (1 - gate))


@helper
def _spread_heads(steps: int, heads: Heads, s: Scratch) -> None:
    for c in range(0, s.dt.shape[1], LANES):
        first, last = heads_in_vector(heads, c)
        for t in range(steps):
            dt, decay = spread(s.head_dt, first, t), spread(s.head_decay, first, t)
            for h in range(first + 1, last):
                inside = load(s.membership, h, c)
                dt = dt * (1 - inside) + inside * spread(s.head_dt, h, t)
                decay = decay * (1 - inside) + inside * spread(s.head_decay, h, t)
            store(s.dt, t, c, dt)
            store(s.decay, t, c, decay)
            store(s.drive, t, c, dt * load(s.activated, t, c))
            store(s.y, t, c, splat(0))


@helper
def _gate_and_normalise(
    summed: Floats, projected: Floats, weights: Weights, heads: Heads, s: Scratch
) -> None:
    steps, channels = summed.shape
    for c in range(0, channels, LANES):
        for t in range(steps):
            store(s.gate, t, c, sigmoid(load(projected, HALO + t, c)))
    for t in range(steps):
        energy = splat(0)
        for c in range(0, channels, LANES):
            y = load(s.y, t, c) + load(weights.D, 0, c) * load(s.activated, t, c)
            gated = y * load(projected, HALO + t, c) * load(s.gate, t, c)
            store(s.normed, t, c, gated)
            energy += gated * gated
        s.scale[0, t] = total(energy)
    share = np.float32(1 / (heads.number * heads.size))
    for t in range(steps):
        s.scale[0, t] = np.float32(1) / np.sqrt(s.scale[0, t] * share + np.float32(NORM_EPSILON))
    for c in range(0, channels, LANES):
        for t in range(steps):
            normed = load(s.normed, t, c) * spread(s.scale, 0, t)
            store(s.normed, t, c, normed)
            add_to(summed, t, c, normed)


@viewing
def block_rows(rows: Floats, steps: int, way: int, offset: int, halo: int) -> Floats:
    """A block's rows of a stretch, after `halo` earlier ones. Way 1 counts from the stretch's end."""
    return rows[: steps + 2 * halo][:: 1 - 2 * way][offset : min(offset + BLOCK, steps) + halo]


@helper
def run_block(
    summed: Floats, projected: Floats, weights: Weights, heads: Heads, s: Scratch, keep_slope: bool
) -> None:
    """Takes `s.state` through the block, and adds to `summed` what the output projection reads."""
    find_step_sizes(projected, weights, heads, s)
    _convolve(projected, weights, s, keep_slope)
    _spread_heads(len(summed), heads, s)
    B, C = split_activated(s.activated, s.y.shape[1])
    scan_to_channels(s.y[: len(summed)], C, B, s.drive, s.decay, s.state)
    _gate_and_normalise(summed, projected, weights, heads, s)
