"""The SE-MSB paper's training: bridge matching, on true pairs or in two phases without any."""

import torch
from torch import Tensor

from unhiss.networks import bridge
from unhiss.networks.bridge import BACKWARD, FORWARD
from unhiss.networks.semsb import Semsb
from unhiss.training.losses import Terms
from unhiss.training.objectives.base import Objective, mixed_precision

# Nearer than this to the end that a row heads for, its target grows without bound.
_NEAREST = 0.001


class BridgeMatching(Objective):
    network_type = Semsb
    network: Semsb
    is_replayable = False

    def forward(self, clean: Tensor, noisy: Tensor) -> Terms:
        clean, degraded = self.network.front_end.encode(clean), self.network.front_end.encode(noisy)
        direction = torch.full((len(clean),), BACKWARD, device=clean.device)
        if self.network.config.two_way:
            direction = torch.cat([direction, torch.full_like(direction, FORWARD)])
            clean, degraded = self._couple(clean, degraded)
        left = torch.rand(len(clean), device=clean.device).clamp_min(_NEAREST)
        t = bridge.time_left(left, direction)  # the relation is its own inverse
        point = bridge.bridge_point(clean, degraded, t, self.network.config.variance)
        end = torch.where(bridge.per_row(direction == BACKWARD, clean), clean, degraded)
        with mixed_precision(point):
            velocity = self.network(point, t, direction)
        return {"velocity": (velocity - bridge.target_velocity(point, end, t, direction)).abs().mean()}

    @torch.no_grad()
    def _couple(self, clean: Tensor, degraded: Tensor) -> tuple[Tensor, Tensor]:
        """Both ends of the backward rows, then of the forward rows. A row always heads for a real end."""
        if self.progress < 1 - self.recipe.fine_tuning:
            return torch.cat([clean, clean]), torch.cat([degraded, degraded])
        settings = self.recipe.simulation_steps, self.network.config.variance
        with mixed_precision(clean):
            made_degraded = bridge.sample(self.average, clean, FORWARD, *settings)
            made_clean = bridge.sample(self.average, degraded, BACKWARD, *settings)
        return torch.cat([clean, made_clean]), torch.cat([made_degraded, degraded])
