"""One class for each way of running a model. All work in new processes, away from the user's own state."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import loky

from unhiss.bench import inside
from unhiss.bench.clock import elapsed
from unhiss.bench.recordings import Case, Recordings
from unhiss.enhancers.catalogue import catalogue
from unhiss.errors import UnhissError
from unhiss.scoring.suites import BUNDLED_SUITE

UNHISS = (sys.executable, "-m", "unhiss")


class Interface(ExitStack):
    """Serves one model. The first timing is cold, and includes whatever has to start and load."""

    def __init__(self, model: str, recordings: Recordings, uncompiled: bool = False) -> None:
        super().__init__()
        self.model, self.recordings = model, recordings
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir=recordings.scratch)))
        # The user's settings could name a live database, a backup or a public address.
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if name == "UNHISS_BACKEND" or not name.startswith(("UNHISS_", "GRADIO_"))
        }
        self.environment |= {"UNHISS_HOME": str(recordings.scratch / "home"), "UNHISS_SUITE": BUNDLED_SUITE}
        if uncompiled:
            self.environment["NUMBA_CACHE_DIR"] = str(self.folder / "kernels")

    def takes(self, case: Case) -> bool:
        return True

    def seconds(self, case: Case) -> float:
        raise NotImplementedError

    def command(self, *arguments: object, **variables: str) -> str:
        done = subprocess.run(
            [*UNHISS, *map(str, arguments)], env=self.environment | variables, capture_output=True, text=True
        )
        if done.returncode:
            raise UnhissError(f"`unhiss {arguments[0]}` failed: {done.stderr.strip().rpartition(chr(10))[2]}")
        return done.stdout


class Library(Interface):
    timed: Callable[[str, Recordings, Case], float] = staticmethod(inside.enhancing)

    @cached_property
    def _process(self) -> Any:
        home = {
            name: value for name, value in self.environment.items() if name.startswith(("UNHISS_", "NUMBA_"))
        }
        return self.enter_context(
            loky.ProcessPoolExecutor(1, env=home | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e12"})
        )

    def seconds(self, case: Case) -> float:
        return float(self._process.submit(self.timed, self.model, self.recordings, case).result())


class Trainer(Library):
    timed = staticmethod(inside.training)

    def takes(self, case: Case) -> bool:
        """Training audio is converted once, beforehand, so its format makes no difference."""
        entry = catalogue().get(self.model)
        return entry is not None and not entry.is_baseline and case == Case(case.seconds)


class Command(Interface):
    def seconds(self, case: Case) -> float:
        files = self.recordings.file(case), "-o", self.folder / "cleaned.wav", "--overwrite"
        return elapsed(lambda: self.command("enhance", *files, "--model", self.model))


class Page(Interface):
    """Through the page's API: upload, queue, clean and download."""

    @cached_property
    def address(self) -> str:
        server = subprocess.Popen([*UNHISS, "demo"], env=self.environment, stdout=subprocess.PIPE, text=True)
        self.callback(server.communicate)
        self.callback(server.terminate)
        for line in server.stdout or ():
            if line.startswith("unhiss is running at"):
                return line.split()[-1]
        raise UnhissError("the page did not start")

    @cached_property
    def _client(self) -> Any:
        from gradio_client import Client

        client = Client(
            self.address, token=False, verbose=False, download_files=self.folder, analytics_enabled=False
        )
        self.callback(client.close)
        return client

    def takes(self, case: Case) -> bool:
        """The page opens no files of its host."""
        return self.model in catalogue()

    def seconds(self, case: Case) -> float:
        from gradio_client import handle_file

        file = handle_file(self.recordings.file(case))
        return elapsed(lambda: self._client.predict(file, self.model, api_name="/enhance"))


class Evaluation(Interface):
    """With the unprocessed audio's scores known already, as they are from a suite's second run on."""

    def suite(self, case: Case) -> Path:
        suite = self.recordings.suite(case)
        if not (scored := suite.with_name(f"{suite.name}.json")).exists():
            self.command("eval", "--model", "noisy", "--data", suite, "--json", scored)
        return suite

    def seconds(self, case: Case) -> float:
        suite = self.suite(case)
        return elapsed(lambda: self.command("eval", "--model", self.model, "--data", suite))


class Worker(Evaluation):
    def seconds(self, case: Case) -> float:
        database = Path(tempfile.mkdtemp(dir=self.folder)) / "board.db"
        board = {"UNHISS_SUITE": str(self.suite(case)), "UNHISS_DATABASE_URL": f"sqlite:///{database}"}
        token = self.command("submit", self.model, "--name", "timed", **board).split()[-1]
        taken = elapsed(lambda: self.command("worker", "--once", **board))
        if "done: " not in (status := self.command("submit", "--status", token, **board)):
            raise UnhissError(f"the worker did not score {self.model}: {status.strip()}")
        return taken


INTERFACES: dict[str, type[Interface]] = {
    "library": Library,
    "command": Command,
    "page": Page,
    "eval": Evaluation,
    "worker": Worker,
    "trainer": Trainer,
}
