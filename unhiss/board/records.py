"""What the board knows about rankings and entries."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Status = Literal["queued", "running", "done", "failed", "withdrawn"]
Kind = Literal["checkpoint", "baseline", "audio"]
Scores = NDArray[np.float32]
"""Shaped (metrics, files), in a ranking's order. NaN marks a file that no system can be scored on."""

OPERATOR = "operator"
SHIPPED = "shipped"


@dataclass(frozen=True)
class Ranking:
    """One suite under one version of the scorer. It holds no audio, transcript or path."""

    id: str
    suite: str
    suite_version: str
    scorer_version: int
    title: str
    private: bool
    """Only a worker that has its own copy of the suite can score it."""
    metrics: list[str]
    file_ids: list[str]
    seconds: list[float]
    groups: dict[str, list[str]] = field(default_factory=dict)
    """Each file's label under "SNR" and "Noise". Like `unprocessed`, it comes with the first result."""
    unprocessed: bytes | None = None
    notice: str | None = None
    """Why workers cannot score this suite just now."""

    @property
    def label(self) -> str:
        versions = f"version {self.suite_version}, scorer {self.scorer_version}"
        return f"{self.title} ({len(self.file_ids)} files, {versions})"

    def unpack(self, scores: bytes) -> Scores:
        return np.frombuffer(scores, "<f4").reshape(len(self.metrics), len(self.file_ids))


@dataclass(frozen=True)
class Submission:
    id: str
    name: str
    kind: Kind
    source: str
    """A baseline's name, or the Hub commit that the weights came from."""
    trained_on: str
    fingerprint: str
    """Equal for equal weights or audio, however they were packed."""
    account: str
    """Whose rate limit it counts against: OPERATOR, SHIPPED, "hub:<user>" or "address:<hash>"."""


@dataclass(frozen=True)
class Entry(Submission):
    """A submission in one ranking: first a job, then a row."""

    ranking: str
    status: Status
    submitted_at: float
    attempts: int
    progress: float
    reason: str | None
    summary: dict[str, Any] | None

    @property
    def waiting(self) -> bool:
        return self.status in ("queued", "running")

    @property
    def flag(self) -> str | None:
        """Why a scored entry is not ranked."""
        return self.summary["flag"] if self.summary else None


@dataclass(frozen=True)
class Result:
    summary: dict[str, Any]
    """Means, intervals, hashes, settings and cost."""
    scores: bytes
    unprocessed: bytes
    groups: dict[str, list[str]]


def pack(scores: NDArray[np.floating]) -> bytes:
    return scores.astype("<f4").tobytes()
