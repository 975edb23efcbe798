"""The fused backward pass. It redoes each block from a saved state, last block first."""

from typing import NamedTuple

import numpy as np
from numba import prange, types

from unhiss.mamba.cpu.block import (
    BLOCK,
    HALO,
    HEADS,
    SAVED_STATES,
    SEQUENCES,
    TAPS,
    WEIGHTS,
    Heads,
    Scratch,
    Weights,
    block_rows,
    heads_in_vector,
    make_scratch,
    project,
    run_block,
    split_activated,
    stretch_length,
)
from unhiss.mamba.cpu.launch import kernel, share
from unhiss.mamba.cpu.primitives import clear, copy, multiply, scan_to_channels, scan_to_states
from unhiss.mamba.cpu.simd import (
    LANES,
    Floats,
    add_to,
    aligned_zeros,
    allocating,
    helper,
    is_above,
    load,
    registers,
    sigmoid,
    splat,
    spread,
    store,
    total,
)


class Adjoint(NamedTuple):
    """The gradients of the like-named parts of `Scratch`, and the states of the scans that give them."""

    projected: Floats
    summed: Floats
    activated: Floats
    head_dt: Floats
    drive: Floats
    y: Floats
    next_log_decay: Floats
    state: Floats
    state_transposed: Floats
    forward_state_transposed: Floats


@helper
def _through_gate(
    d_projected: Floats,
    d_normed: Floats,
    projected: Floats,
    weights: Weights,
    heads: Heads,
    s: Scratch,
    d: Adjoint,
) -> None:
    steps, channels = d_normed.shape
    share = np.float32(1 / (heads.number * heads.size))
    for t in range(steps):
        along = splat(0)
        for c in range(0, channels, LANES):
            along += load(d_normed, t, c) * load(s.normed, t, c)
        mean = total(along) * share
        for c in range(0, channels, LANES):
            d_gated = (load(d_normed, t, c) - load(s.normed, t, c) * mean) * spread(s.scale, 0, t)
            z, gate = load(projected, HALO + t, c), load(s.gate, t, c)
            y = load(s.y, t, c) + load(weights.D, 0, c) * load(s.activated, t, c)
            store(d.y, t, c, d_gated * z * gate)
            add_to(d_projected, HALO + t, c, d_gated * y * (gate + z * gate * (1 - gate)))
            store(d.drive, t, c, splat(0))


@helper
def _through_scan(steps: int, weights: Weights, heads: Heads, s: Scratch, d: Adjoint, grads: Weights) -> None:
    channels = s.y.shape[1]
    # The running sum below starts from its exact value at the next block's first step.
    for c in range(0, channels, LANES):
        overlap = splat(0)
        for n in range(s.state.shape[0]):
            overlap += load(s.state, n, c) * load(d.state, n, c)
        store(d.next_log_decay, 0, c, overlap * load(s.decay, steps, c))

    clear(d.activated[:steps])
    B, C = split_activated(s.activated[:steps], channels)
    d_B, d_C = split_activated(d.activated[:steps], channels)
    d_y, drive, next_decay = d.y[:steps][::-1], s.drive[:steps][::-1], s.decay[1 : steps + 1][::-1]
    scan_to_channels(d.drive[:steps][::-1], B[::-1], C[::-1], d_y, next_decay, d.state)
    scan_to_states(d_B[::-1], drive, d_y, C[::-1], next_decay, d.state_transposed)
    scan_to_states(d_C, d_y[::-1], drive[::-1], B, s.decay[:steps:1], d.forward_state_transposed)

    clear(d.head_dt)
    for c in range(0, channels, LANES):
        first, last = heads_in_vector(heads, c)
        d_log_decay, d_A, d_D = load(d.next_log_decay, 0, c), splat(0), splat(0)
        for t in range(steps - 1, -1, -1):
            x, dt = load(s.activated, t, c), load(s.dt, t, c)
            d_out, d_drive = load(d.y, t, c), load(d.drive, t, c)
            # A step's decay scales all later outputs, less the part that later inputs drove.
            d_log_decay += d_out * load(s.y, t, c) - d_drive * load(s.drive, t, c)
            # Where nothing is kept, that difference is all rounding error.
            d_log_decay *= is_above(load(s.decay, t, c), 1e-7)
            d_A += d_log_decay * dt
            d_D += d_out * x
            store(d.activated, t, c, d_drive * dt + d_out * load(weights.D, 0, c))
            d_dt = d_drive * x + d_log_decay * load(weights.A, 0, c)
            for h in range(first, last):
                d.head_dt[h, t] += total(d_dt * load(s.membership, h, c))
        add_to(grads.A, 0, c, d_A)
        add_to(grads.D, 0, c, d_D)


@helper
def _through_step_size(d_projected: Floats, heads: Heads, s: Scratch, d: Adjoint, grads: Weights) -> None:
    steps = len(d_projected) - HALO
    first = s.y.shape[1] + s.activated.shape[1]
    for h in range(heads.number):
        d_bias = splat(0)
        for t in range(0, steps, LANES):
            d_raw = load(d.head_dt, h, t) * sigmoid(load(s.head_raw, h, t))
            store(d.head_dt, h, t, d_raw)
            d_bias += d_raw
        grads.dt_bias[0, h] += total(d_bias)
        for t in range(steps):
            d_projected[HALO + t, first + h] += d.head_dt[h, t]


@helper
def _through_convolution(
    d_projected: Floats, projected: Floats, weights: Weights, s: Scratch, d: Adjoint, grads: Weights
) -> None:
    steps, channels = len(projected) - HALO, s.y.shape[1]
    taps, d_taps, pending = registers(), registers(), registers()
    for c in range(0, s.activated.shape[1], LANES):
        for k in range(TAPS + 1):
            taps[k], d_taps[k], pending[k] = load(weights.conv, k, c), splat(0), splat(0)
        for t in range(steps):
            d_value = load(d.activated, t, c) * load(s.activation_slope, t, c)
            d_taps[TAPS] += d_value
            for k in range(TAPS):
                d_taps[k] += d_value * load(projected, t + k, channels + c)
                pending[k] = pending[k + 1] + d_value * taps[k]
            add_to(d_projected, t, channels + c, pending[0])
        for k in range(HALO):
            add_to(d_projected, steps + k, channels + c, pending[k + 1])
        for k in range(TAPS + 1):
            add_to(grads.conv, k, c, d_taps[k])


@helper
def _enter_block(block: int, steps: int, saved: Floats, s: Scratch, d: Adjoint) -> None:
    """Sets every scan's state for this block, while `s` still holds the block after it."""
    copy(s.decay[steps:], s.decay[:1])
    if block == len(saved):
        clear(s.decay[steps : steps + 1])
        clear(d.state)
        clear(d.state_transposed)
    if block == 0:
        clear(s.state)
        clear(d.forward_state_transposed)
    else:
        copy(s.state, saved[block - 1])
        for n in range(s.state.shape[0]):
            for c in range(s.state.shape[1]):
                d.forward_state_transposed[c, n] = s.state[n, c]


@helper
def _through_blocks(
    start: int,
    steps: int,
    saved: Floats,
    weights: Weights,
    heads: Heads,
    s: Scratch,
    d: Adjoint,
    grads: Weights,
) -> None:
    """From `d.summed` to `d.projected`, for one stretch."""
    clear(d.projected)
    for way in range(len(saved)):
        for offset in range((steps - 1) // BLOCK * BLOCK, -1, -BLOCK):
            summed, projected = (
                block_rows(s.summed, steps, way, offset, 0),
                block_rows(s.projected, steps, way, offset, HALO),
            )
            d_projected = block_rows(d.projected, steps, way, offset, HALO)
            _enter_block((start + offset) // BLOCK, len(summed), saved[way], s, d)
            run_block(summed, projected, weights, heads, s, True)
            _through_gate(
                d_projected, block_rows(d.summed, steps, way, offset, 0), projected, weights, heads, s, d
            )
            _through_scan(len(summed), weights, heads, s, d, grads)
            _through_step_size(d_projected, heads, s, d, grads)
            _through_convolution(d_projected, projected, weights, s, d, grads)


@helper
def _run_sequence(
    d_u: Floats,
    d_out: Floats,
    u: Floats,
    saved: Floats,
    weights: Weights,
    transposed: tuple[Floats, Floats],
    heads: Heads,
    s: Scratch,
    d: Adjoint,
    grads: Weights,
) -> None:
    stretch = len(s.summed)
    for start in range((len(u) - 1) // stretch * stretch, -1, -stretch):
        stop = min(start + stretch, len(u))
        steps, halo = stop - start, min(start, HALO)
        project(u, start, stop, weights, s)
        multiply(d.summed[:steps], d_out[start:stop], transposed[1], False)
        _through_blocks(start, steps, saved, weights, heads, s, d, grads)
        d_projected = d.projected[HALO - halo : HALO + steps]
        multiply(grads.project_out, s.summed[:steps].T, d_out[start:stop], True)
        multiply(grads.project_in, u[start - halo : stop].T, d_projected, True)
        multiply(d_u[start - halo : stop], d_projected, transposed[0], True)


@allocating
def _make_adjoint(s: Scratch) -> Adjoint:
    states, channels = s.state.shape
    return Adjoint(
        aligned_zeros(*s.projected.shape),
        aligned_zeros(*s.summed.shape),
        aligned_zeros(*s.activated.shape),
        aligned_zeros(*s.head_dt.shape),
        aligned_zeros(*s.y.shape),
        aligned_zeros(*s.y.shape),
        aligned_zeros(1, channels),
        aligned_zeros(states, channels),
        aligned_zeros(channels, states),
        aligned_zeros(channels, states),
    )


_TRANSPOSED = types.UniTuple(types.float32[:, ::1], 2)
_PER_WORKER = types.UniTuple(types.float32[:, :, ::1], len(Weights._fields))


@allocating
def _run_worker(
    worker: int,
    d_u: Floats,
    d_out: Floats,
    u: Floats,
    weights: Weights,
    transposed: tuple[Floats, Floats],
    heads: Heads,
    saved: Floats,
    grads: tuple[Floats, ...],
) -> None:
    s = make_scratch(weights, heads, stretch_length(u.shape[2], saved.shape[1]))
    d = _make_adjoint(s)
    own = Weights(
        grads[0][worker],
        grads[1][worker],
        grads[2][worker],
        grads[3][worker],
        grads[4][worker],
        grads[5][worker],
    )
    for sequence in range(*share(len(saved), worker, len(grads[0]))):
        i, j = divmod(sequence, u.shape[1])
        _run_sequence(d_u[i, j], d_out[i, j], u[i, j], saved[sequence], weights, transposed, heads, s, d, own)


@kernel(SEQUENCES, SEQUENCES, SEQUENCES, WEIGHTS, _TRANSPOSED, HEADS, SAVED_STATES, _PER_WORKER)
def backward(
    d_u: Floats,
    d_out: Floats,
    u: Floats,
    weights: Weights,
    transposed: tuple[Floats, Floats],
    heads: Heads,
    saved: Floats,
    grads: tuple[Floats, ...],
) -> None:
    """Adds to `d_u`, and to each worker's own copy of the weights' gradients.

    `transposed` holds the two projections, and `saved` the state after every block but the last.
    """
    for worker in prange(len(grads[0])):
        _run_worker(types.intp(worker), d_u, d_out, u, weights, transposed, heads, saved, grads)
