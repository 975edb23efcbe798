"""Finds out what kind of training data a folder or a Hub data set holds, and opens its pools."""

import io
import os
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from unhiss.audio.decode import find_audio
from unhiss.errors import UnhissError
from unhiss.scoring.pairing import find_pairs, role_folder
from unhiss.training.pools import Pool, cached_pool, pool_of_files

_MOST_HELD_OUT = 200


@dataclass(frozen=True)
class Corpus:
    """Clean speech, and one of: noise to mix it with, its noisy twins, or other speech that is degraded."""

    speech: Pool
    noise: Pool | None = None
    rooms: Pool | None = None
    noisy: Pool | None = None
    degraded: Pool | None = None

    def hold_out(self) -> tuple[Corpus, Corpus]:
        """Splits off a tenth of each pool for validation, at most 200 files, and the same ones every time."""
        if len(self.speech.usable) < 2:
            raise UnhissError("training needs at least two files of clean speech, as one is held out")
        training, validation = {}, {}
        for field in fields(self):
            if pool := getattr(self, field.name):
                usable = self.speech.usable if field.name == "noisy" else pool.usable
                order = np.random.default_rng(0).permutation(usable)
                count = min(-(-len(order) // 10), _MOST_HELD_OUT)
                # A single noise or room has to serve both.
                training[field.name] = pool.subset(order[count:] if len(order) > 1 else order)
                validation[field.name] = pool.subset(order[:count])
        return Corpus(**training), Corpus(**validation)

    def unpaired(self) -> Corpus:
        """The clean side of half of the pairs, and the noisy side of the other half."""
        assert self.noisy
        usable = np.intersect1d(self.speech.usable, self.noisy.usable)
        if len(usable) < 2:
            raise UnhissError("unpaired training needs at least two pairs to split, and one to validate on")
        clean, degraded = np.array_split(np.random.default_rng(0).permutation(usable), 2)
        return Corpus(self.speech.subset(clean), degraded=self.noisy.subset(degraded))


def open_corpora(data: str, valid: str | None = None) -> tuple[Corpus, Corpus]:
    """The training and the validation corpus. A folder may hold both, as train/ and valid/."""
    folder = Path(data).expanduser()
    if (folder / "train").is_dir():
        data, valid = (
            str(folder / "train"),
            valid or (str(folder / "valid") if (folder / "valid").is_dir() else None),
        )
    return (open_corpus(data), open_corpus(valid)) if valid else open_corpus(data).hold_out()


def open_corpus(name: str) -> Corpus:
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if name.count("/") == 1 and not folder.is_absolute() and not folder.parent.exists():
            return _data_set(name)
        raise UnhissError(f"{name} is neither a folder nor a Hub data set such as org/name")
    parts = {child.name.lower(): child for child in folder.iterdir() if child.is_dir()}
    speech = parts.get("speech") or parts.get("clean")
    if speech and "degraded" in parts:
        return Corpus(folder_pool(speech), degraded=folder_pool(parts["degraded"]))
    if role_folder(folder, "noisy", "train"):
        pairs = find_pairs(folder, "train")
        clean = pool_of_files([pair.clean for pair in pairs], f"the clean files of {folder}")
        return Corpus(
            clean, noisy=pool_of_files([pair.noisy for pair in pairs], f"the noisy files of {folder}")
        )
    if speech and "noise" in parts:
        rooms = parts.get("rir") or parts.get("rooms")
        return Corpus(folder_pool(speech), folder_pool(parts["noise"]), folder_pool(rooms) if rooms else None)
    if any(folder.rglob("train*.parquet")):
        return _data_set(str(folder))
    raise UnhissError(
        f"{folder} needs folders named speech and noise, clean and noisy, or clean and degraded"
    )


def folder_pool(folder: Path) -> Pool:
    if not folder.is_dir():
        raise UnhissError(f"{folder} is not a folder")
    return pool_of_files(find_audio(folder), str(folder))


def _data_set(name: str) -> Corpus:
    """The train split of a data set with the audio columns `clean` and `noisy`."""
    os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")
    import datasets

    repository, _, revision = name.partition("@")
    try:
        table = datasets.load_dataset(repository, split="train", revision=revision or None)
    except (OSError, ValueError, datasets.exceptions.DatasetsError) as error:
        raise UnhissError(
            f"{name} is no folder here, and no data set that loads: {str(error).splitlines()[0]}"
        ) from None
    if not {"clean", "noisy"} <= set(table.column_names):
        raise UnhissError(
            f"{name} needs the columns clean and noisy, but has {', '.join(table.column_names)}"
        )

    def pool(column: str) -> Pool:
        # Undecoded, since datasets would need torchcodec for that.
        rows = table.select_columns(column).cast_column(column, datasets.Audio(decode=False))
        return cached_pool(
            (table.cache_files, column),
            f"{name} ({column})",
            len(rows),
            lambda i: io.BytesIO(rows[i][column]["bytes"] or b""),
        )

    return Corpus(pool("clean"), noisy=pool("noisy"))
