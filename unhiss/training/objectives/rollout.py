"""Our training for SE-MSB: predict the clean end, from the degraded end and from the model's own path.

The paper's rows lie on the straight bridge to the true clean signal, which a small model never follows.
Rows that the model has moved itself keep many steps from being worse than one.
"""

import torch
from torch import Tensor

from unhiss.networks import bridge
from unhiss.networks.semsb import Semsb
from unhiss.training.losses import Terms, WaveformLosses
from unhiss.training.objectives.base import Objective, mixed_precision
from unhiss.training.recipe import Recipe


class Rollout(Objective):
    network_type = Semsb
    network: Semsb

    def __init__(self, network: Semsb, recipe: Recipe) -> None:
        super().__init__(network, recipe)
        self.waveform_losses = WaveformLosses(recipe)
        self.carried: tuple[Tensor, ...] = ()

    def forward(self, clean: Tensor, noisy: Tensor) -> Terms:
        point, t = self.network.front_end.encode(noisy), noisy.new_ones(len(noisy))
        if self.carried and self.training:
            clean, point, t = (torch.cat(rows) for rows in zip((clean, point, t), self.carried, strict=True))
        with mixed_precision(point):
            velocity = self.network(point, t, torch.full_like(t, bridge.BACKWARD, dtype=torch.long))
        end = point + bridge.per_row(t, point) * velocity
        if self.training:
            moved = self._move_on(clean, point, t, end.detach())
            self.carried = self.carried or moved
            for kept, rows in zip(self.carried, moved, strict=True):
                kept.copy_(rows)  # In place, where a replayed step will look for them.
        return self.waveform_losses(clean, self.network.front_end.decode(end, clean.shape[-1]))

    def _move_on(self, clean: Tensor, point: Tensor, t: Tensor, end: Tensor) -> tuple[Tensor, ...]:
        # In a random order, except that rows which are not finite come last.
        order = (torch.rand_like(t) - end.flatten(1).isfinite().all(1).float()).argsort()
        rows = order[torch.arange(self.recipe.carried_rows, device=t.device) % len(t)]
        # A sampling step of any size is a point of the bridge from the predicted end to here.
        kept = torch.empty_like(t[rows]).uniform_(0.1, 0.98)
        variance = (
            self.network.config.variance * self.network.config.stochastic * bridge.per_row(t[rows], end)
        )
        return clean[rows], bridge.bridge_point(end[rows], point[rows], kept, variance), kept * t[rows]

    def skipped(self) -> dict[str, int]:
        return self.waveform_losses.skipped()
