"""The metrics by name, and the scores of one file. All audio here is mono at 16 kHz."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from unhiss.errors import UnhissError
from unhiss.scoring.metrics.comparison import Comparison
from unhiss.scoring.metrics.distortion import SI_SDR_RANGE, SSNR_RANGE
from unhiss.scoring.metrics.perceptual import PESQ_FLOOR
from unhiss.scoring.metrics.signals import (
    SAMPLE_RATE,
    Samples,
    Unscorable,
    as_heard,
    fit_length,
    is_silent,
    length_fault,
)

# Raise this with any change that can move a score. Scores of different versions are never ranked together.
SCORER_VERSION = 1


@dataclass(frozen=True)
class Metric:
    title: str
    family: str
    """Metrics of one family measure much the same thing."""
    floor: float
    """What a silent or broken output scores."""
    measure: Callable[[Comparison], float]
    decimals: int = 2
    needs_reference: bool = True
    higher_is_better: bool = True


METRICS = {
    "pesq": Metric("PESQ", "quality", PESQ_FLOOR, lambda pair: pair.pesq, 3),
    "stoi": Metric("STOI", "intelligibility", 0, lambda pair: pair.intelligibility.score(False), 3),
    "estoi": Metric("ESTOI", "intelligibility", 0, lambda pair: pair.intelligibility.score(True), 3),
    "si_sdr": Metric("SI-SDR", "fidelity", SI_SDR_RANGE[0], lambda pair: pair.si_sdr),
    "ssnr": Metric("SSNR", "fidelity", SSNR_RANGE[0], lambda pair: pair.ssnr),
    "csig": Metric("CSIG", "quality", 1, lambda pair: pair.composites[0]),
    "cbak": Metric("CBAK", "quality", 1, lambda pair: pair.composites[1]),
    "covl": Metric("COVL", "quality", 1, lambda pair: pair.composites[2]),
    "csig_muse": Metric("CSIG (MUSE)", "quality", 1, lambda pair: pair.muse_composites[0]),
    "cbak_muse": Metric("CBAK (MUSE)", "quality", 1, lambda pair: pair.muse_composites[1]),
    "covl_muse": Metric("COVL (MUSE)", "quality", 1, lambda pair: pair.muse_composites[2]),
    "dnsmos_sig": Metric("DNSMOS SIG", "opinion", 1, lambda pair: pair.dnsmos[0], needs_reference=False),
    "dnsmos_bak": Metric("DNSMOS BAK", "opinion", 1, lambda pair: pair.dnsmos[1], needs_reference=False),
    "dnsmos_ovrl": Metric("DNSMOS OVRL", "opinion", 1, lambda pair: pair.dnsmos[2], needs_reference=False),
}
DEFAULT_METRICS = ("pesq", "stoi", "estoi", "si_sdr", "ssnr", "csig", "cbak", "covl")
DNSMOS_METRICS = ("dnsmos_sig", "dnsmos_bak", "dnsmos_ovrl")


def score_pair(
    clean: Samples | None, processed: Samples, names: Sequence[str] = DEFAULT_METRICS
) -> dict[str, float]:
    """Scores one output in this process. A silent or broken one takes each metric's floor.

    Raises `Unscorable` where the fault lies with the reference. DNSMOS alone needs none.
    """
    if clean is not None and (not np.isfinite(clean).all() or is_silent(clean)):
        raise Unscorable("the reference is silent or not finite")
    length = len(processed if clean is None else clean)
    if not np.isfinite(processed).all() or length_fault(len(processed), length):
        return {name: METRICS[name].floor for name in names}
    heard = fit_length(as_heard(processed), length)
    if is_silent(heard):
        return {name: METRICS[name].floor for name in names}
    pair = Comparison(heard if clean is None else clean.astype(np.float32), heard)
    return {name: METRICS[name].measure(pair) for name in names}
