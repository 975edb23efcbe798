"""Lays a layer's tensors out for the kernels, and joins the two passes for autograd."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from unhiss.mamba.cpu.backward import backward
from unhiss.mamba.cpu.block import BLOCK, TAPS, Heads, Weights
from unhiss.mamba.cpu.forward import forward
from unhiss.mamba.cpu.launch import thread_count
from unhiss.mamba.cpu.simd import LANES, Floats
from unhiss.mamba.cpu.tensors import array, dense_rows
from unhiss.mamba.reference import Directions, LayerWeights


def _whole_vectors(tensor: Tensor, *sections: int) -> Tensor:
    """Pads each section of the last axis (by default, all of it) with zeros to a multiple of LANES."""
    sections = sections or (tensor.shape[-1],)
    if any(size % LANES for size in sections[:-1]):
        return torch.cat([_whole_vectors(part) for part in tensor.split(list(sections), -1)], -1)
    return F.pad(tensor, (0, -sections[-1] % LANES)) if sections[-1] % LANES else tensor


class Packed(NamedTuple):
    tensors: list[Tensor]  # in the order of `Weights`
    heads: Heads
    width: int  # of the output


def pack(w: LayerWeights) -> Packed:
    heads, channels, states = w.heads, w.channels, w.states
    project_in = _whole_vectors(_whole_vectors(w.project_in).T, channels, channels, states, states, heads)
    taps = F.pad(w.conv, (TAPS - w.conv.shape[1], 0))
    conv = _whole_vectors(torch.cat([taps.T, w.conv_bias[None]]), channels, states, states)
    A, D = (_whole_vectors(value.repeat_interleave(channels // heads)[None]) for value in (w.A, w.D))
    project_out = _whole_vectors(_whole_vectors(w.project_out * w.norm).T)
    tensors = [tensor.contiguous() for tensor in (project_in, conv, w.dt_bias[None], A, D, project_out)]
    return Packed(tensors, Heads(heads, channels // heads), len(w.project_out))


def _sequences(tensor: Tensor, directions: Directions) -> Floats:
    """A view whose steps run in the first direction."""
    return array(tensor)[:, :, :: directions[0]]


def _run_forward(
    u: Tensor, packed: list[Tensor], heads: Heads, directions: Directions, save: bool
) -> tuple[Tensor, Tensor]:
    weights = Weights(*map(array, packed))
    (outer, inner, length, _), channels = u.shape, weights.A.shape[1]
    sequences, workers = outer * inner, thread_count()
    out = torch.empty_permuted(
        (outer, inner, length, weights.project_out.shape[1]),
        (0, 2, 1, 3) if u.stride(2) > u.stride(1) else (0, 1, 2, 3),
    )
    blocks = (length - 1) // BLOCK if save else 0
    saved = torch.empty(sequences, len(directions), blocks, (weights.conv.shape[1] - channels) // 2, channels)
    spans = 1
    if not save and len(directions) == 1:
        # A few long sequences are cut up, so that every core has a share.
        spans = min(workers // math.gcd(workers, sequences), max(length // (2 * BLOCK), 1))
    views = _sequences(out, directions), _sequences(u, directions)
    forward(*views, weights, heads, array(saved), spans, min(workers, sequences * spans))
    return out, saved


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, u: Tensor, heads: Heads, directions: Directions, *packed: Tensor) -> Tensor:
        out, saved = _run_forward(u, list(packed), heads, directions, save=True)
        ctx.save_for_backward(u, saved, *packed)
        ctx.heads, ctx.directions = heads, directions
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        u, saved, *packed = ctx.saved_tensors
        d_u = torch.zeros_like(u)
        grads = [torch.zeros(min(thread_count(), len(saved)), *tensor.shape) for tensor in packed]
        backward(
            *(_sequences(tensor, ctx.directions) for tensor in (d_u, dense_rows(d_out), u)),
            Weights(*map(array, packed)),
            (array(packed[0].T.contiguous()), array(packed[-1].T.contiguous())),
            ctx.heads,
            array(saved),
            tuple(map(array, grads)),
        )
        return d_u, None, None, *(grad.sum(0) for grad in grads)


def mamba(u: Tensor, weights: Packed, directions: Directions) -> Tensor:
    """The twin of `reference.mamba`."""
    packed, heads, width = weights
    u = dense_rows(_whole_vectors(u.float()))
    if torch.is_grad_enabled():
        out = _Fused.apply(u, heads, directions, *packed)
    else:
        out, _ = _run_forward(u, packed, heads, directions, save=False)
    return out if out.shape[-1] == width else out[..., :width]
