"""Mamba-2 in plain PyTorch. It runs on any device, and defines what the kernels must compute."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from unhiss.mamba.plain import NORM_EPSILON

_CHUNK = 16

Directions = tuple[int, ...]
FORWARD: Directions = (1,)
BACKWARD: Directions = (-1,)
BOTH: Directions = (1, -1)


class LayerWeights(NamedTuple):
    project_in: Tensor  # (z | x | B | C | dt, width)
    conv: Tensor  # (x | B | C, taps)
    conv_bias: Tensor
    dt_bias: Tensor  # (heads,), like A and D
    A: Tensor
    D: Tensor
    norm: Tensor  # (channels,)
    project_out: Tensor  # (output width, channels)

    @property
    def heads(self) -> int:
        return len(self.A)

    @property
    def channels(self) -> int:
        return len(self.norm)

    @property
    def states(self) -> int:
        return (len(self.conv) - self.channels) // 2


def chunked_scan(x: Tensor, dt: Tensor, A: Tensor, B: Tensor, C: Tensor) -> Tensor:
    """y[t] = S[t] @ C[t], where S[t] = exp(dt[t]·A)·S[t-1] + dt[t]·outer(x[t], B[t]) for each head.

    x is (batch, steps, heads, head size), dt (batch, steps, heads), and B and C (batch, steps, states).
    Below, b is the batch, c a chunk, i and j steps in it, h a head, p its channel and n a state.
    """
    length = x.shape[1]

    def in_chunks(tensor: Tensor) -> Tensor:
        padding = (0, 0) * (tensor.ndim - 2) + (0, -length % _CHUNK)
        return F.pad(tensor, padding).unflatten(1, (-1, _CHUNK)).to(A.dtype)

    with torch.autocast(x.device.type, enabled=False):
        x, dt, B, C = map(in_chunks, (x, dt, B, C))
        drive = (x * dt[..., None]).transpose(2, 3)  # bchjp
        log_decay = (dt * A).cumsum(2).transpose(2, 3)  # bchi, from the chunk's start

        # 1. What each step gets from its own chunk.
        later = torch.ones(_CHUNK, _CHUNK, dtype=torch.bool, device=x.device).triu(1)
        decay = (log_decay[..., :, None] - log_decay[..., None, :]).masked_fill(later, -torch.inf).exp()
        y = (decay * (C @ B.mT)[:, :, None]) @ drive

        # 2. The state that each chunk leaves, passed on from chunk to chunk.
        added = torch.einsum("bchjp,bcjn->bchpn", drive * decay[..., -1, :, None], B)
        kept = log_decay[..., -1, None, None].exp()
        states = [torch.zeros_like(added[:, 0])]
        for chunk_kept, chunk_added in zip(kept[:, :-1].unbind(1), added[:, :-1].unbind(1), strict=True):
            states.append(torch.addcmul(chunk_added, chunk_kept, states[-1]))

        # 3. What each step gets from the state that entered its chunk.
        y = y + torch.einsum("bchpn,bcin->bchip", torch.stack(states, 1), C) * log_decay[..., None].exp()
    return y.transpose(2, 3).flatten(1, 2)[:, :length]


def mix_steps(projected: Tensor, w: LayerWeights, scan: Callable[..., Tensor] = chunked_scan) -> Tensor:
    """All that lies between the two projections, forwards in time, on (batch, steps, features)."""
    z, mixed, raw_dt = projected.split([w.channels, len(w.conv), w.heads], -1)
    padded = F.pad(mixed.mT, (w.conv.shape[1] - 1, 0))
    mixed = F.silu(F.conv1d(padded, w.conv[:, None], w.conv_bias, groups=len(w.conv))).mT.contiguous()
    x, B, C = mixed.split([w.channels, w.states, w.states], -1)
    x = x.unflatten(-1, (w.heads, -1))
    y = scan(x, F.softplus(raw_dt + w.dt_bias), w.A, B, C) + w.D[:, None] * x
    return F.rms_norm(y.flatten(2) * F.silu(z), (w.channels,), w.norm, NORM_EPSILON)


def mamba(
    u: Tensor,
    weights: LayerWeights,
    directions: Directions,
    mix: Callable[[Tensor, LayerWeights], Tensor] = mix_steps,
) -> Tensor:
    """The layer on (outer, inner, steps, width), summed over the directions."""
    projected = F.linear(u.flatten(0, 1), weights.project_in)
    first, *others = (
        mix(projected, weights) if step == 1 else mix(projected.flip(1), weights).flip(1)
        for step in directions
    )
    return F.linear(sum(others, first), weights.project_out).unflatten(0, u.shape[:2])
