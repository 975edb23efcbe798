"""Bootstrap intervals over files, and the distance between two sets of embeddings."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES = 2000


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% percentile interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Difference(Estimate):
    p_value: float
    """Two-sided, for no difference. It cannot fall below about 0.001."""

    @property
    def is_tie(self) -> bool:
        return self.low <= 0 <= self.high


def estimate(values: ArrayLike, weights: ArrayLike | None = None) -> Estimate:
    """The mean of per-file values. The same values always give the same interval."""
    return _estimate(values, weights)[0]


def paired_difference(first: ArrayLike, second: ArrayLike, weights: ArrayLike | None = None) -> Difference:
    """First minus second, given the values of the same files in the same order."""
    found, means = _estimate(np.subtract(first, second, dtype=np.float64), weights)
    rarer_side = min(np.count_nonzero(means <= 0), np.count_nonzero(means >= 0))
    return Difference(
        found.mean, found.low, found.high, min(1.0, 2 * (int(rarer_side) + 1) / (RESAMPLES + 1))
    )


def frechet_distance(first: ArrayLike, second: ArrayLike) -> float:
    """Between the Gaussians fitted to two (clips, dimensions) sets, also with fewer clips than dimensions."""
    sets = [np.asarray(embeddings, np.float64) for embeddings in (first, second)]
    # With covariances AᵀA and BᵀB, the trace of the root of their product is the nuclear norm of ABᵀ.
    a, b = (np.linalg.qr((x - x.mean(axis=0)) / np.sqrt(len(x) - 1)).R for x in sets)
    shift = sets[0].mean(axis=0) - sets[1].mean(axis=0)
    return max(0.0, float(shift @ shift + np.sum(a**2) + np.sum(b**2) - 2 * np.linalg.norm(a @ b.T, "nuc")))


def _estimate(values: ArrayLike, weights: ArrayLike | None) -> tuple[Estimate, NDArray[np.float64]]:
    scores = np.asarray(values, np.float64)
    shares = np.ones_like(scores) if weights is None else np.asarray(weights, np.float64)
    terms = np.stack([scores * shares, shares], axis=1)
    sums = np.concatenate([draws @ terms for draws in np.array_split(draw_counts(len(scores)), 20)])
    means = sums[:, 0] / sums[:, 1]
    low, high = np.percentile(means, [2.5, 97.5])
    return Estimate(float(np.average(scores, weights=shares)), float(low), float(high)), means


@lru_cache(maxsize=8)
def draw_counts(files: int) -> NDArray[np.uint8]:
    """How often each resample draws each file."""
    rng = np.random.default_rng(0)
    draws = (np.bincount(rng.integers(files, size=files), minlength=files) for _ in range(RESAMPLES))
    return np.stack([counts.astype(np.uint8) for counts in draws])
