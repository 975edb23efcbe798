"""The layer on our Triton kernels, with its gradient."""

from typing import Any

import torch
import triton
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from unhiss.mamba.gpu import gate, launch, scan
from unhiss.mamba.reference import NORM_EPSILON, Directions, LayerWeights

# Rows that are a multiple of this long can be read in whole vectors, by us and by cuBLAS.
_ROW_MULTIPLE = 16
_CONVOLUTION_TILE = {"TOKENS": 128, "FEATURES": 16}


def pack(weights: LayerWeights) -> LayerWeights:
    padding = -len(weights.project_in) % _ROW_MULTIPLE
    return weights._replace(project_in=F.pad(weights.project_in, (0, 0, 0, padding)))


def mamba(u: Tensor, weights: LayerWeights, directions: Directions) -> Tensor:
    """The twin of `reference.mamba`, for packed weights."""
    project_in, *between, project_out = weights
    projected = F.linear(u.flatten(0, 1), project_in)
    inputs = (tensor.contiguous() for tensor in (projected, *between))
    mixed = _Mix.apply(directions, torch.is_grad_enabled(), *inputs)
    return F.linear(mixed, project_out).unflatten(0, u.shape[:2])


def _scan_settings(directions: Directions, projected: Tensor, conv: Tensor, A: Tensor, norm: Tensor) -> Any:
    rows, length, stride = projected.shape
    heads, channels = len(A), len(norm)
    head_size, states = channels // heads, (len(conv) - channels) // 2
    return {
        "first_direction": directions[0],
        "rows": rows,
        "length": length,
        "heads": heads,
        "channels": channels,
        "stride": stride,
        "HEAD_SIZE": head_size,
        "STATES": states,
        "TAPS": conv.shape[1],
        # Three products in TF32 are as exact as one in float32.
        "PRECISION": "tf32x3" if projected.dtype == torch.float32 else "tf32",
        **launch.scan_tiles(length, head_size, states),
    }


class _Mix(torch.autograd.Function):
    """All that lies between the two projections, summed over the directions."""

    @staticmethod
    def forward(ctx: Any, directions: Directions, is_training: bool, *inputs: Tensor) -> Tensor:
        projected, conv, _, _, A, _, norm = inputs
        (rows, length, stride), turns, channels = projected.shape, len(directions), len(norm)
        settings = _scan_settings(directions, projected, conv, A, norm)
        scanned = projected.new_empty(turns, rows, length, channels)
        states = (turns, rows, len(A), triton.cdiv(length, settings["CHUNK"]), settings["N"], settings["P"])
        entering = A.new_empty(states) if is_training else None
        scan.forward[rows * len(A), turns](*inputs[:-1], scanned, entering, **settings)

        output, sizes = torch.empty_like(scanned[0]), (rows * length, channels, stride, NORM_EPSILON)
        programs, tile = launch.token_tiles(rows * length, channels)
        gate.forward[programs,](projected, scanned, norm, output, *sizes, turns, **tile)
        ctx.save_for_backward(*inputs, scanned, entering)
        ctx.settings, ctx.sizes = settings, sizes
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, norm, scanned, entering = ctx.saved_tensors
        projected, conv, _, _, A, _ = inputs
        (turns, rows, length, channels), stride = scanned.shape, projected.shape[-1]
        d_projected, d_scanned = torch.empty_like(projected), torch.empty_like(scanned)
        programs, tile = launch.token_tiles(rows * length, channels)
        d_norm = A.new_empty(programs, channels)
        gradients = d_output.contiguous(), d_projected, d_scanned, d_norm
        gate.backward[programs,](projected, scanned, norm, *gradients, *ctx.sizes, turns, **tile)

        d_convolved = A.new_zeros(turns, rows, length, stride - channels)
        d_heads = A.new_empty(turns * rows, 3, len(A))
        scan.backward[rows * len(A), turns](
            *inputs, d_scanned, entering, d_convolved, d_heads, **ctx.settings
        )

        blocks = triton.cdiv(rows * length, _CONVOLUTION_TILE["TOKENS"])
        (mixed, taps), columns = conv.shape, triton.cdiv(stride - channels, _CONVOLUTION_TILE["FEATURES"])
        d_filters = A.new_empty(blocks, mixed, taps + 1)
        sizes = ctx.settings["first_direction"], rows * length, length, channels, mixed, stride, turns, taps
        scan.convolution_backward[blocks, columns](
            projected, conv, d_convolved, d_projected, d_filters, *sizes, **_CONVOLUTION_TILE
        )
        d_filter = d_filters.sum(0)
        return None, None, d_projected, d_filter[:, :-1], d_filter[:, -1], *d_heads.sum(0), d_norm.sum(0)
