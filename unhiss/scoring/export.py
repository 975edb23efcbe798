"""A suite's audio as files, so that any other system can be run on it."""

import csv
import tempfile
from pathlib import Path

import soundfile

from unhiss.errors import UnhissError
from unhiss.scoring.metrics.signals import FULL_SCALE, SAMPLE_RATE, as_heard
from unhiss.scoring.suites import Suite


def export_suite(suite: Suite, folder: Path) -> None:
    """Writes clean/, noisy/ and metadata.csv into a new folder, which appears only when it is complete."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UnhissError(f"{folder} exists; export into a new folder")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        partial = Path(scratch, "suite")
        for name in suite.ids:
            _write_clip(suite, name, partial)
        rows = [{"id": name, **suite.metadata[name]} for name in suite.ids]
        with (partial / "metadata.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, dict.fromkeys(column for row in rows for column in row))
            writer.writeheader()
            writer.writerows(rows)
        partial.replace(folder)


def _write_clip(suite: Suite, name: str, folder: Path) -> None:
    try:
        clip = suite.load(name)
        for role, audio in (("clean", clip.clean), ("noisy", clip.noisy)):
            if audio is not None:
                path = folder / role / f"{name}.wav"
                path.parent.mkdir(parents=True, exist_ok=True)
                soundfile.write(path, (as_heard(audio) * FULL_SCALE).astype("int16"), SAMPLE_RATE)
    except (UnhissError, soundfile.SoundFileError) as error:
        raise UnhissError(f"cannot export {name}: {error}") from error
