"""List the models and baselines."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from unhiss.enhancers.catalogue import Entry


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """There are none."""


def run(arguments: argparse.Namespace) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    from unhiss.enhancers.catalogue import catalogue

    table = Table(Column("Name", no_wrap=True), "Title", "Weights", "What it is", box=None, pad_edge=False)
    for entry in catalogue().values():
        table.add_row(entry.name, entry.title, _weights(entry), entry.summary)
    Console(markup=False).print(table)


def _weights(entry: Entry) -> str:
    from unhiss.enhancers.checkpoint_header import WEIGHTS_FILE, read_header

    if entry.is_baseline:
        return "none"
    if entry.hub:
        return f"{entry.hub.repository}@{entry.hub.revision[:8]}"
    path = entry.folder / WEIGHTS_FILE
    return f"{read_header(path).value_count / 1e6:.2f} M, shipped" if path.is_file() else "missing"
