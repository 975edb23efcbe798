"""The worker that the demo starts beside itself."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def worker_beside() -> Iterator[None]:
    """Keeps a worker running on one core at the lowest priority, so that a page's visitors come first."""
    package_root = str(Path(__file__).resolve().parents[2])
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [package_root, os.environ.get("PYTHONPATH")])),
        # The process that serves the page keeps the backup.
        "UNHISS_BACKUP": "",
    }
    command = [sys.executable, "-m", "unhiss", "worker", "--cores", "1", "--beside"]
    leaving = threading.Event()

    def keep_running() -> None:
        while not leaving.is_set():
            # Leaving this block closes the worker's input, at which it hands back its job and ends.
            with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as process:
                while not leaving.wait(1) and process.poll() is None:
                    pass
            leaving.wait(10)

    keeper = threading.Thread(target=keep_running, name="worker", daemon=True)
    keeper.start()
    try:
        yield
    finally:
        leaving.set()
        keeper.join()
