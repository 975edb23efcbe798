"""Harder suites made from another's clean speech, the same on every machine."""

import hashlib

import numpy as np
from pydantic import BaseModel, ConfigDict

from unhiss.scoring.metadata import SNR_COLUMN
from unhiss.scoring.metrics.signals import SAMPLE_RATE, Samples, Unscorable, as_heard, is_silent


class Degradation(BaseModel):
    """Noise, then a room, then clipping, as in the SE-MSB paper. Ranges are drawn from uniformly."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    seed: int
    snr_db: float | None = None
    rt60: tuple[float, float] | None = None
    clipping_db: tuple[float, float] | None = None

    def apply(self, name: str, clean: Samples, noisy: Samples | None) -> tuple[Samples, Samples]:
        """The pair for one file. It depends on no other file, so a limit changes nothing."""
        from unhiss.audio import degrade

        rt60, clipping_db, rng = self._draw(name)
        mixture = clean
        if self.snr_db is not None:
            if noisy is None or is_silent(noisy - clean):
                raise Unscorable("the pair holds no noise to remix")
            mixture = clean + degrade.noise_at_snr(noisy - clean, degrade.power(clean), self.snr_db)
        if self.rt60:
            mixture = degrade.reverberate(mixture, degrade.synthetic_room(rt60, SAMPLE_RATE, rng))
        if self.clipping_db:
            mixture = degrade.clip_power(mixture, clipping_db)
        headroom = np.float32(min(1.0, 0.99 / max(float(np.abs(mixture).max()), 1e-9)))
        return as_heard(clean * headroom), as_heard(mixture * headroom)

    def describe(self, name: str, metadata: dict[str, str]) -> dict[str, str]:
        """The file's metadata, less what no longer holds and with what was drawn."""
        described = {key: value for key, value in metadata.items() if key != SNR_COLUMN}
        if self.snr_db is None:
            described.pop("noise", None)
        else:
            described[SNR_COLUMN] = f"{self.snr_db:g}"
        if self.rt60:
            described["rt60"] = f"{self._draw(name)[0]:.1f}"
        return described

    def _draw(self, name: str) -> tuple[float, float, np.random.Generator]:
        """Suites with one seed give a file the same room, so that they differ only in what they add."""
        rng = np.random.default_rng([self.seed, *hashlib.sha256(name.encode()).digest()[:8]])
        return rng.uniform(*self.rt60 or (0, 0)), rng.uniform(*self.clipping_db or (0, 0)), rng
