"""Scores a model on held-out audio as a listener would, beside the unprocessed audio."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

import numpy as np

from unhiss.audio.degrade import Samples
from unhiss.enhancers.base import Enhancer
from unhiss.enhancers.pipeline import enhance_array
from unhiss.errors import UnhissError
from unhiss.networks.base import SAMPLE_RATE
from unhiss.scoring.metrics import score_pair
from unhiss.scoring.metrics.signals import Unscorable
from unhiss.training.mixer import Mixer, NoiseMaker, crop
from unhiss.training.pools import Pool
from unhiss.training.recipe import Mixing

_METRICS = ("pesq", "stoi", "si_sdr")
_LONGEST = 4 * SAMPLE_RATE

Conditions = Mapping[str, Iterable[Samples]]
"""(clean, noisy) pairs, by what was done to them."""
Scores = dict[str, dict[str, float]]


def mixed_conditions(speech: Pool, noise: NoiseMaker, rooms: Pool | None, dereverberate: bool) -> Conditions:
    """The same mixtures in every run. The last three conditions catch a model that erases unusual speech."""
    plain = Mixing(snr_db=(2.5, 17.5), dereverberate=dereverberate, wet=(0.3, 0.6))
    plans: dict[str, tuple[int, dict[str, object]]] = {
        "noisy": (64, {}),
        "band-limited": (8, {"band_limited": 1}),
        "reverberant": (8, {"reverberant": 1, "snr_db": (15, 40)}),
        "clean": (4, {"noiseless": 1}),
    }
    rng = np.random.default_rng(0)
    conditions: dict[str, list[Samples]] = {name: [] for name in plans}
    for name, (count, changes) in plans.items():
        mixer = Mixer(speech, noise, rooms, plain.model_copy(update=changes))
        for index in rng.permutation(np.tile(speech.usable, 2))[:count]:
            clip = crop(speech[index], min(_LONGEST, speech.lengths[index]), rng)
            conditions[name].append(mixer.degrade(clip, speech.powers[index], rng))
    return conditions


class Validation:
    def __init__(self, conditions: Conditions) -> None:
        self.pairs: dict[str, list[Samples]] = {}
        unprocessed: dict[str, list[dict[str, float]]] = {}
        for name, pairs in conditions.items():
            for pair in pairs:
                pair = pair * np.float32(0.5 / max(np.abs(pair).max(), 1e-8))
                with suppress(Unscorable):
                    scores = score_pair(pair[0], pair[1], _METRICS)
                    unprocessed.setdefault(name, []).append(scores)
                    self.pairs.setdefault(name, []).append(pair)
        if not self.pairs:
            raise UnhissError("none of the validation audio holds enough speech to be scored")
        self.unprocessed = {name: _means(rows) for name, rows in unprocessed.items()}

    def score(self, enhancer: Enhancer, steps: int | None = None) -> Scores:
        return {
            name: _means(
                [
                    score_pair(clean, enhance_array(enhancer, noisy, SAMPLE_RATE, steps=steps), _METRICS)
                    for clean, noisy in pairs
                ]
            )
            for name, pairs in self.pairs.items()
        }

    def merit(self, scores: Scores) -> float:
        """One number to choose by. PESQ alone can be bought with the other two, so they count as well."""
        merits = [row["pesq"] + 5 * row["stoi"] + 0.05 * min(row["si_sdr"], 30) for row in scores.values()]
        return float(np.average(merits, weights=[len(self.pairs[name]) for name in scores]))

    def table(self, scores: Scores) -> str:
        def cells(row: dict[str, float]) -> str:
            return f"{row['pesq']:6.3f} {row['stoi']:6.3f} {row['si_sdr']:6.2f}"

        heading = f"  {'':14} {'model':^20}   {'unprocessed':^20}\n  {'':14}" + "   PESQ   STOI SI-SDR  " * 2
        rows = [f"  {name:14} {cells(row)}   {cells(self.unprocessed[name])}" for name, row in scores.items()]
        return "\n".join([heading, *rows])


def _means(rows: list[dict[str, float]]) -> dict[str, float]:
    return {name: float(np.mean([row[name] for row in rows])) for name in _METRICS}
