"""Counts the multiply-accumulates of convolutions, linear layers, scans and attention."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from unhiss.mamba.layer import Mamba2, TwoWayMamba
from unhiss.networks.base import SAMPLE_RATE, Network
from unhiss.networks.codec import Widener
from unhiss.networks.matse import SelfAttention
from unhiss.networks.muse import GridBlock


def _macs(module: nn.Module, arguments: tuple[Any, ...], output: Tensor) -> int:
    """One call, as the papers define the module: a layer that we fold into another still counts."""
    if isinstance(module, nn.Conv1d | nn.Conv2d | nn.Linear):
        return output.numel() * module.weight[0].numel()
    if isinstance(module, nn.ConvTranspose1d):
        return arguments[0].numel() * module.weight[0].numel()
    if isinstance(module, Mamba2):
        directions = len(arguments[1]) if len(arguments) > 1 else 1
        dense = sum(layer.weight.numel() for layer in (module.in_proj, module.conv1d, module.out_proj))
        return directions * output[..., 0].numel() * (dense + 2 * module.out_proj.in_features * module.states)
    if isinstance(module, TwoWayMamba | GridBlock):
        return output.numel() * module.merge.in_features
    if isinstance(module, Widener):
        return arguments[0].numel() * module.pointwise.out_channels
    if isinstance(module, SelfAttention):
        return output.numel() * 2 * output.shape[-2]
    return 0


def macs_per_second(network: Network, steps: int | None = None) -> float:
    """Measured as the cost of a further stretch of audio, so that padding and set-up do not count."""
    counts: list[int] = []
    # A copy, since other threads may be using the network.
    probe = copy.deepcopy(network)
    for module in probe.modules():
        module.register_forward_hook(lambda *call: counts.append(_macs(*call)))

    def count(samples: int) -> int:
        counts.clear()
        with torch.no_grad():
            probe.enhance(torch.zeros(1, samples, device=next(probe.parameters()).device), steps=1)
        return sum(counts)

    stretch = 25_600  # a whole number of frame groups at every usual hop
    per_step = (count(3_000 + stretch) - count(3_000)) * SAMPLE_RATE / stretch
    return per_step * ((steps or network.default_steps) if network.default_steps else 1)
