"""One entry by condition, and two entries against each other."""

import numpy as np

from unhiss.board.records import Ranking
from unhiss.scoring.report import label_order
from unhiss.scoring.statistics import Difference, Estimate, estimate, paired_difference


def by_group(ranking: Ranking, scores: bytes, grouping: str, metric: str) -> dict[str, Estimate]:
    """The metric's mean for each SNR or each kind of noise."""
    values = ranking.unpack(scores)[ranking.metrics.index(metric)]
    labels = np.array(ranking.groups[grouping])
    scorable = ~np.isnan(values)
    ordered = sorted(set(labels[scorable].tolist()), key=label_order)
    return {label: estimate(values[scorable & (labels == label)]) for label in ordered}


def compare(ranking: Ranking, first: bytes, second: bytes) -> dict[str, Difference]:
    """First minus second, file by file."""
    ours, theirs = ranking.unpack(first), ranking.unpack(second)
    scorable = ~np.isnan(ours[0])
    return {
        name: paired_difference(ours[index, scorable], theirs[index, scorable])
        for index, name in enumerate(ranking.metrics)
    }
