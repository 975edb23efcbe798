"""Our reading of MaTSE: Conv-Mamba along time, then Conv-Transformer along frequency, repeated."""

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from unhiss.mamba.backend import operations_for
from unhiss.mamba.layer import TwoWayMamba
from unhiss.networks.codec import CodecConfig, SpectralNetwork
from unhiss.networks.layers import Conv, LayerNorm, Pointwise

_ATTENTION_HEADS = 4


class MatseConfig(CodecConfig):
    width: int = Field(default=16, ge=4, le=256, multiple_of=_ATTENTION_HEADS)
    blocks: int = Field(default=2, ge=1, le=12)
    kernel_size: int = Field(default=15, ge=1, le=63)
    states: int = Field(default=16, ge=1, le=128)
    head_size: int = Field(default=16, ge=1, le=128)


class ConvFeedForward(nn.Module):
    """Gating, a depthwise convolution along the sequence, and a weight for each channel from its mean."""

    def __init__(self, width: int, kernel_size: int) -> None:
        super().__init__()
        if kernel_size % 2 == 0:
            raise ValueError(f"the kernel size, {kernel_size}, is not odd")
        inner = 2 * width
        self.widen = Pointwise(width, 2 * inner)
        self.conv = Conv(inner, inner, (1, kernel_size), depthwise=True)
        self.excite = nn.Sequential(
            nn.Linear(inner, width // 2), nn.ReLU(), nn.Linear(width // 2, inner), nn.Sigmoid()
        )
        self.narrow = Pointwise(inner, width)

    def forward(self, x: Tensor) -> Tensor:
        gated = F.glu(self.widen(x))
        hidden = F.silu(self.conv(gated.permute(0, 3, 1, 2))).permute(0, 2, 3, 1)
        return self.narrow(hidden * self.excite(hidden.mean(2, keepdim=True)))


class SelfAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project_in = Pointwise(width, 3 * width)
        self.project_out = Pointwise(width, width)

    def forward(self, x: Tensor) -> Tensor:
        attended = operations_for(x).attend(self.project_in(x).flatten(0, 1), _ATTENTION_HEADS)
        return self.project_out(attended.unflatten(0, x.shape[:2]))


class Macaron(nn.Module):
    """A mixer between two half-weight feed-forward layers, on (batch, sequences, steps, width)."""

    def __init__(self, mixer: nn.Module, config: MatseConfig) -> None:
        super().__init__()
        width = config.width
        self.before = nn.Sequential(LayerNorm(width), ConvFeedForward(width, config.kernel_size))
        self.mixer = nn.Sequential(LayerNorm(width), mixer)
        self.after = nn.Sequential(
            LayerNorm(width), Pointwise(width, 4 * width), nn.SiLU(), Pointwise(4 * width, width)
        )
        self.norm = LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.add(x, self.before(x), alpha=0.5)
        x = x + self.mixer(x)
        return self.norm(torch.add(x, self.after(x), alpha=0.5))


class Block(nn.Module):
    def __init__(self, config: MatseConfig) -> None:
        super().__init__()
        self.time = Macaron(TwoWayMamba(config.width, config.states, 4, config.head_size), config)
        self.frequency = Macaron(SelfAttention(config.width), config)

    def forward(self, x: Tensor) -> Tensor:
        return self.frequency(self.time(x.transpose(1, 2).contiguous()).transpose(1, 2).contiguous())


class Matse(SpectralNetwork):
    architecture = "matse"
    config_type = MatseConfig

    def __init__(self, config: MatseConfig) -> None:
        super().__init__(config, config.width)
        self.blocks = nn.Sequential(*(Block(config) for _ in range(config.blocks)))

    def denoise(self, encoded: Tensor, auxiliary: bool) -> list[tuple[Tensor, Tensor]]:
        denoised = self.blocks(encoded.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return [(denoised, denoised)]
