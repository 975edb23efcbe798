"""Layer norm. Torch's gives each token a block of threads, which a narrow layer leaves idle."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from unhiss.mamba.gpu.gate import mean, tile
from unhiss.mamba.gpu.launch import token_tiles
from unhiss.mamba.plain import NORM_EPSILON


@triton.jit
def _normalised(
    x: tl.tensor, place: tl.tensor, inside: tl.tensor, channels: tl.tensor, epsilon: tl.tensor
) -> tuple[tl.tensor, ...]:
    values = tl.load(x + place, inside, 0.0).to(tl.float32)
    centred = tl.where(inside, values - mean(values, channels), 0.0)
    scale = tl.rsqrt(mean(centred * centred, channels) + epsilon)
    return centred * scale, scale


@triton.jit(do_not_specialize=["tokens"])
def _forward(
    x: tl.tensor,
    weight: tl.tensor,
    bias: tl.tensor,
    y: tl.tensor,
    tokens: tl.tensor,
    channels: tl.tensor,
    epsilon: tl.tensor,
    TOKENS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    token, channel, inside = tile(tokens, channels, TOKENS, CHANNELS)
    place, used = token * channels + channel, channel < channels
    normal, _ = _normalised(x, place, inside, channels, epsilon)
    tl.store(y + place, normal * tl.load(weight + channel, used) + tl.load(bias + channel, used), inside)


@triton.jit(do_not_specialize=["tokens"])
def _backward(
    x: tl.tensor,
    weight: tl.tensor,
    d_y: tl.tensor,
    d_x: tl.tensor,
    d_affine: tl.tensor,
    tokens: tl.tensor,
    channels: tl.tensor,
    epsilon: tl.tensor,
    TOKENS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    token, channel, inside = tile(tokens, channels, TOKENS, CHANNELS)
    place, used = token * channels + channel, channel < channels
    normal, scale = _normalised(x, place, inside, channels, epsilon)
    d_out = tl.load(d_y + place, inside, 0.0)
    d_normal = d_out * tl.load(weight + channel, used, 0.0)
    d_centred = d_normal - normal * mean(d_normal * normal, channels)
    tl.store(d_x + place, scale * (d_centred - mean(d_normal, channels)), inside)
    own = d_affine + tl.program_id(0).to(tl.int64) * 2 * channels + channel
    tl.store(own, tl.sum(d_out * normal, 0, keep_dims=True), used)
    tl.store(own + channels, tl.sum(d_out, 0, keep_dims=True), used)


class _LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        y, sizes = weight.new_empty(x.shape), (x.numel() // len(weight), len(weight))
        programs, shape = token_tiles(*sizes)
        _forward[programs,](x, weight, bias, y, *sizes, NORM_EPSILON, **shape)
        ctx.save_for_backward(x, weight)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_y: Tensor) -> tuple[Tensor, ...]:
        x, weight = ctx.saved_tensors
        sizes = x.numel() // len(weight), len(weight)
        programs, shape = token_tiles(*sizes)
        d_x, d_affine = torch.empty_like(x), weight.new_empty(programs, 2, len(weight))
        _backward[programs,](x, weight, d_y.contiguous(), d_x, d_affine, *sizes, NORM_EPSILON, **shape)
        return d_x, *d_affine.sum(0)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """The twin of `plain.layer_norm`."""
    return _LayerNorm.apply(x.contiguous(), weight, bias)
