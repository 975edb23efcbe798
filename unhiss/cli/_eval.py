"""The work of `unhiss eval`, apart from its options so that `--help` loads none of this."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TextIO

from tqdm import tqdm

from unhiss.enhancers.base import Enhancer
from unhiss.enhancers.catalogue import load_enhancer
from unhiss.errors import UnhissError
from unhiss.files import replacing
from unhiss.scoring import formats
from unhiss.scoring.analysis import analyse
from unhiss.scoring.download import HubUnavailable
from unhiss.scoring.metadata import require_column
from unhiss.scoring.pool import DaskPool, ScoringPool
from unhiss.scoring.report import Report
from unhiss.scoring.runner import evaluate_all
from unhiss.scoring.suites import BUNDLED_SUITE, MAIN_SUITE, Suite, load_suite
from unhiss.scoring.tables import Table, build_tables, file_table

Task = tuple[Enhancer | Path, int | None]

_STDOUT = Path("-")
_WRITERS: dict[str, Callable[[Sequence[Report], Sequence[Table]], str]] = {
    "json": lambda reports, _: formats.as_json(reports),
    "csv": lambda _, tables: formats.as_csv(tables),
    "files_csv": lambda reports, _: formats.as_csv([file_table(reports)]),
    "markdown": lambda _, tables: formats.as_markdown(tables),
    "latex": lambda _, tables: formats.as_latex(tables),
}


def run_evaluation(arguments: argparse.Namespace) -> None:
    if arguments.export:
        from unhiss.scoring.export import export_suite

        suite = _suite(arguments)
        export_suite(suite, arguments.export)
        print(f"Wrote {len(suite.ids)} files of {suite.info.title} to {arguments.export}")
        return
    targets = {kind: path for kind in _WRITERS if (path := getattr(arguments, kind))}
    _check_targets(list(targets.values()))
    reports = analyse(_reports(arguments), arguments.by, arguments.compare)
    tables = build_tables(reports, arguments.efficiency or len(arguments.steps or ()) > 1)
    try:
        for kind, path in targets.items():
            _write(path, _WRITERS[kind](reports, tables))
    finally:
        _show(formats.as_text(tables), sys.stderr if _STDOUT in targets.values() else sys.stdout)


def _reports(arguments: argparse.Namespace) -> list[Report]:
    """In the order given. Every mistake that can be found before scoring is found before scoring."""
    planned = [each for kind, name in arguments.systems for each in _plan(kind, name, arguments.steps)]
    tasks = [each for each in planned if not isinstance(each, Report)]
    if len(arguments.steps or ()) > 1 and not any(steps for _, steps in tasks):
        raise UnhissError("a sweep over steps needs a model that samples, such as semsb")
    scored = iter(_score(tasks, arguments) if tasks else ())
    return [each if isinstance(each, Report) else next(scored) for each in planned]


def _plan(kind: str, name: str, steps: list[int] | None) -> Sequence[Report | Task]:
    if kind == "report":
        return Report.load_all(Path(name).expanduser())
    if kind == "enhanced":
        return [(Path(name).expanduser(), None)]
    enhancer = load_enhancer(name)
    return [(enhancer, count) for count in steps] if steps and enhancer.default_steps else [(enhancer, None)]


def _score(tasks: list[Task], arguments: argparse.Namespace) -> list[Report]:
    suite = _suite(arguments)
    for column in arguments.by:
        require_column(column, suite.columns)
    # A log gets a line now and then, and a terminal a live bar.
    pause = 0.2 if sys.stderr.isatty() else 5
    with (
        _pool(arguments) as pool,
        tqdm(desc="Scoring", unit="file", delay=pause, mininterval=pause, leave=False) as bar,
    ):

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        return evaluate_all(
            tasks,
            suite,
            metrics=arguments.metrics,
            seed=arguments.seed,
            metric_models=dict(arguments.metric_model),
            pool=pool,
            progress=show,
            resume=not arguments.fresh,
        )


def _suite(arguments: argparse.Namespace) -> Suite:
    if arguments.suite is not None:
        suite = load_suite(arguments.suite, arguments.data)
    elif arguments.data:
        suite = load_suite(arguments.data)
    else:
        try:
            suite = load_suite(MAIN_SUITE)
        except HubUnavailable as error:
            print(
                f"unhiss: VoiceBank+DEMAND is not available: {error}. Using the bundled synthetic suite, "
                "whose scores cannot be set beside any paper's. --data takes a local copy.",
                file=sys.stderr,
            )
            suite = load_suite(BUNDLED_SUITE)
    return suite.first(arguments.limit)


def _pool(arguments: argparse.Namespace) -> AbstractContextManager[ScoringPool | None]:
    if arguments.cluster:
        return DaskPool(arguments.cluster)
    return ScoringPool(arguments.jobs) if arguments.jobs else nullcontext()


def _check_targets(paths: list[Path]) -> None:
    if len({path.resolve() for path in paths}) < len(paths):
        raise UnhissError("each output needs a file of its own")
    for path in (path for path in paths if path != _STDOUT):
        if path.is_dir():
            raise UnhissError(f"{path} is a folder; name a file to write")
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise UnhissError(f"cannot write {path}: permission denied")


def _show(text: str, stream: TextIO) -> None:
    """A terminal that lacks a character must not cost the results."""
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "replace").decode(encoding))


def _write(path: Path, text: str) -> None:
    if path == _STDOUT:
        _show(text, sys.stdout)
        return
    # A pipe or a device can be written to, but must not be replaced.
    with nullcontext(path) if path.exists() and not path.is_file() else replacing(path.resolve()) as target:
        target.write_text(text, encoding="utf-8")
