"""The head of a checkpoint file, read and checked without torch.

A checkpoint is one safetensors file. Its metadata has the single key "unhiss", whose value is JSON:
the format version, the architecture, its config and the training record.
"""

import hashlib
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from safetensors import SafetensorError, safe_open

from unhiss.errors import UnhissError

FORMAT_VERSION = 1
METADATA_KEY = "unhiss"
WEIGHTS_FILE = "model.safetensors"
MAX_FILE_BYTES = 1_000_000_000
MAX_HEADER_BYTES = 2_000_000
_PICKLE_STARTS = (b"PK\x03\x04", b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")


class CheckpointError(UnhissError):
    def __init__(self, label: str, reason: str) -> None:
        super().__init__(label, reason)

    def __str__(self) -> str:
        # The reason may quote a stranger's key names, which can be long or span lines.
        label, reason = self.args
        return f"{label} is not a usable checkpoint: {' '.join(reason.split())[:300]}"


class TrainingRecord(BaseModel):
    """How much training the weights have had, over all runs."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    hours: float = Field(default=0.0, ge=0)
    core_hours: float = Field(default=0.0, ge=0)
    steps: int = Field(default=0, ge=0)
    audio_hours: float = Field(default=0.0, ge=0)


class Description(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: int = Field(ge=1)
    architecture: str
    config: dict[str, Any]
    training: TrainingRecord


@dataclass(frozen=True)
class Header:
    description: Description
    shapes: dict[str, tuple[int, ...]]
    dtypes: dict[str, str]

    @property
    def value_count(self) -> int:
        return sum(math.prod(shape) for shape in self.shapes.values())


def read_header(path: Path, label: str | None = None) -> Header:
    """`label` stands for the file in messages, where its path would mean nothing to the reader."""
    label = label or str(path)
    _check_container(path, label)
    try:
        with safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            slices = {key: file.get_slice(key) for key in file.keys()}  # noqa: SIM118 (not a dict)
            shapes = {key: tuple(part.get_shape()) for key, part in slices.items()}
            dtypes = {key: part.get_dtype() for key, part in slices.items()}
    except SafetensorError as error:
        raise CheckpointError(label, f"it is truncated or damaged ({error})") from None
    return Header(_describe(metadata, label), shapes, dtypes)


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")


def _check_container(path: Path, label: str) -> None:
    if not path.is_file():
        raise CheckpointError(label, "there is no such file")
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"version https://git-lfs"):
        raise CheckpointError(label, "it is a Git LFS pointer; fetch the weights with `git lfs pull`")
    if start[8:9] != b"{":
        if start.startswith(_PICKLE_STARTS):
            reason = "it is a pickle or a zip, which is never loaded; `unhiss convert` turns a .pt into one"
            raise CheckpointError(label, reason)
        raise CheckpointError(label, "it is not a safetensors file" if start else "it is empty")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise CheckpointError(label, f"it is larger than the limit of {MAX_FILE_BYTES // 10**6} MB")
    if int.from_bytes(start[:8], "little") > MAX_HEADER_BYTES:
        raise CheckpointError(label, f"its header is larger than {MAX_HEADER_BYTES // 10**6} MB")


def _describe(metadata: dict[str, str], label: str) -> Description:
    if METADATA_KEY not in metadata:
        raise CheckpointError(label, "it does not say which network it holds; `unhiss convert` adds that")
    try:
        fields = json.loads(metadata[METADATA_KEY])
        if fields["format"] > FORMAT_VERSION:
            raise CheckpointError(label, f"it has format {fields['format']}, which needs a newer unhiss")
        return Description.model_validate(fields)
    except ValidationError as error:
        raise CheckpointError(label, f"its metadata is wrong at {first_problem(error)}") from None
    except ValueError, TypeError, KeyError, RecursionError:
        raise CheckpointError(label, "its metadata is damaged") from None
