"""The fused forward pass."""

from numba import prange, types

from unhiss.mamba.cpu.block import (
    BLOCK,
    HALO,
    HEADS,
    SAVED_STATES,
    SEQUENCES,
    WEIGHTS,
    Heads,
    Scratch,
    Weights,
    block_rows,
    find_step_sizes,
    make_scratch,
    project,
    run_block,
    stretch_length,
)
from unhiss.mamba.cpu.launch import kernel, share
from unhiss.mamba.cpu.primitives import clear, copy, multiply
from unhiss.mamba.cpu.simd import Floats, allocating, helper

# A state that has decayed by exp(-25) is far below float32's precision.
_FORGOTTEN = -25.0


@helper
def _memory_start(u: Floats, start: int, weights: Weights, heads: Heads, s: Scratch) -> int:
    """The earliest step that the state at `start` still remembers."""
    log_decay = 0.0
    while start > 0 and log_decay > _FORGOTTEN:
        stop, start = start, max(start - BLOCK, 0)
        project(u, start, stop, weights, s)
        find_step_sizes(block_rows(s.projected, stop - start, 0, 0, HALO), weights, heads, s)
        slowest = _FORGOTTEN
        for h in range(heads.number):
            elapsed = 0.0
            for t in range(stop - start):
                elapsed += s.head_dt[h, t]
            slowest = max(slowest, elapsed * weights.A[0, h * heads.size])
        log_decay += slowest
    return start


@helper
def _run_stretch(
    u: Floats, start: int, stop: int, weights: Weights, heads: Heads, s: Scratch, saved: Floats
) -> None:
    steps = stop - start
    project(u, start, stop, weights, s)
    for way in range(len(saved)):
        if way == 1:
            clear(s.state)
        for offset in range(0, steps, BLOCK):
            summed, projected = (
                block_rows(s.summed, steps, way, offset, 0),
                block_rows(s.projected, steps, way, offset, HALO),
            )
            run_block(summed, projected, weights, heads, s, False)
            block = (start + offset) // BLOCK
            if block < saved.shape[1]:
                copy(saved[way, block], s.state)


@helper
def _run_span(
    out: Floats, u: Floats, first: int, last: int, weights: Weights, heads: Heads, s: Scratch, saved: Floats
) -> None:
    clear(s.state)
    for start in range(_memory_start(u, first, weights, heads, s), first, BLOCK):
        _run_stretch(u, start, min(start + BLOCK, first), weights, heads, s, saved)
    for start in range(first, last, len(s.summed)):
        stop = min(start + len(s.summed), last)
        _run_stretch(u, start, stop, weights, heads, s, saved)
        multiply(out[start:stop], s.summed, weights.project_out, False)


@allocating
def _run_jobs(
    jobs: tuple[int, int], spans: int, out: Floats, u: Floats, weights: Weights, heads: Heads, saved: Floats
) -> None:
    length = u.shape[2]
    s = make_scratch(weights, heads, stretch_length(length, saved.shape[1]))
    for job in range(*jobs):
        sequence, part = divmod(job, spans)
        i, j = divmod(sequence, u.shape[1])
        first, last = part * length // spans, (part + 1) * length // spans
        _run_span(out[i, j], u[i, j], first, last, weights, heads, s, saved[sequence])


@kernel(SEQUENCES, SEQUENCES, WEIGHTS, HEADS, SAVED_STATES, types.intp, types.intp)
def forward(
    out: Floats, u: Floats, weights: Weights, heads: Heads, saved: Floats, spans: int, workers: int
) -> None:
    """Fills `out` with the layer's output on `u`, which is (outer, inner, steps, width).

    `saved` is (sequences, ways, blocks, states, channels), and takes the state after as many blocks as it has
    room for. With two ways, the output of the reversed run is added. With one way and nothing to save, each
    sequence may be cut into several `spans`.
    """
    jobs = u.shape[0] * u.shape[1] * spans
    for worker in prange(workers):
        _run_jobs(share(jobs, worker, workers), spans, out, u, weights, heads, saved)
