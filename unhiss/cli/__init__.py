"""The `unhiss` command. Each public module here is one subcommand, with `add_arguments` and `run`.

A module's docstring is its help. It imports its work inside `run`, so that `--help` stays instant.
"""

import argparse
import atexit
import gc
import importlib
import pkgutil
import sys
from collections.abc import Sequence
from typing import NoReturn

from unhiss import __version__
from unhiss.errors import UnhissError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def _build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="unhiss", description="Clean noisy speech with Mamba models.")
    parser.add_argument("--version", action="version", version=f"unhiss {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(__path__):
        if not found.name.startswith("_"):
            module = importlib.import_module(f"{__name__}.{found.name}")
            command = commands.add_parser(found.name, help=module.__doc__, description=module.__doc__)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # It would print each object that is left as a leak.
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    # Searching torch's and Numba's objects for garbage, on import and at exit, is a quarter of a short run.
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collection)
    arguments = _build_parser().parse_args(argv)
    try:
        return int(arguments.run(arguments) or 0)
    except (UnhissError, OSError) as error:
        print(f"unhiss: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("unhiss: stopped", file=sys.stderr)
        return 130
