"""Keeping a copy of the board in a folder or a Hub data set repository, and getting it back.

A backup is board.sqlite, and under uploads/ the file of each submission that still waits.
It is only ever replaced by a board that has first taken in what it held.
"""

import logging
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from unhiss.board.store import snapshots
from unhiss.board.store.database import Database
from unhiss.enhancers.hub import TIMEOUT_SECONDS, HubReference, hub_errors
from unhiss.errors import UnhissError
from unhiss.files import replacing

SNAPSHOT = "board.sqlite"
UPLOADS = "uploads"
HUB_PREFIX = "hf://datasets/"
log = logging.getLogger(__name__)


class Place(Protocol):
    seconds_between_saves: float

    def look(self) -> tuple[str | None, set[str]]:
        """What tells this snapshot from any other (None if there is none), and the names of all files."""

    def fetch(self, name: str, folder: Path) -> Path:
        """Copies one file into a scratch folder."""

    def save(self, folder: Path, drop: set[str]) -> str:
        """Adds the folder's files, deletes those in `drop`, and returns the new snapshot's version."""


class Folder:
    seconds_between_saves = 5.0

    def __init__(self, path: Path) -> None:
        self.path = path

    def look(self) -> tuple[str | None, set[str]]:
        # Fails if the folder cannot be made or read, which must not pass for an empty backup.
        (self.path / UPLOADS).mkdir(parents=True, exist_ok=True)
        names = {f"{UPLOADS}/{file.name}" for file in (self.path / UPLOADS).iterdir() if file.name[0] != "."}
        try:
            return self._version(self.path / SNAPSHOT), names
        except FileNotFoundError:
            return None, names

    def fetch(self, name: str, folder: Path) -> Path:
        return shutil.copyfile(self.path / name, folder / Path(name).name)

    def save(self, folder: Path, drop: set[str]) -> str:
        # In this order, the snapshot never names a file that is not there.
        for source in [*(folder / UPLOADS).iterdir(), folder / SNAPSHOT]:
            with replacing(self.path / source.relative_to(folder)) as partial:
                shutil.copyfile(source, partial)
                version = self._version(partial)
        for name in drop:
            (self.path / name).unlink(missing_ok=True)
        return version

    @staticmethod
    def _version(file: Path) -> str:
        status = file.stat()
        return f"{status.st_mtime_ns}/{status.st_size}"


class HubRepository:
    # The Hub limits how many commits a repository takes in an hour.
    seconds_between_saves = 60.0

    def __init__(self, repository: str) -> None:
        from huggingface_hub import HfApi

        if HubReference.parse(repository) != HubReference(repository):
            raise UnhissError(f"UNHISS_BACKUP must be a folder or {HUB_PREFIX}org/repo")
        self.api = HfApi()
        self.repository = repository
        self.commit: str | None = None

    def look(self) -> tuple[str | None, set[str]]:
        from huggingface_hub.errors import RepositoryNotFoundError

        with hub_errors(self.repository):
            try:
                found = self.api.dataset_info(self.repository, timeout=TIMEOUT_SECONDS)
            except RepositoryNotFoundError:
                self.api.create_repo(self.repository, repo_type="dataset", private=True)
                found = self.api.dataset_info(self.repository, timeout=TIMEOUT_SECONDS)
        if not found.private:
            raise UnhissError(f"{self.repository} is public, and a backup holds other people's files")
        self.commit = found.sha
        names = {file.rfilename for file in found.siblings or ()}
        return (found.sha if SNAPSHOT in names else None), {n for n in names if n.startswith(f"{UPLOADS}/")}

    def fetch(self, name: str, folder: Path) -> Path:
        with hub_errors(self.repository):
            return Path(
                self.api.hf_hub_download(
                    self.repository, name, repo_type="dataset", revision=self.commit, local_dir=folder
                )
            )

    def save(self, folder: Path, drop: set[str]) -> str:
        from huggingface_hub import CommitOperationAdd, CommitOperationDelete

        files = [*(folder / UPLOADS).iterdir(), folder / SNAPSHOT]
        added = [CommitOperationAdd(file.relative_to(folder).as_posix(), file) for file in files]
        with hub_errors(self.repository):
            return self.api.create_commit(
                self.repository,
                [*added, *map(CommitOperationDelete, drop)],
                repo_type="dataset",
                commit_message="Back up the leaderboard",
                # Refused if another board has saved since this one looked.
                parent_commit=self.commit,
            ).oid


def configured_place() -> Place | None:
    given = os.environ.get("UNHISS_BACKUP", "")
    if "://" in given:
        return HubRepository(given.removeprefix(HUB_PREFIX))
    return Folder(Path(given).expanduser()) if given else None


def restore(database: Database, place: Place) -> set[str]:
    """Takes in the backup, unless this board has done so or wrote it. Returns the uploads that it holds."""
    version, files = place.look()
    if version is None:
        database.remember(backup_revision=None)
    elif version != database.state().backup_version:
        with tempfile.TemporaryDirectory() as scratch:

            def fetch_upload(submission: str) -> Path | None:
                name = f"{UPLOADS}/{submission}"
                return place.fetch(name, Path(scratch)) if name in files else None

            snapshots.merge(database, place.fetch(SNAPSHOT, Path(scratch)), fetch_upload)
        database.remember(backup_version=version)
    return files


def save(database: Database, place: Place) -> None:
    """Brings the backup up to date, if anything has changed."""
    state = database.state()
    if state.revision == state.backup_revision:
        return
    files = restore(database, place)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / UPLOADS).mkdir()
        there = {Path(name).name for name in files}
        exported = snapshots.export(database, folder / SNAPSHOT, folder / UPLOADS, skip=there)
        version = place.save(folder, drop={f"{UPLOADS}/{name}" for name in there - exported.uploads})
    database.remember(backup_version=version, backup_revision=exported.revision)


@contextmanager
def backed_up(database: Database, place: Place | None) -> Iterator[None]:
    """Restores now, then saves after changes and on leaving. A failure is logged and tried again."""
    if place is None:
        yield
        return
    restored, last_fault = False, ""

    def attempt(*, saving: bool) -> None:
        nonlocal restored, last_fault
        try:
            if not restored:
                restore(database, place)
                restored = True
            if saving:
                save(database, place)
            last_fault = ""
        except Exception as error:
            if str(error) != last_fault:
                log.warning("The leaderboard is not backed up, and its backup is untouched: %s", error)
            last_fault = str(error)

    def keep_saving() -> None:
        while not leaving.wait(place.seconds_between_saves):
            attempt(saving=True)

    attempt(saving=False)
    leaving = threading.Event()
    saver = threading.Thread(target=keep_saving, name="backup", daemon=True)
    saver.start()
    try:
        yield
    finally:
        leaving.set()
        saver.join()
        attempt(saving=True)
