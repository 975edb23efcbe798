"""Sets a training run up, new or resumed, and runs it."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from unhiss.enhancers.checkpoint_header import WEIGHTS_FILE, read_header
from unhiss.errors import UnhissError
from unhiss.mamba.backend import default_device
from unhiss.training import distributed
from unhiss.training.corpus import Corpus
from unhiss.training.data import Batches, validation_conditions
from unhiss.training.loop import Budget, Trainer
from unhiss.training.objectives import OBJECTIVES
from unhiss.training.plan import Plan
from unhiss.training.state import Progress, load_state, save_state
from unhiss.training.team import in_team
from unhiss.training.validation import Validation

log = logging.getLogger(__name__)

OpenData = Callable[[], tuple[Corpus, Corpus]]
"""Gives the training corpus and the validation corpus."""


def train(plan: Plan, open_data: OpenData, out: Path, budget: Budget) -> None:
    """Leaves the best weights in `out`. With a run already there, carries it on."""
    if budget == Budget():
        budget = Budget(steps=plan.recipe.steps)
    in_team(partial(_take_part, open_data, out, budget), plan)


def _take_part(open_data: OpenData, out: Path, budget: Budget, plan: Plan) -> None:
    device = default_device()
    objective = OBJECTIVES[plan.recipe.objective](plan.network.to(device), plan.recipe).to(device)
    progress = load_state(out, objective)
    if progress is None and (out / WEIGHTS_FILE).exists():
        raise UnhissError(f"{out} already holds weights that a new run would replace; choose another --out")
    is_first = distributed.rank() == 0
    # The first process fills the cache of decoded audio, and the others then read it.
    corpora = open_data() if is_first else None
    distributed.from_first(None)
    training, held_out = corpora or open_data()
    batches = Batches(training, plan.recipe)
    validation = Validation(validation_conditions(held_out, plan.recipe)) if is_first else None
    if progress is None:
        progress = Progress(earlier=plan.earlier)
        if is_first:
            out.mkdir(parents=True, exist_ok=True)
            save_state(out, objective, progress)
    elif is_first:
        log.info(
            "Resuming at step %d, with %.0f%% of the budget used",
            progress.steps,
            100 * budget.used(progress),
        )
    Trainer(objective, batches, validation, progress, budget, out).run()
    if is_first:
        if progress.best_merit is None:
            raise UnhissError("no step had a finite loss and gradient, so there are no weights to save")
        weights = out / WEIGHTS_FILE
        if read_header(weights).description.training.steps > progress.earlier.steps:
            log.info("The best weights are in %s", weights)
        else:
            log.warning("No round beat the starting weights, so %s holds those; try a longer run", weights)
