"""MUSE++ and AMUSE++: a three-level U-Net of Mamba-2 blocks between the shared encoder and decoders."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from unhiss.mamba.layer import Mamba2
from unhiss.mamba.reference import BACKWARD, BOTH
from unhiss.networks.codec import CodecConfig, SpectralNetwork
from unhiss.networks.layers import Conv

Width = Annotated[int, Field(ge=4, le=256, multiple_of=4)]
Depth = Annotated[int, Field(ge=1, le=8)]


class MuseConfig(CodecConfig):
    block: Literal["1d-uni", "1d-bi", "2d-bi"] = "2d-bi"
    widths: tuple[Width, Width, Width] = (16, 32, 48)
    depths: tuple[Depth, Depth, Depth] = (1, 1, 1)
    """Blocks in each stage of the three levels. The refinement heads belong to the first."""
    preliminary_depth: int = Field(default=0, ge=0, le=8)
    """Blocks in the preliminary denoising module, or 0 for no such module."""
    states: int = Field(default=16, ge=1, le=128)
    head_size: int = Field(default=16, ge=1, le=128)


def _layer(width: int, config: MuseConfig) -> Mamba2:
    return Mamba2(width, config.states, 2, config.head_size)


class FlatBlock(nn.Module):
    """Reads the whole map as one sequence, frame after frame. Blocks take (batch, frames, bins, width)."""

    def __init__(self, width: int, config: MuseConfig) -> None:
        super().__init__()
        self.forwards = _layer(width, config)
        self.backwards = _layer(width, config) if config.block == "1d-bi" else None

    def forward(self, x: Tensor) -> Tensor:
        u = x.flatten(1, 2)
        y = u + self.forwards(u)
        if self.backwards:
            y = y + self.backwards(u, BACKWARD)
        return y.view(x.shape)


class GridBlock(nn.Module):
    """Runs both ways along time and, in parallel, both ways along frequency."""

    def __init__(self, width: int, config: MuseConfig) -> None:
        super().__init__()
        self.time = _layer(width, config)
        self.frequency = _layer(width, config)
        self.merge = nn.Linear(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        from_time, from_frequency = self.merge.weight.chunk(2, 1)
        along_time = self.time(x.transpose(1, 2), BOTH, from_time).transpose(1, 2)
        return x + self.merge.bias + along_time + self.frequency(x, BOTH, from_frequency)


class Stage(nn.Module):
    def __init__(self, width: int, depth: int, config: MuseConfig) -> None:
        super().__init__()
        block = GridBlock if config.block == "2d-bi" else FlatBlock
        self.blocks = nn.Sequential(*(block(width, config) for _ in range(depth)))

    def forward(self, x: Tensor) -> Tensor:
        return self.blocks(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def _resize(width: int, shuffled_width: int, shuffle: nn.Module) -> nn.Sequential:
    depthwise = Conv(width, width, 3, depthwise=True, bias=False)
    return nn.Sequential(depthwise, Conv(width, shuffled_width, 1, bias=False), shuffle)


class Level(nn.Module):
    """One level of the U-Net, around the levels below it."""

    def __init__(self, index: int, config: MuseConfig) -> None:
        super().__init__()
        width, inner_width = config.widths[index : index + 2]
        self.before = Stage(width, config.depths[index], config)
        self.down = _resize(width, inner_width // 4, nn.PixelUnshuffle(2))
        self.inner = Level(1, config) if index == 0 else Stage(inner_width, config.depths[2], config)
        self.up = _resize(inner_width, 4 * width, nn.PixelShuffle(2))
        self.fuse = Conv(2 * width, width, 1, bias=False)
        self.after = Stage(width, config.depths[index], config)

    def forward(self, x: Tensor) -> Tensor:
        skip = self.before(x)
        return self.after(self.fuse(torch.cat([self.up(self.inner(self.down(skip))), skip], 1)))


class Muse(SpectralNetwork):
    architecture = "muse"
    config_type = MuseConfig
    frame_multiple = 4

    def __init__(self, config: MuseConfig) -> None:
        width = config.widths[0]
        super().__init__(config, width)
        if (self.rows + 1) // 2 % 4:
            raise ValueError(f"{self.rows} bands or bins cannot be halved three times")
        self.preliminary = None
        if config.preliminary_depth:
            self.preliminary = nn.Sequential(
                Conv(width, width, 3),
                Stage(width, config.preliminary_depth, config),
                Conv(width, width, 3),
            )
        self.unet = Level(0, config)
        self.magnitude_head, self.phase_head = (
            nn.Sequential(Stage(width, config.depths[0], config), Conv(width, width, 3, bias=False))
            for _ in range(2)
        )

    def denoise(self, encoded: Tensor, auxiliary: bool) -> list[tuple[Tensor, Tensor]]:
        z = encoded + self.preliminary(encoded) if self.preliminary else encoded
        branches = [self.unet(z), z] if auxiliary and self.preliminary else [self.unet(z)]
        return [(self.magnitude_head(x) + z, self.phase_head(x) + z) for x in branches]
