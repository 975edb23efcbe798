"""The two inner loops of the layer, forward and backward: a matrix product and a scan."""

from collections.abc import Callable

from unhiss.mamba.cpu.simd import LANES, Floats, add_to, helper, load, registers, splat, spread, store

# Enough independent sums to keep two multiply-add units busy.
_ROWS = 8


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


@helper
def multiply(out: Floats, left: Floats, right: Floats, accumulate: bool) -> None:
    """out = left @ right, or out += left @ right. `left` may have any strides."""
    sums = registers()
    rows = out.shape[0]
    for column in range(0, out.shape[1], LANES):
        for top in range(0, rows, _ROWS):
            for i in range(_ROWS):
                sums[i] = load(out, min(top + i, rows - 1), column) if accumulate else splat(0)
            for k in range(right.shape[0]):
                weights = load(right, k, column)
                for i in range(_ROWS):
                    sums[i] += spread(left, min(top + i, rows - 1), k) * weights
            # Past the end, the last row is worked out and stored again.
            for i in range(_ROWS):
                store(out, min(top + i, rows - 1), column, sums[i])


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
