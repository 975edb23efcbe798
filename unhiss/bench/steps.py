"""Times whole training steps of a model's shipped recipe, with mixing, losses and the update."""

from functools import partial
from pathlib import Path

from unhiss.bench.clock import elapsed
from unhiss.mamba.backend import default_device
from unhiss.networks.base import SAMPLE_RATE
from unhiss.training import distributed
from unhiss.training.corpus import Corpus, open_corpus
from unhiss.training.data import Batches
from unhiss.training.objectives import OBJECTIVES
from unhiss.training.plan import Plan, make_plan
from unhiss.training.team import in_team


def seconds_per_step(model: str) -> float:
    """The length of all the audio that one step learns from."""
    recipe = make_plan(model).recipe
    return (recipe.batch + recipe.carried_rows) * recipe.crop / SAMPLE_RATE


def step_times(model: str, pairs: Path, steps: int) -> list[float]:
    open_corpus(str(pairs))  # Fills the cache of decoded audio, for all the processes to read.
    return in_team(partial(_time_steps, pairs, steps), make_plan(model, init=model))


def _time_steps(pairs: Path, steps: int, plan: Plan) -> list[float]:
    recipe, corpus, device = plan.recipe, open_corpus(str(pairs)), default_device()
    # The noisy files stand in for noise recordings, so that the mixer does all of its usual work.
    noise, degraded = (corpus.noisy, None) if recipe.pairs == "true" else (None, corpus.noisy)
    batches = Batches(Corpus(corpus.speech, noise, degraded=degraded), recipe)
    objective = OBJECTIVES[recipe.objective](plan.network.to(device), recipe).to(device)
    objective.rate /= 100
    stream = batches.for_round(range(steps), None, device)

    def step() -> None:
        clean, noisy = next(stream)
        distributed.from_first(None)  # As the trainer does, to agree on the budget.
        objective.learn(clean, noisy)

    return [elapsed(step) for _ in range(steps)]
