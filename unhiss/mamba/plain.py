"""The operations around the layer that have CPU kernels too, in plain PyTorch."""

from torch import Tensor
from torch.nn import functional as F

NORM_EPSILON = 1e-5
POWER_FLOOR = 1e-9
COMPLEX_SHARE = 0.3


def norm_prelu(x: Tensor, weight: Tensor, bias: Tensor, slope: Tensor) -> Tensor:
    """Instance norm and PReLU on (batch, channels, frames, bins), as follows each convolution."""
    # A group for each channel is an instance norm that keeps the channels-last layout.
    return F.prelu(F.group_norm(x, len(weight), weight, bias, NORM_EPSILON), slope)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.layer_norm(x, weight.shape, weight, bias, NORM_EPSILON)


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, dilation: int) -> Tensor:
    """Keeps the size of (batch, frames, bins, channels). The filter is odd, dense or depthwise.

    Only the frames are dilated.
    """
    _, inputs, frames, bins = weight.shape
    if inputs == x.shape[-1] and frames == bins == 1:
        return F.linear(x, weight.flatten(1), bias)
    padding, groups = (frames // 2 * dilation, bins // 2), x.shape[-1] // inputs
    return F.conv2d(x.permute(0, 3, 1, 2), weight, bias, 1, padding, (dilation, 1), groups).permute(
        0, 2, 3, 1
    )


def attend(projected: Tensor, heads: int) -> Tensor:
    """Self-attention, from (sequences, steps, queries | keys | values) to (sequences, steps, width)."""
    parts = projected.unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
    return F.scaled_dot_product_attention(*parts.unbind()).transpose(1, 2).flatten(2)


def compressed_distance(target: Tensor, estimate: Tensor, power: float) -> Tensor:
    """A blend of the squared errors in magnitude and as complex numbers, with magnitudes raised to `power`.

    Only the estimate gets a gradient.
    """
    wanted, found = target.detach(), estimate
    wanted_size, size = ((x.real.square() + x.imag.square() + POWER_FLOOR).sqrt() for x in (wanted, found))
    error = found * size ** (power - 1) - wanted * wanted_size ** (power - 1)
    in_magnitude = (size**power - wanted_size**power).square().mean()
    return (1 - COMPLEX_SHARE) * in_magnitude + COMPLEX_SHARE * (
        error.real.square() + error.imag.square()
    ).mean()
