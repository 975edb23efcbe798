"""The fused forward pass."""

from numba import prange, types

from unhiss.mamba.cpu.block import (
    BLOCK,
    DIRECTIONS,
    HEADS,
    SAVED_STATES,
    SEQUENCES,
    WEIGHTS,
    Heads,
    Scratch,
    Weights,
    make_scratch,
    project,
    run_block,
)
from unhiss.mamba.cpu.launch import kernel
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
        project(u, start, stop, weights, heads, s)
        slowest = _FORGOTTEN
        for h in range(heads.number):
            elapsed = 0.0
            for t in range(stop - start):
                elapsed += s.head_dt[h, t]
            slowest = max(slowest, elapsed * weights.A[0, h * heads.size])
        log_decay += slowest
    return start


@helper
def _run_span(
    out: Floats,
    u: Floats,
    span: tuple[int, int],
    weights: Weights,
    heads: Heads,
    s: Scratch,
    saved: Floats,
    accumulate: bool,
) -> None:
    first, last = span
    clear(s.state)
    for start in range(_memory_start(u, first, weights, heads, s), first, BLOCK):
        run_block(u, start, min(start + BLOCK, first), weights, heads, s, False)
    for start in range(first, last, BLOCK):
        stop = min(start + BLOCK, last)
        run_block(u, start, stop, weights, heads, s, False)
        multiply(out[start:stop], s.normed, weights.project_out, accumulate)
        if start // BLOCK < len(saved):
            copy(saved[start // BLOCK], s.state)


@allocating
def _run_jobs(
    jobs: tuple[int, int],
    spans: int,
    out: Floats,
    u: Floats,
    weights: Weights,
    heads: Heads,
    directions: Floats,
    saved: Floats,
) -> None:
    length = u.shape[2]
    s = make_scratch(weights, heads, length)
    for job in range(*jobs):
        sequence, part = divmod(job, spans)
        outer, inner = divmod(sequence, u.shape[1])
        first, last = part * length // spans, (part + 1) * length // spans
        for index, step in enumerate(directions):
            span = (first, last) if step == 1 else (length - last, length - first)
            source, target = u[outer, inner, ::step], out[outer, inner, ::step]
            _run_span(target, source, span, weights, heads, s, saved[sequence, index], index > 0)


@kernel(SEQUENCES, SEQUENCES, WEIGHTS, HEADS, DIRECTIONS, SAVED_STATES, types.intp, types.intp)
def forward(
    out: Floats,
    u: Floats,
    weights: Weights,
    heads: Heads,
    directions: Floats,
    saved: Floats,
    spans: int,
    workers: int,
) -> None:
    """Fills `out` with the layer's outputs, summed over the directions (1 or -1).

    `u` is (outer, inner, steps, width). Each sequence is cut into `spans` jobs. With one span, `saved` takes
    the state after as many blocks as it has room for: (sequences, directions, blocks, states, channels).
    """
    jobs = u.shape[0] * u.shape[1] * spans
    for worker in prange(workers):
        index = types.intp(worker)
        share = (index * jobs // workers, (index + 1) * jobs // workers)
        _run_jobs(share, spans, out, u, weights, heads, directions, saved)
