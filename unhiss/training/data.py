"""Turns corpora into the batches and the validation audio that a recipe asks for."""

import sys
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from unhiss.audio.degrade import Samples
from unhiss.cores import available_cores
from unhiss.enhancers.base import Enhancer
from unhiss.enhancers.catalogue import load_enhancer
from unhiss.errors import UnhissError
from unhiss.training import distributed
from unhiss.training.corpus import Corpus
from unhiss.training.harvest import HarvestedNoise
from unhiss.training.mixer import Mixer, PairedSet, Soundscape, crop
from unhiss.training.pools import Pool
from unhiss.training.recipe import Recipe
from unhiss.training.validation import Conditions, mixed_conditions


class ArbitraryPairs:
    """A clean and a degraded crop that have nothing to do with each other, each at its own unit level."""

    def __init__(self, clean: Pool, degraded: Pool) -> None:
        self.pools = clean, degraded

    def example(self, index: int, length: int, rng: np.random.Generator) -> Samples:
        drawn = [(pool, pool.draw(rng)) for pool in self.pools]
        return np.stack(
            [crop(pool[i], length, rng) / np.float32(np.sqrt(pool.powers[i])) for pool, i in drawn]
        )


class Batches(Dataset[Tensor]):
    """(2, batch, samples), clean then noisy. A batch depends only on its step, so a run can resume."""

    def __init__(self, corpus: Corpus, recipe: Recipe) -> None:
        if recipe.pairs != "true" and corpus.noisy:
            corpus = corpus.unpaired()
        if (recipe.pairs == "true") == bool(corpus.degraded):
            needs = "speech and noise, or clean and noisy" if recipe.pairs == "true" else "clean and degraded"
            raise UnhissError(f"this model trains on folders named {needs}")
        self.recipe, self.rank, self.processes = recipe, distributed.rank(), distributed.size()
        self.harvested: HarvestedNoise | None = None
        self.example: Callable[[int, int, np.random.Generator], Samples]
        if corpus.noisy:
            self.example = PairedSet(corpus.speech, corpus.noisy, recipe.mixing, recipe.seed).example
        elif corpus.noise:
            noise = Soundscape(corpus.noise, corpus.speech, corpus.rooms, recipe.mixing.augment)
            self.example = Mixer(corpus.speech, noise, corpus.rooms, recipe.mixing).example
        elif corpus.degraded and recipe.pairs == "self-made":
            self.harvested = HarvestedNoise(corpus.degraded)
            self.example = Mixer(corpus.speech, self.harvested, None, recipe.mixing).example
        elif corpus.degraded:
            self.example = ArbitraryPairs(corpus.speech, corpus.degraded).example

    def __getitem__(self, step: int) -> Tensor:
        recipe = self.recipe
        first = (step * self.processes + self.rank) * recipe.batch
        # Seeded row by row, so that the examples are the same however many processes share them.
        examples = [
            self.example(row, recipe.crop, np.random.default_rng([recipe.seed, row]))
            for row in range(first, first + recipe.batch)
        ]
        return torch.from_numpy(np.stack(examples, 1, dtype=np.float32))

    def for_round(self, steps: range, model: Enhancer | None, device: torch.device) -> Iterator[Tensor]:
        """`model` is the one in training, once it has had a round on this data."""
        if self.harvested:
            rng = np.random.default_rng([self.recipe.seed, steps.start, self.rank])
            self.harvested.harvest(model or load_enhancer("logmmse"), rng)
        # A GPU needs other processes to keep it fed. On a CPU they would only take cores from training.
        workers = (
            min(max(available_cores() // torch.cuda.device_count() - 1, 0), 12)
            if device.type == "cuda"
            else 0
        )
        # Any other way to start them gives each its own copy of the corpus.
        start = "fork" if workers and sys.platform == "linux" else None
        for batch in DataLoader(
            self,
            None,
            sampler=steps,
            num_workers=workers,
            pin_memory=workers > 0,
            multiprocessing_context=start,
        ):
            yield batch.to(device, non_blocking=True)


def validation_conditions(corpus: Corpus, recipe: Recipe) -> Conditions:
    if corpus.noisy:
        pairs = PairedSet(corpus.speech, corpus.noisy, recipe.mixing, recipe.seed)
        return {"noisy": map(pairs.pair, pairs.usable.tolist())}
    dereverberate = recipe.mixing.dereverberate
    if corpus.noise:
        return mixed_conditions(
            corpus.speech,
            Soundscape(corpus.noise, corpus.speech, corpus.rooms, True),
            corpus.rooms,
            dereverberate,
        )
    assert corpus.degraded
    noise = HarvestedNoise(corpus.degraded)
    noise.harvest(load_enhancer("logmmse"), np.random.default_rng(0))
    return mixed_conditions(corpus.speech, noise, None, dereverberate)
