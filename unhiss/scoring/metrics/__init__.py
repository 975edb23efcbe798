"""The metrics by name, and the scores of one file. All audio here is mono at 16 kHz."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from unhiss.errors import UnhissError
from unhiss.scoring.metrics.comparison import Comparison
from unhiss.scoring.metrics.distortion import SI_SDR_RANGE, SSNR_RANGE
from unhiss.scoring.metrics.perceptual import PESQ_FLOOR
from unhiss.scoring.metrics.pretrained import DEFAULT_MODELS, embed
from unhiss.scoring.metrics.signals import (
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
    measure: Callable[[Comparison], float] | None
    """None for a metric that a report works out, since one pair does not define it."""
    decimals: int = 2
    needs_reference: bool = True
    higher_is_better: bool = True


METRICS = {
    "pesq": Metric("PESQ", "quality", PESQ_FLOOR, lambda pair: pair.pesq, 3),
    "stoi": Metric("STOI", "intelligibility", 0, lambda pair: pair.intelligibility.score(False), 3),
    "estoi": Metric("ESTOI", "intelligibility", 0, lambda pair: pair.intelligibility.score(True), 3),
    "si_sdr": Metric("SI-SDR", "fidelity", SI_SDR_RANGE[0], lambda pair: pair.si_sdr),
    "si_sdri": Metric("SI-SDRi", "fidelity", SI_SDR_RANGE[0], None),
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
    "wer": Metric("WER", "intelligibility", 1, lambda pair: pair.wer, 3, higher_is_better=False),
    "speaker_sim": Metric("Speaker sim.", "speaker", -1, lambda pair: pair.speaker_similarity, 3),
    "fad": Metric("FAD", "distribution", math.inf, None, 3, higher_is_better=False),
}
DEFAULT_METRICS = ("pesq", "stoi", "estoi", "si_sdr", "ssnr", "csig", "cbak", "covl")
DNSMOS_METRICS = ("dnsmos_sig", "dnsmos_bak", "dnsmos_ovrl")
METRIC_GROUPS = {
    "default": DEFAULT_METRICS,
    "dnsmos": DNSMOS_METRICS,
    "muse": ("csig_muse", "cbak_muse", "covl_muse"),
    "all": tuple(METRICS),
}


@dataclass(frozen=True)
class Measurement:
    """All that a report needs to know of one output."""

    scores: dict[str, float] = field(default_factory=dict)
    fault: str | None = None
    """Why the output took the floors, or why the pair is not usable."""
    usable: bool = True
    text: str | None = None
    words: int = 0
    clean_embedding: list[float] | None = None
    embedding: list[float] | None = None


def resolve_metrics(names: Iterable[str]) -> tuple[str, ...]:
    """Metric keys from names as people type them, groups included, in order and without repeats."""
    keys: list[str] = []
    for name in filter(None, (name.strip().lower().replace("-", "_") for name in names)):
        if name not in METRICS and name not in METRIC_GROUPS:
            raise UnhissError(
                f"there is no metric {name!r}: choose from {', '.join([*METRICS, *METRIC_GROUPS])}"
            )
        keys += METRIC_GROUPS.get(name, [name])
    if not keys:
        raise UnhissError("name at least one metric")
    return tuple(dict.fromkeys(keys))


def score_pair(
    clean: Samples | None, processed: Samples, names: Sequence[str] = DEFAULT_METRICS
) -> dict[str, float]:
    """Scores one output in this process. A silent or broken one takes each metric's floor.

    Raises `Unscorable` where the fault lies with the reference. DNSMOS alone needs none.
    """
    if whole_suite := [name for name in names if METRICS[name].measure is None]:
        raise UnhissError(f"one pair does not define {' or '.join(whole_suite)}")
    return measure(clean, processed, names).scores


def measure(
    clean: Samples | None,
    processed: Samples,
    names: Sequence[str],
    text: str | None = None,
    models: Mapping[str, str] = DEFAULT_MODELS,
) -> Measurement:
    if clean is None:
        require_no_reference(names)
    elif not np.isfinite(clean).all() or is_silent(as_heard(clean)):
        raise Unscorable("the reference is silent or not finite")
    heard, fault = _as_scored(processed, len(processed if clean is None else clean))
    pair = Comparison(heard if clean is None else clean.astype(np.float32, copy=False), heard, text, models)
    measures = {name: measure for name in names if (measure := METRICS[name].measure)}
    return Measurement(
        scores={name: float(METRICS[name].floor if fault else measures[name](pair)) for name in measures},
        fault=fault,
        text=pair.text if "wer" in names else None,
        words=len(pair.words) if "wer" in names else 0,
        clean_embedding=embed(pair.clean, models["fad"]).tolist() if "fad" in names else None,
        embedding=embed(heard, models["fad"]).tolist() if "fad" in names else None,
    )


def require_no_reference(names: Iterable[str]) -> None:
    if needy := [name for name in names if METRICS[name].needs_reference]:
        raise UnhissError(f"{', '.join(needy)} cannot be measured without clean references; dnsmos can")


def _as_scored(processed: Samples, length: int) -> tuple[Samples, str | None]:
    """The output as a listener gets it, or silence and what is wrong with it."""
    if not np.isfinite(processed).all():
        return np.zeros(length, np.float32), "the output holds NaN or infinity"
    if fault := length_fault(len(processed), length):
        return np.zeros(length, np.float32), f"the output {fault}"
    heard = fit_length(as_heard(processed), length)
    return heard, "the output is silent" if is_silent(heard) else None
