"""Timings that are taken within a Python process. Nothing heavy is imported before the clock starts."""

import functools
import math
from collections.abc import Callable

import unhiss
from unhiss.bench.clock import elapsed
from unhiss.bench.recordings import Case, Recordings


def enhancing(model: str, recordings: Recordings, case: Case, steps: int | None = None) -> float:
    audio = recordings.audio(case)
    return elapsed(lambda: unhiss.enhance(audio, case.sample_rate, model, steps=steps))


def training(model: str, recordings: Recordings, case: Case) -> float:
    """Whole steps, with mixing, losses and the update, until they have covered the case's length."""

    def train() -> None:
        step, rows, row_seconds = training_step(model, recordings)
        for _ in range(math.ceil(case.seconds / (rows * row_seconds))):
            step()

    return elapsed(train)


@functools.cache
def training_step(model: str, recordings: Recordings) -> tuple[Callable[[], object], int, float]:
    """A step of the shipped recipe, with the number and the length of the rows that it learns from."""
    from unhiss.mamba.backend import default_device, limit_threads
    from unhiss.networks.base import SAMPLE_RATE
    from unhiss.training.corpus import Corpus, open_corpus
    from unhiss.training.data import Batches
    from unhiss.training.objectives import OBJECTIVES
    from unhiss.training.plan import make_plan

    limit_threads()
    plan, corpus, device = make_plan(model, init=model), open_corpus(str(recordings.source)), default_device()
    recipe = plan.recipe
    # The noisy files stand in for noise recordings, so that the mixer does all of its usual work.
    noise, degraded = (corpus.noisy, None) if recipe.pairs == "true" else (None, corpus.noisy)
    batches = Batches(Corpus(corpus.speech, noise, degraded=degraded), recipe)
    objective = OBJECTIVES[recipe.objective](plan.network.to(device), recipe).to(device)
    objective.rate /= 100
    stream = batches.for_round(range(10**9), None, device)
    return (
        lambda: objective.learn(*next(stream)),
        recipe.batch + recipe.carried_rows,
        recipe.crop / SAMPLE_RATE,
    )
