"""The Brownian bridge between clean speech (t = 0) and degraded speech (t = 1), and sampling along it."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

BACKWARD, FORWARD = 0, 1

Velocity = Callable[[Tensor, Tensor, Tensor], Tensor]
"""Takes the points, and a time and a direction for each row."""


def per_row(values: Tensor, like: Tensor) -> Tensor:
    return values.view(-1, *[1] * (like.ndim - 1))


def bridge_point(clean: Tensor, degraded: Tensor, t: Tensor, variance: float | Tensor) -> Tensor:
    t = per_row(t, clean)
    return (1 - t) * clean + t * degraded + (variance * t * (1 - t)).sqrt() * torch.randn_like(clean)


def time_left(t: Tensor, direction: Tensor) -> Tensor:
    return torch.where(direction == BACKWARD, t, 1 - t)


def target_velocity(point: Tensor, end: Tensor, t: Tensor, direction: Tensor) -> Tensor:
    return (end - point) / per_row(time_left(t, direction), point)


def sample(
    velocity: Velocity,
    start: Tensor,
    direction: int,
    steps: int,
    variance: float,
    generator: torch.Generator | None = None,
) -> Tensor:
    """Crosses the bridge in equal steps. The last adds no noise, and with a variance of 0 none does."""
    point = start
    directions = torch.full((len(start),), direction, device=start.device)
    for left in range(steps, 0, -1):
        t = left / steps if direction == BACKWARD else 1 - left / steps
        point = (
            point + velocity(point, torch.full_like(directions, t, dtype=torch.float32), directions) / steps
        )
        if variance and left > 1:
            # Every row gets the same seeded noise, so that a result does not depend on its place in a batch.
            shape, device = (point.shape[1:], generator.device) if generator else (point.shape, point.device)
            noise = torch.randn(shape, generator=generator, dtype=point.dtype, device=device)
            point = point + math.sqrt(variance / steps * (left - 1) / left) * noise.to(point.device)
    return point
