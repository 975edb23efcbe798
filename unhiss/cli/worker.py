"""Score the leaderboard's submissions."""

import argparse
import logging
import os
import signal
import sys
import threading
from contextlib import closing, suppress

from unhiss.errors import UnhissError
from unhiss.termination import interrupted_by_sigterm


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--once", action="store_true", help="score what is waiting, then stop")
    parser.add_argument("--cores", type=int, metavar="N", help="use no more than N cores (default: all)")
    # For the demo: the lowest priority, and an end when the demo closes this process's input.
    parser.add_argument("--beside", action="store_true", help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> None:
    from unhiss.cores import thread_limits

    if arguments.cores is not None:
        if arguments.cores < 1:
            raise UnhissError("--cores must be 1 or more")
        os.environ.update(thread_limits(arguments.cores), LOKY_MAX_CPU_COUNT=str(arguments.cores))
    logging.basicConfig(format="%(asctime)s worker: %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("unhiss").setLevel(logging.INFO)
    # Being asked to stop is routine for a worker: it hands its job back and ends quietly.
    with suppress(KeyboardInterrupt), interrupted_by_sigterm():
        if arguments.beside:
            os.nice(19)
            os.setpgid(0, 0)
            threading.Thread(target=_stop_at_end_of_input, daemon=True).start()
        _work(arguments.once)


def _work(once: bool) -> None:
    from unhiss.board.backup import backed_up, configured_place
    from unhiss.board.settings import Limits
    from unhiss.board.store.database import Database
    from unhiss.board.worker import Worker

    limits, place = Limits.configured(), configured_place()
    with closing(Database.configured()) as database, backed_up(database, place):
        Worker(database, limits).run(once=once)


def _stop_at_end_of_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
