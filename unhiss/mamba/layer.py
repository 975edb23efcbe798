"""The Mamba-2 layer, with mamba-ssm's parameters and state-dict keys."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from unhiss.mamba.backend import Operations, operations_for
from unhiss.mamba.reference import BACKWARD, FORWARD, NORM_EPSILON, Directions, LayerWeights


class Mamba2(nn.Module):
    def __init__(self, width: int, states: int, expand: int, head_size: int, taps: int = 4) -> None:
        super().__init__()
        channels = expand * width
        if channels % head_size:
            raise ValueError(f"the head size, {head_size}, does not divide {channels} channels")
        if not 1 <= taps <= 4:
            raise ValueError(f"the convolution takes 1 to 4 taps, not {taps}")
        heads, mixed = channels // head_size, channels + 2 * states
        self.states = states
        self.in_proj = nn.Linear(width, channels + mixed + heads, bias=False)
        self.conv1d = nn.Conv1d(mixed, mixed, taps, groups=mixed)
        # On the CPU even inside a meta build, where these few operations would import torch's compiler.
        dt = torch.empty(heads, device="cpu").uniform_(math.log(0.001), math.log(0.1)).exp()
        self.dt_bias = nn.Parameter(dt + torch.log(-torch.expm1(-dt)))
        self.A_log = nn.Parameter(torch.empty(heads, device="cpu").uniform_(1, 16).log())
        self.D = nn.Parameter(torch.ones(heads))
        self.norm = nn.RMSNorm(channels, NORM_EPSILON)
        self.out_proj = nn.Linear(channels, width, bias=False)
        self._packed: dict[Operations, Any] | None = None

    def freeze(self) -> None:
        """Promises that the weights and `then` never change again, so that they are laid out only once."""
        self._packed = {}

    def forward(self, u: Tensor, directions: Directions = FORWARD, then: Tensor | None = None) -> Tensor:
        """Runs along the last axis but one of (batch, steps, width) or (outer, inner, steps, width).

        The outputs of several directions are summed. `then` is the matrix of a linear layer to apply next;
        it is folded into the output projection, where it costs nothing.
        """
        if u.ndim == 3:
            return self.forward(u[None], directions, then)[0]
        operations = operations_for(u)
        kept = {} if self._packed is None or torch.is_grad_enabled() else self._packed
        if operations not in kept:
            kept[operations] = operations.pack(self._weights(then))
        return operations.mamba(u, kept[operations], directions)

    def _weights(self, then: Tensor | None) -> LayerWeights:
        with torch.autocast(self.D.device.type, enabled=False):
            project_out = self.out_proj.weight if then is None else then @ self.out_proj.weight
        assert self.conv1d.bias is not None
        return LayerWeights(
            self.in_proj.weight,
            self.conv1d.weight[:, 0],
            self.conv1d.bias,
            self.dt_bias,
            -self.A_log.exp(),
            self.D,
            self.norm.weight,
            project_out,
        )


class TwoWayMamba(nn.Module):
    """One layer for each direction, and a linear layer on their joined outputs."""

    def __init__(self, width: int, states: int, expand: int, head_size: int) -> None:
        super().__init__()
        self.forwards = Mamba2(width, states, expand, head_size)
        self.backwards = Mamba2(width, states, expand, head_size)
        self.merge = nn.Linear(2 * width, width)

    def forward(self, u: Tensor) -> Tensor:
        first, second = self.merge.weight.chunk(2, 1)
        return self.forwards(u, FORWARD, first) + self.backwards(u, BACKWARD, second) + self.merge.bias
