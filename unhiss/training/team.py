"""Gives each of a CPU's cores its own rows of every batch, in a process of its own.

Threads would leave all cores but one idle during mixing, the losses and Python's own work.
"""

import math
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import torch
import torch.distributed as dist

from unhiss.errors import UnhissError
from unhiss.mamba.backend import default_device, limit_threads
from unhiss.processes import start_workers
from unhiss.training import distributed
from unhiss.training.plan import Plan


def in_team[T](work: Callable[[Plan], T], plan: Plan) -> T:
    """Calls `work` in every process with its share of the plan, and returns this one's result."""
    limit_threads()
    recipe, cores = plan.recipe, torch.get_num_threads()
    size = math.gcd(cores, recipe.batch, recipe.carried_rows)
    if size == 1 or default_device().type != "cpu" or dist.is_torchelastic_launched():
        with distributed.joined():
            return work(plan)
    rows = {"batch": recipe.batch // size, "carried_rows": recipe.carried_rows // size}
    share = replace(plan, recipe=recipe.model_copy(update=rows))
    with ExitStack() as stack:
        meeting = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        workers = start_workers(size - 1, cores // size)
        stack.callback(workers.shutdown, kill_workers=True)
        helpers = [workers.submit(_help, work, share, meeting, rank, size) for rank in range(1, size)]
        while len(list(meeting.glob("arrived-*"))) < len(helpers):
            _raise_if_ended(helpers, patience=0.02)
        stack.callback(limit_threads, cores)
        limit_threads(cores // size)
        stack.enter_context(distributed.joined_locally(meeting / "store", 0, size))
        try:
            return work(share)
        except RuntimeError:
            # A helper's failure shows here only as a lost connection.
            _raise_if_ended(helpers, patience=2)
            raise


def _help(work: Callable[[Plan], object], share: Plan, meeting: Path, rank: int, size: int) -> None:
    (meeting / f"arrived-{rank}").touch()
    with distributed.joined_locally(meeting / "store", rank, size):
        work(share)


def _raise_if_ended(helpers: list[Future[None]], patience: float) -> None:
    for helper in wait(helpers, patience).done:
        if error := helper.exception():
            cause = str(error).splitlines()[0] if str(error) else type(error).__name__
            raise UnhissError(f"one of the training processes failed: {cause}") from error
