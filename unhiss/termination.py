"""Makes SIGTERM unwind the program as Ctrl-C does, so that everything is cleaned up."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def interrupted_by_sigterm() -> Iterator[None]:
    """Finalisers and some imports drop an exception, so it is raised each second until it ends the block."""
    was_asked = False

    def interrupt(*_: object) -> None:
        nonlocal was_asked
        was_asked = True
        signal.signal(signal.SIGALRM, interrupt)
        signal.alarm(1)
        if not _is_cleaning_up():
            raise KeyboardInterrupt

    earlier = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        if was_asked:
            signal.alarm(0)
        signal.signal(signal.SIGTERM, earlier)


def _is_cleaning_up() -> bool:
    error = sys.exception()
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None
