"""Train a model."""

import argparse

from unhiss.cli._training import add_run_arguments, show_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a name from `unhiss models`")
    parser.add_argument(
        "--data",
        required=True,
        metavar="DIR",
        help="a folder with speech/, noise/ and perhaps rir/; with clean/ and noisy/; with clean/ and "
        "degraded/ for unpaired training; or a Hub data set of pairs",
    )
    parser.add_argument(
        "--valid", metavar="DIR", help="validation data (default: DIR/valid, or a held-out tenth)"
    )
    parser.add_argument("--preset", help="other settings than the shipped model's, such as paper")
    parser.add_argument("--init", metavar="FILE", help="weights to continue from, or a model's name")
    add_run_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from unhiss.training.corpus import open_corpora
    from unhiss.training.loop import Budget
    from unhiss.training.plan import make_plan
    from unhiss.training.train import train

    show_progress()
    plan = make_plan(arguments.model, arguments.preset, arguments.set, arguments.init)
    budget = Budget(arguments.minutes, arguments.steps)
    train(plan, lambda: open_corpora(arguments.data, arguments.valid), arguments.out, budget)
