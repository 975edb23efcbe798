"""The order of a ranking's entries, and which of them the data cannot tell apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unhiss.board.records import Entry, Ranking, Scores
from unhiss.scoring.metrics import METRICS
from unhiss.scoring.statistics import RESAMPLES, draw_counts

# What the clean audio itself scores. More earns nothing.
CEILINGS = {"pesq": 4.644, "stoi": 1, "estoi": 1, "si_sdr": 35, "ssnr": 35, "csig": 5, "cbak": 5, "covl": 5}
COPIED_SHARE = 0.1


@dataclass(frozen=True)
class Standing:
    entry: Entry
    rank: int | None
    """Shared by tied entries. A flagged entry has none."""
    tied: bool
    mean_rank: float | None
    families: dict[str, float]
    """How much of the way from the unprocessed to the clean audio each family of metrics has come, in %."""


def families_of(ranking: Ranking) -> list[str]:
    return list(dict.fromkeys(METRICS[name].family for name in ranking.metrics))


def rank(ranking: Ranking, results: Sequence[tuple[Entry, bytes]]) -> list[Standing]:
    """Orders by the mean of an entry's ranks in the families, so that one metric decides a third at most."""
    if not results:
        return []
    per_file = _family_scores(ranking, np.stack([ranking.unpack(scores) for _, scores in results]))
    means = per_file.mean(axis=2, dtype=np.float64)
    names = families_of(ranking)
    families = [dict(zip(names, row, strict=True)) for row in means.tolist()]
    flagged = np.array([bool(entry.flag) for entry, _ in results])
    eligible = np.flatnonzero(~flagged)
    mean_ranks = np.mean([_ranks(family) for family in means[eligible].T], axis=0)
    order = np.lexsort((-means[eligible].mean(axis=1), mean_ranks))
    places = _shared_places(per_file[eligible[order]])
    shared = np.bincount(places) > 1
    standings = [
        Standing(results[index][0], place, bool(shared[place]), float(mean_rank), families[index])
        for index, place, mean_rank in zip(eligible[order], places.tolist(), mean_ranks[order], strict=True)
    ]
    return standings + [
        Standing(results[i][0], None, False, None, families[i]) for i in np.flatnonzero(flagged).tolist()
    ]


def copy_flag(metrics: Sequence[str], scores: Scores, unprocessed: Scores) -> str | None:
    """Says so if outputs are the references, exactly or after a codec, more often than any model manages."""

    def like_reference(table: Scores) -> NDArray[np.bool_]:
        si_sdr, pesq, estoi = (table[metrics.index(name)] for name in ("si_sdr", "pesq", "estoi"))
        return (si_sdr >= 45) | ((pesq >= 4.5) & (estoi >= 0.998))

    copied = np.count_nonzero(like_reference(scores) & ~like_reference(unprocessed))
    files = scores.shape[1]
    return f"{copied} of {files} files match the clean audio" if copied >= COPIED_SHARE * files else None


def _family_scores(ranking: Ranking, scores: Scores) -> Scores:
    """From (entries, metrics, files) to (entries, families, scorable files)."""
    assert ranking.unprocessed is not None
    unprocessed = ranking.unpack(ranking.unprocessed)
    scorable = ~np.isnan(unprocessed[0])
    ceilings = np.array([[CEILINGS[name]] for name in ranking.metrics], np.float32)
    start = np.minimum(unprocessed[:, scorable], ceilings).mean(axis=1, keepdims=True)
    members = np.array(
        [[METRICS[name].family == family for name in ranking.metrics] for family in families_of(ranking)]
    )
    gaps = np.maximum(ceilings - start, 0.001 * ceilings)
    weights = (100 * members / members.sum(axis=1, keepdims=True) / gaps.T).astype(np.float32)
    return weights @ (np.minimum(scores.compress(scorable, axis=2), ceilings) - start)


def _ranks(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """1 for the highest. Equal values share the mean of their ranks."""
    descending = np.sort(-values)
    return (descending.searchsorted(-values, "left") + descending.searchsorted(-values, "right") + 1) / 2


def _shared_places(ordered: Scores) -> NDArray[np.int64]:
    """An entry shares the place above it unless that place's first entry wins more families than it loses.

    A family is won when the 95% paired bootstrap interval of the difference lies above zero.
    """
    count, families, files = ordered.shape
    resampled = (ordered.reshape(-1, files) @ draw_counts(files).T.astype(np.float32)).reshape(
        count, families, RESAMPLES
    )
    places = np.ones(count, np.int64)
    leader = 0
    for index in range(1, count):
        difference = resampled[leader] - resampled[index]
        # Above the rounding of float32 sums, so that equal entries always tie.
        wins, losses = (
            ((side > 1e-4 * files).sum(axis=1) > 0.975 * RESAMPLES).sum()
            for side in (difference, -difference)
        )
        leader = index if wins > losses else leader
        places[index] = leader + 1
    return places
