"""What the loop asks of a training method."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from unhiss.networks.base import Network
from unhiss.training.losses import Terms
from unhiss.training.optimiser import Optimiser
from unhiss.training.recipe import Recipe
from unhiss.training.replay import Replayed


class Objective(nn.Module):
    """A network, the moving average of its weights, and all else that a method needs to improve them."""

    network_type: type[Network]
    is_replayable = True
    """Whether `forward` does the same work at every step, and never waits for a result."""

    def __init__(self, network: Network, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe
        self.average = copy.deepcopy(network).requires_grad_(False)
        self.optimisers = [Optimiser(network, recipe)]
        self.updates = 0
        self._averaged: list[Tensor] = list(self.average.parameters())
        self._replayed = Replayed(self._differentiate)
        # Set by the loop before each step.
        self.progress, self.rate = 0.0, recipe.rate

    def forward(self, clean: Tensor, noisy: Tensor) -> Terms:
        """The weighted terms of the loss. Outside training mode it changes nothing."""
        raise NotImplementedError

    def skipped(self) -> dict[str, int]:
        """Counts of what the losses had to leave out."""
        return {}

    def learn(self, clean: Tensor, noisy: Tensor) -> float | None:
        """One update. Returns its loss, or None if that was not finite and nothing was changed."""
        loss, gradient = (self._replayed if self.is_replayable else self._differentiate)(clean, noisy)
        value = float(loss)  # Read first, so that a GPU updates the weights while the next batch is fetched.
        if not self.optimisers[0].descend(gradient, self.rate):
            return None
        self.updates += 1
        decay = min(self.recipe.average, (1 + self.updates) / (10 + self.updates))
        with torch.no_grad():
            torch._foreach_lerp_(self._averaged, self.optimisers[0].weights, 1 - decay)
        return value

    def _differentiate(self, clean: Tensor, noisy: Tensor) -> tuple[Tensor, Tensor]:
        loss = torch.stack(list(self(clean, noisy).values())).sum()
        return loss.detach(), self.optimisers[0].gradient(loss)

    def get_extra_state(self) -> dict[str, Any]:
        return {
            "updates": self.updates,
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
        }

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.updates = state["updates"]
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)


def mixed_precision(batch: Tensor) -> torch.autocast:
    """For the network alone: spectra and losses stay in float32."""
    return torch.autocast(
        batch.device.type, torch.bfloat16, enabled=batch.is_cuda and torch.cuda.is_bf16_supported()
    )
