"""The two inner loops of the layer, forward and backward: a matrix product and a scan."""

from collections.abc import Callable

from numba import types

from unhiss.mamba.cpu.simd import (
    LANES,
    Floats,
    add_to,
    helper,
    inlined,
    load,
    registers,
    splat,
    spread,
    spread_strided,
    store,
    viewing,
)


@helper
def clear(array: Floats) -> None:
    for row in range(array.shape[0]):
        for column in range(0, array.shape[1], LANES):
            store(array, row, column, splat(0))


@helper
def copy(target: Floats, source: Floats) -> None:
    for row in range(source.shape[0]):
        for column in range(0, source.shape[1], LANES):
            store(target, row, column, load(source, row, column))


@inlined
def _multiply_strip(
    out: Floats, left: Floats, right: Floats, accumulate: bool, column: int, height: int, width: int
) -> None:
    """Tiles of `height` rows by `width` vectors. Only constants keep the sums in registers."""
    sums = registers()
    last = out.shape[0] - 1
    for top in range(0, out.shape[0], height):
        # Past the end, the last row is worked out and stored again.
        for i in range(height):
            for j in range(width):
                sums[i * width + j] = (
                    load(out, min(top + i, last), column + j * LANES) if accumulate else splat(0)
                )
        for k in range(right.shape[0]):
            for i in range(height):
                factor = spread_strided(left, min(top + i, last), k)
                for j in range(width):
                    sums[i * width + j] += factor * load(right, k, column + j * LANES)
        for i in range(height):
            for j in range(width):
                store(out, min(top + i, last), column + j * LANES, sums[i * width + j])


@helper
def _multiply(out: Floats, left: Floats, right: Floats, accumulate: bool) -> None:
    column, columns = 0, out.shape[1]
    while column < columns:
        remaining = (columns - column) // LANES
        if LANES == 16 and remaining >= 3 and remaining != 4:
            _multiply_strip(out, left, right, accumulate, column, 4, 3)
            column += 3 * LANES
        elif remaining >= 2:
            _multiply_strip(out, left, right, accumulate, column, 4, 2)
            column += 2 * LANES
        else:
            _multiply_strip(out, left, right, accumulate, column, 8, 1)
            column += LANES


@viewing
def multiply(out: Floats, left: Floats, right: Floats, accumulate: bool) -> None:
    """out = left @ right, or out += left @ right. `left` may have any strides."""
    # A slice with a step hides the layout from Numba, which then compiles the product once for all callers.
    _multiply(out[::1, ::1], left[::1, ::1], right[::1, ::1], types.boolean(accumulate))


def _make_scan(rows_decay: bool) -> Callable[..., None]:
    def scan(out: Floats, query: Floats, key: Floats, value: Floats, decay: Floats, state: Floats) -> None:
        """For each step: state = decay·state + outer(key, value), then out += query @ state."""
        tile = registers()
        for top in range(0, state.shape[0], LANES):
            for column in range(0, state.shape[1], LANES):
                for i in range(LANES):
                    tile[i] = load(state, top + i, column)
                for t in range(out.shape[0]):
                    incoming = load(value, t, column)
                    shared = splat(0) if rows_decay else load(decay, t, column)
                    even, odd = splat(0), splat(0)
                    for i in range(LANES):
                        kept = spread(decay, t, top + i) if rows_decay else shared
                        tile[i] = kept * tile[i] + spread(key, t, top + i) * incoming
                        even, odd = odd, even + spread(query, t, top + i) * tile[i]
                    add_to(out, t, column, even + odd)
                for i in range(LANES):
                    store(state, top + i, column, tile[i])

    # Compiled code is linked by name, and cached code from two runs must not confuse the two.
    scan.__qualname__ += "_to_states" if rows_decay else "_to_channels"
    return helper(scan)


# The state is (states, channels) in the first and (channels, states) in the second. With both, every
# gradient is a scan too, so no state is stored per step and no lanes are summed.
scan_to_channels = _make_scan(rows_decay=False)
scan_to_states = _make_scan(rows_decay=True)
