"""Adapt SE-MSB to the noise of your own room and microphone, without any pairs."""

import argparse
from pathlib import Path

from unhiss.cli._training import add_run_arguments, show_progress

_DEFAULT_MINUTES = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--degraded", type=Path, required=True, metavar="DIR", help="your own bad recordings")
    parser.add_argument("--clean", type=Path, required=True, metavar="DIR", help="any clean speech")
    parser.add_argument(
        "--init", default="semsb", metavar="FILE", help="the weights to adapt (default: semsb)"
    )
    add_run_arguments(parser)
    parser.epilog = f"Without --minutes or --steps it trains for {_DEFAULT_MINUTES} minutes."


def run(arguments: argparse.Namespace) -> None:
    from unhiss.training.corpus import Corpus, folder_pool
    from unhiss.training.loop import Budget
    from unhiss.training.plan import make_plan
    from unhiss.training.train import train

    def open_data() -> tuple[Corpus, Corpus]:
        return Corpus(folder_pool(arguments.clean), degraded=folder_pool(arguments.degraded)).hold_out()

    show_progress()
    plan = make_plan("semsb", "adapt", arguments.set, arguments.init)
    minutes = arguments.minutes or (None if arguments.steps else _DEFAULT_MINUTES)
    train(plan, open_data, arguments.out, Budget(minutes, arguments.steps))
