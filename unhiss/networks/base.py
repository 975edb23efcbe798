"""What every network offers to the code that loads, runs and trains it."""

from typing import ClassVar

import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn

SAMPLE_RATE = 16_000


class NetworkConfig(BaseModel):
    """The sizes and switches that rebuild a network. Every size is bounded, as files come from strangers."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Network(nn.Module):
    """A trainable enhancer. Its constructor takes the config alone, and works on the meta device."""

    architecture: ClassVar[str]
    config_type: ClassVar[type[NetworkConfig]]
    config: NetworkConfig
    chunk_seconds: float = 8.0
    default_steps: int | None = None

    def enhance(
        self, noisy: Tensor, steps: int | None = None, generator: torch.Generator | None = None
    ) -> Tensor:
        """Cleans (batch, samples) of any length and level, returning the same shape and level."""
        raise NotImplementedError
