"""Time the models on this machine, through the library, the commands, the page, the worker or the trainer."""

import argparse
import json
import tempfile
from dataclasses import asdict
from pathlib import Path

_INTERFACES = ("library", "command", "page", "eval", "worker", "trainer")
_LONGEST_SECONDS = 3600


def _length(text: str) -> float:
    if not 1 <= float(text) <= _LONGEST_SECONDS:
        raise argparse.ArgumentTypeError(f"{text} is not from 1 to {_LONGEST_SECONDS}")
    return float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("models", nargs="*", metavar="MODEL", help="(default: every model and baseline)")
    parser.add_argument(
        "--through", nargs="+", choices=[*_INTERFACES, "all"], default=["library"], help="(default: library)"
    )
    parser.add_argument(
        "--seconds",
        nargs="+",
        type=_length,
        default=[1, 10],
        metavar="N",
        help="lengths of audio (default: 1 10)",
    )
    parser.add_argument(
        "--data", type=Path, metavar="DIR", help="clean/ and noisy/ to use in place of the bundled suite"
    )
    parser.add_argument("--uncompiled", action="store_true", help="let the cold call compile the kernels too")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the timings")


def run(arguments: argparse.Namespace) -> None:
    from rich.console import Console
    from rich.live import Live
    from rich.table import Column, Table

    from unhiss.bench.clock import matmul_gflops
    from unhiss.bench.grid import cases_for, measure
    from unhiss.bench.recordings import Recordings
    from unhiss.enhancers.catalogue import catalogue, load_enhancer
    from unhiss.errors import UnhissError
    from unhiss.files import replacing
    from unhiss.scoring.efficiency import describe_hardware

    models, cases = arguments.models or list(catalogue()), cases_for(arguments.seconds)
    interfaces = _INTERFACES if "all" in arguments.through else arguments.through
    if arguments.json and not arguments.json.parent.is_dir():
        raise UnhissError(f"there is no folder {arguments.json.parent}")
    for model in models:
        load_enhancer(model)  # A wrong name should not wait for its turn.
    hardware, gflops, rows = describe_hardware(), matmul_gflops(), []
    headings = [Column(heading, justify="right") for heading in ("Cold", *map(str, cases))]
    title = f"Seconds on {hardware}; matmul at {gflops:.0f} GFLOP/s"
    table = Table(
        Column("Through", no_wrap=True),
        Column("Model", overflow="fold"),
        *headings,
        title=title,
        box=None,
        pad_edge=False,
    )
    with (
        tempfile.TemporaryDirectory() as scratch,
        Live(table, console=Console(markup=False), auto_refresh=False) as live,
    ):
        for row in measure(
            interfaces, models, cases, Recordings(Path(scratch), arguments.data), arguments.uncompiled
        ):
            rows.append(asdict(row))
            timings = [row.cold, *(row.warm.get(str(case)) for case in cases)]
            table.add_row(
                row.interface, row.model, *("" if each is None else f"{each:.3f}" for each in timings)
            )
            live.refresh()
    if arguments.json:
        with replacing(arguments.json) as partial:
            partial.write_text(
                json.dumps({"hardware": hardware, "matmul_gflops": gflops, "rows": rows}, indent=1)
            )
