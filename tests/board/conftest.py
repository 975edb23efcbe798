import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.board.helpers import write_suite
from tests.enhancers.fixtures import hub, make_checkpoint  # noqa: F401
from unhiss.board.service import open_board


@pytest.fixture(scope="session")
def postgres():
    """A server of our own, on a socket in its own folder."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        pytest.skip("PostgreSQL is not installed")
    # The server refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:

        def run(program, *arguments):
            command = [Path(found).resolve().with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        run("initdb", "--username=board", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "start", "-l", "log", "-o", f"-k {folder} -c listen_addresses= -c fsync=off")
        try:
            yield folder
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture
def wipe(request, tmp_path, monkeypatch):
    """Points the environment at an empty state folder and database, now and at each call."""

    def start_afresh():
        name = f"board{secrets.token_hex(4)}"
        monkeypatch.setenv("UNHISS_HOME", str(tmp_path / name))
        monkeypatch.delenv("UNHISS_DATABASE_URL", raising=False)
        if getattr(request, "param", "sqlite") == "postgresql":
            import psycopg

            socket = request.getfixturevalue("postgres")
            with psycopg.connect(host=socket, user="board", dbname="postgres", autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            monkeypatch.setenv("UNHISS_DATABASE_URL", f"postgresql://board@/{name}?host={socket}")

    monkeypatch.delenv("UNHISS_BACKUP", raising=False)
    monkeypatch.delenv("UNHISS_SUITE", raising=False)
    if "hub" not in request.fixturenames:
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    start_afresh()
    return start_afresh


def pytest_generate_tests(metafunc):
    if "each_database" in metafunc.fixturenames:
        metafunc.parametrize("wipe", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture
def each_database(wipe):
    """Runs the test on both."""


@pytest.fixture
def suite(wipe, tmp_path, monkeypatch):
    monkeypatch.setenv("UNHISS_SUITE", str(write_suite(tmp_path / "private")))
    return tmp_path / "private"


@pytest.fixture
def board(suite):
    with open_board() as opened:
        yield opened
