"""Make a clean and a degraded pool, of different utterances, for unpaired training."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", required=True, metavar="DIR", help="with speech/, noise/ and perhaps rir/")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets clean/ and degraded/")


def run(arguments: argparse.Namespace) -> None:
    from unhiss.training.unpair import write_pools

    write_pools(arguments.data, arguments.out)
