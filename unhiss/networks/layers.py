"""Layers with the parameters of torch's own, which run on the back end's kernels."""

import torch
from torch import Tensor, nn

from unhiss.mamba.backend import operations_for


def zeroed[Layer: nn.Module](layer: Layer) -> Layer:
    """For the last layer of a correction, which then starts by changing nothing."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class Conv(nn.Conv2d):
    """Keeps the size of (batch, channels, frames, bins). Only the frames are dilated."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int | tuple[int, int],
        *,
        dilation: int = 1,
        depthwise: bool = False,
        bias: bool = True,
    ) -> None:
        super().__init__(
            inputs, outputs, size, dilation=(dilation, 1), groups=inputs if depthwise else 1, bias=bias
        )

    def forward(self, x: Tensor) -> Tensor:
        convolved = operations_for(x).convolve(
            x.permute(0, 2, 3, 1), self.weight, self.bias, self.dilation[0]
        )
        return convolved.permute(0, 3, 1, 2)


class Pointwise(nn.Linear):
    """A linear layer on (batch, sequences, steps, width)."""

    def forward(self, x: Tensor) -> Tensor:
        return operations_for(x).convolve(x, self.weight[..., None, None], self.bias, 1)


class LayerNorm(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return operations_for(x).layer_norm(x, self.weight, self.bias)


class NormAct(nn.Module):
    """Instance norm, then PReLU."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))
        self.slope = nn.Parameter(torch.full((channels,), 0.25))

    def forward(self, x: Tensor) -> Tensor:
        return operations_for(x).norm_prelu(x, self.weight, self.bias, self.slope)
