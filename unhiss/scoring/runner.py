"""Scores a system on a suite. The command, the board's worker and library users all start here."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import psutil

from unhiss.cores import available_cores
from unhiss.enhancers.base import Enhancer
from unhiss.errors import UnhissError
from unhiss.scoring import metrics as scorer
from unhiss.scoring.assemble import assemble_report
from unhiss.scoring.metrics import pretrained
from unhiss.scoring.pool import ScoringPool
from unhiss.scoring.report import Report
from unhiss.scoring.run import Run
from unhiss.scoring.suites import Suite
from unhiss.scoring.systems import FolderSystem, ModelSystem

Progress = Callable[[int, int], object]
"""Called with the files done and their total. An exception that it raises stops the run."""

_BYTES_PER_PRETRAINED_MODEL = 2 * 10**9


def evaluate(system: Enhancer | Path, suite: Suite, *, steps: int | None = None, **options: Any) -> Report:
    """Scores an enhancer, or a folder of outputs named after the suite's files, beside the unprocessed audio.

    The options are those of `evaluate_all`.
    """
    return evaluate_all([(system, steps)], suite, **options)[0]


def evaluate_all(
    systems: Sequence[tuple[Enhancer | Path, int | None]],
    suite: Suite,
    *,
    metrics: Sequence[str] | None = None,
    seed: int = 0,
    metric_models: Mapping[str, str] | None = None,
    pool: ScoringPool | None = None,
    progress: Progress | None = None,
    resume: bool = False,
) -> list[Report]:
    """Scores each system at its step count.

    With `resume`, results are kept under the state folder as they come: the systems' until the last is done,
    and the unprocessed ones for every later run, which then costs half as much.
    """
    names = choose_metrics(metrics, suite)
    models = pretrained.choose_models(names, metric_models or {})
    scored = [
        FolderSystem(system, suite) if isinstance(system, Path) else ModelSystem(system, steps, seed)
        for system, steps in systems
    ]
    reports: list[Report] = []
    journals = []

    def tell(done: int) -> None:
        if progress:
            progress(len(reports) * len(suite.ids) + done, len(scored) * len(suite.ids))

    with nullcontext(pool) if pool else ScoringPool(default_workers(names, suite)) as workers:
        for each in scored:
            run = Run(each, suite, names, models, workers, resume, tell)
            run.work()
            reports.append(assemble_report(run))
            journals.append(run.output_journal)
    for journal in journals:
        journal.discard()
    return reports


def retimed(report: Report, enhancer: Enhancer, suite: Suite) -> Report:
    """The report with this machine's speed in place of its own. Nothing is scored."""
    system = ModelSystem(enhancer, report.system.steps, report.system.seed or 0)
    if system.info.weights_sha256 != report.system.weights_sha256:
        raise UnhissError(f"the report of {report.system.name} is of other weights; score it again")
    outputs = system.outputs([suite.load(name) for name in suite.ids], lambda: None)
    now = system.efficiency([output.cost for output in outputs if output.cost])
    assert now and report.efficiency
    # Holding the whole suite takes memory that a scoring run does not, so the peak stays as it was.
    speed = now.model_dump(include={"real_time_factor", "files_per_second", "hardware"})
    return report.model_copy(update={"efficiency": report.efficiency.model_copy(update=speed)})


def choose_metrics(names: Sequence[str] | None, suite: Suite) -> tuple[str, ...]:
    """The metrics asked for, or the suite's default. Refuses at once those that could not be measured."""
    default = scorer.DEFAULT_METRICS if suite.has_references else scorer.DNSMOS_METRICS
    chosen = default if names is None else scorer.resolve_metrics(names)
    if not suite.has_references:
        scorer.require_no_reference(chosen)
    return chosen


def default_workers(names: Iterable[str], suite: Suite) -> int:
    """One for each core, as far as each has a file to score and memory for its copy of the models."""
    needed = _BYTES_PER_PRETRAINED_MODEL * sum(name in pretrained.DEFAULT_MODELS for name in names)
    return max(1, min(available_cores(), len(suite.ids), psutil.virtual_memory().available // max(needed, 1)))
