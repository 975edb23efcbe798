"""Suites from the Hugging Face Hub, unpacked once into ordinary folders."""

import csv
import tempfile
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from unhiss.enhancers.hub import hub_errors
from unhiss.errors import UnhissError
from unhiss.paths import home

PATIENCE_SECONDS = 5


class HubUnavailable(UnhissError):
    """The Hub cannot be reached, or will not hand over the file."""


class HubTable(BaseModel):
    """A Parquet file with an `id` column, audio columns and perhaps a `text` column."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    repository: str
    revision: str = Field(pattern="^[0-9a-f]{40}$")
    file: str
    columns: dict[Literal["clean", "noisy"], str]


def fetch_folder(table: HubTable) -> Path:
    """The table as clean/, noisy/ and metadata.csv under the state folder. Needs the Hub only once."""
    folder = home() / "suites" / f"{table.repository}-{table.revision[:12]}-{table.file}".replace("/", "-")
    if folder.is_dir():
        return folder
    parquet = _download(table)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        partial = Path(scratch, "suite")
        _unpack(parquet, table, partial)
        try:
            partial.rename(folder)
        except OSError:
            # Another process may have finished first.
            if not folder.is_dir():
                raise
    return folder


def require_hub_file(
    repository: str, file: str, revision: str | None = None, kind: str | None = None
) -> None:
    """Finds out within seconds what a download would retry for minutes, or wait for without end."""
    answer: Future[None] = Future()

    def ask() -> None:
        from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

        try:
            with hub_errors(repository):
                try:
                    url = hf_hub_url(repository, file, repo_type=kind, revision=revision)
                    get_hf_file_metadata(url, timeout=PATIENCE_SECONDS)
                except errors.RemoteEntryNotFoundError:
                    raise UnhissError(f"{repository} has no {file}") from None
            answer.set_result(None)
        except Exception as error:
            answer.set_exception(HubUnavailable(str(error)))

    import huggingface_hub.file_download  # noqa: F401  (loaded first, so that the clock times the Hub alone)

    # The client's timeout covers neither the name look-up nor the sum over a host's many addresses.
    threading.Thread(target=ask, daemon=True).start()
    try:
        answer.result(PATIENCE_SECONDS)
    except TimeoutError:
        raise HubUnavailable(f"the Hub cannot be reached for {repository}") from None


def _download(table: HubTable) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(
        table.repository, table.file, revision=table.revision, repo_type="dataset"
    )
    if isinstance(cached, str):
        return Path(cached)
    require_hub_file(table.repository, table.file, table.revision, "dataset")
    try:
        with hub_errors(table.repository):
            return Path(
                hf_hub_download(table.repository, table.file, revision=table.revision, repo_type="dataset")
            )
    except UnhissError as error:
        raise HubUnavailable(str(error)) from None


def _unpack(parquet: Path, table: HubTable, folder: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    for role in table.columns:
        (folder / role).mkdir(parents=True)
    transcripts = []
    try:
        for batch in pyarrow.parquet.ParquetFile(parquet).iter_batches(batch_size=64):
            for row in batch.to_pylist():
                name = Path(row["id"]).name
                for role, column in table.columns.items():
                    audio = row[column]["bytes"]
                    suffix = ".flac" if audio.startswith(b"fLaC") else ".wav"
                    (folder / role / f"{name}{suffix}").write_bytes(audio)
                transcripts += [(name, row["text"])] if "text" in row else []
    except (pyarrow.ArrowException, KeyError) as error:
        raise UnhissError(f"{parquet} is damaged; delete it to download it again ({error})") from error
    if transcripts:
        with (folder / "metadata.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("id", "text"), *transcripts])
