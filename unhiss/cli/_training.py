"""What `train` and `adapt` share."""

import argparse
import logging
import math
from pathlib import Path


def _positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not above zero")
    return float(text)


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="for the weights; a run that is there resumes"
    )
    parser.add_argument("--minutes", type=_positive, metavar="N", help="the whole run's time")
    parser.add_argument(
        "--steps", type=lambda text: math.ceil(_positive(text)), metavar="N", help="the whole run's steps"
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a setting, such as recipe.batch=8",
    )


def show_progress() -> None:
    logger = logging.getLogger("unhiss.training")
    logger.setLevel(logging.INFO)
    logger.handlers = [logging.StreamHandler()]
