"""The gate and the RMS norm of each direction, and the sum of the directions."""

import triton
import triton.language as tl

from unhiss.mamba.gpu.scan import silu, silu_slope


@triton.jit
def tile(
    tokens: tl.tensor, channels: tl.tensor, TOKENS: tl.constexpr, CHANNELS: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """A program's tokens as a column, the channels as a row, and which pairs of them exist."""
    token = (tl.program_id(0).to(tl.int64) * TOKENS + tl.arange(0, TOKENS))[:, None]
    channel = tl.arange(0, CHANNELS)[None, :]
    return token, channel, (token < tokens) & (channel < channels)


@triton.jit
def mean(x: tl.tensor, channels: tl.tensor) -> tl.tensor:
    return tl.sum(x, 1, keep_dims=True) / channels


@triton.jit(do_not_specialize=["tokens"])
def forward(
    projected: tl.tensor,
    scanned: tl.tensor,
    norm: tl.tensor,
    output: tl.tensor,
    tokens: tl.tensor,
    channels: tl.tensor,
    stride: tl.tensor,
    epsilon: tl.tensor,
    DIRECTIONS: tl.constexpr,
    TOKENS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    token, channel, inside = tile(tokens, channels, TOKENS, CHANNELS)
    gate = silu(tl.load(projected + token * stride + channel, inside, 0.0).to(tl.float32))
    total = tl.zeros((TOKENS, CHANNELS), tl.float32)
    for turn in tl.static_range(DIRECTIONS):
        gated = gate * tl.load(scanned + (token + turn * tokens) * channels + channel, inside, 0.0)
        total += gated * tl.rsqrt(mean(gated * gated, channels) + epsilon)
    weight = tl.load(norm + channel, channel < channels, 0.0)
    tl.store(output + token * channels + channel, total * weight, inside)


@triton.jit(do_not_specialize=["tokens"])
def backward(
    projected: tl.tensor,
    scanned: tl.tensor,
    norm: tl.tensor,
    d_output: tl.tensor,
    d_projected: tl.tensor,
    d_scanned: tl.tensor,
    d_norm: tl.tensor,
    tokens: tl.tensor,
    channels: tl.tensor,
    stride: tl.tensor,
    epsilon: tl.tensor,
    DIRECTIONS: tl.constexpr,
    TOKENS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    """Fills `d_scanned` and the z of `d_projected`. `d_norm` gets a row from each program."""
    token, channel, inside = tile(tokens, channels, TOKENS, CHANNELS)
    z = tl.load(projected + token * stride + channel, inside, 0.0).to(tl.float32)
    d_out = tl.load(d_output + token * channels + channel, inside, 0.0).to(tl.float32)
    gate, d_normal = silu(z), d_out * tl.load(norm + channel, channel < channels, 0.0)
    total, d_gate = tl.zeros((TOKENS, CHANNELS), tl.float32), tl.zeros((TOKENS, CHANNELS), tl.float32)
    for turn in tl.static_range(DIRECTIONS):
        place = (token + turn * tokens) * channels + channel
        y = tl.load(scanned + place, inside, 0.0).to(tl.float32)
        gated = gate * y
        scale = tl.rsqrt(mean(gated * gated, channels) + epsilon)
        normal = gated * scale
        d_gated = scale * (d_normal - normal * mean(d_normal * normal, channels))
        tl.store(d_scanned + place, d_gated * gate, inside)
        total += normal
        d_gate += d_gated * y
    tl.store(d_projected + token * stride + channel, d_gate * silu_slope(z), inside)
    own = d_norm + tl.program_id(0).to(tl.int64) * channels + channel
    tl.store(own, tl.sum(d_out * total, 0, keep_dims=True), channel < channels)
