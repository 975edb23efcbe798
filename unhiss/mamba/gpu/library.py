"""The layer on mamba-ssm's Triton kernels."""

import importlib.util

import torch
from mamba_ssm.ops.triton.ssd_combined import mamba_chunk_scan_combined, mamba_split_conv1d_scan_combined
from torch import Tensor

from unhiss.mamba import reference
from unhiss.mamba.reference import NORM_EPSILON, Directions, LayerWeights

# The kernels put batch × chunks on an axis of the CUDA grid, which ends here.
_GRID_LIMIT = 65_535
_HAS_FUSED_CONV = importlib.util.find_spec("causal_conv1d") is not None


def _chunk_size(length: int) -> int:
    """The library's 256 wastes work on short sequences."""
    return 64 if length <= 1024 else 256


def _scan(x: Tensor, dt: Tensor, A: Tensor, B: Tensor, C: Tensor) -> Tensor:
    return mamba_chunk_scan_combined(x, dt, A, B[:, :, None], C[:, :, None], _chunk_size(x.shape[1]))


def _mix_rows(projected: Tensor, w: LayerWeights) -> Tensor:
    # causal-conv1d takes 2 to 4 taps, and needs its width and the row stride to be multiples of 8.
    if not _HAS_FUSED_CONV or len(w.conv) % 8 or projected.shape[-1] % 8 or w.conv.shape[1] < 2:
        return reference.mix_steps(projected, w, _scan)
    return mamba_split_conv1d_scan_combined(
        projected,
        w.conv,
        w.conv_bias,
        w.dt_bias,
        w.A,
        D=w.D,
        chunk_size=_chunk_size(projected.shape[1]),
        rmsnorm_weight=w.norm,
        rmsnorm_eps=NORM_EPSILON,
        headdim=w.channels // w.heads,
        norm_before_gate=False,
    )


def _mix(projected: Tensor, weights: LayerWeights) -> Tensor:
    length = projected.shape[1]
    rows = _GRID_LIMIT // -(-length // _chunk_size(length))
    parts = [_mix_rows(part, weights) for part in projected.split(rows)]
    return parts[0] if len(parts) == 1 else torch.cat(parts)


def mamba(u: Tensor, weights: LayerWeights, directions: Directions) -> Tensor:
    """The twin of `reference.mamba`."""
    return reference.mamba(u, weights, directions, _mix)
