"""How work is cut up for the kernels."""

import triton

_TILE = 2048


def token_tiles(tokens: int, channels: int) -> tuple[int, dict[str, int]]:
    """For a kernel that takes whole tokens: the number of programs, and the size of a program's tile."""
    padded = triton.next_power_of_2(channels)
    together = max(_TILE // padded, 1)
    return triton.cdiv(tokens, together), {"TOKENS": together, "CHANNELS": padded}


def scan_tiles(length: int, head_size: int, states: int) -> dict[str, int]:
    """Sides are powers of two, and at least the 16 that a matrix product needs."""
    p, n = (max(triton.next_power_of_2(side), 16) for side in (head_size, states))
    if p * n > 1024:
        chunk, warps = 32, 8
    elif length > 512:  # Few long rows leave most of the GPU idle, so each takes larger strides.
        chunk, warps = 64, 4
    else:
        chunk, warps = 16, p * n // 256
    return {"P": p, "N": n, "CHUNK": chunk, "num_warps": warps, "num_stages": 1}
