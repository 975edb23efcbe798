"""The record of one system on one suite, which is also the JSON file that users keep."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from unhiss.enhancers.checkpoint_header import first_problem
from unhiss.errors import UnhissError
from unhiss.scoring.metadata import SNR_COLUMN, require_column
from unhiss.scoring.metrics import METRICS
from unhiss.scoring.statistics import Difference, estimate, paired_difference

Row = dict[str, Any]
"""One file: `id`, a value for each metric and, beside `wer`, the `words` that weigh it."""

DECIMALS = 6
_SNR_BIN_DB = 5
_MOST_SNR_LEVELS = 12


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class SuiteInfo(_Record):
    """A suite is known by its name, version and file ids."""

    name: str
    title: str
    version: int
    synthetic: bool = False
    size: int
    """The files of the whole suite, however many were scored."""
    ids_sha256: str


class SystemInfo(_Record):
    name: str
    title: str
    source: Literal["model", "audio"]
    """Whether the scorer ran the model or was given its outputs."""
    weights_sha256: str | None = None
    steps: int | None = None
    seed: int | None = None
    delay_samples: int = 0
    """By how much given outputs followed their inputs, at 16 kHz. They were scored without it."""


class Efficiency(_Record):
    parameters: int
    macs_per_second: float | None
    real_time_factor: float
    files_per_second: float
    peak_memory_mb: float
    peak_gpu_memory_mb: float | None = None
    hardware: str


class Summary(_Record):
    count: int
    mean: dict[str, float]
    interval: dict[str, tuple[float, float]]
    """The 95% bootstrap interval of each mean. FAD has none, and nor has a single file."""


class Scores(Summary):
    files: list[Row]
    floored: dict[str, str] = {}
    """Outputs that took each metric's floor, with the reason. They stay in the means."""

    def column(self, key: str) -> list[Any]:
        return [row[key] for row in self.files]


class Comparison(_Record):
    against: str
    difference: dict[str, Difference]


class Report(Scores):
    format_version: Literal[1] = 1
    scorer_version: int
    system: SystemInfo
    suite: SuiteInfo
    complete: bool
    """False when a limit cut the suite short."""
    data_sha256: str
    """Of the ids and the decoded audio of the scored files."""
    metric_models: dict[str, str] = {}
    efficiency: Efficiency | None = None
    left_out: dict[str, str] = {}
    """Files whose reference or input cannot be scored, with the reason. The same for every system."""
    unprocessed: Scores
    conditions: dict[str, dict[str, str]]
    """Each file's metadata but its transcript, with `snr_db` wherever there is a reference."""
    snr_measured: bool
    by: dict[str, dict[str, Summary]] = {}
    """The breakdowns that were asked for, by column and then by value."""
    comparison: Comparison | None = None

    @classmethod
    def load_all(cls, path: Path) -> list[Self]:
        """The report in a JSON file, or the several that a sweep saves."""
        try:
            saved = json.loads(path.read_bytes())
            return [
                cls.model_validate(record)
                for record in (saved if isinstance(saved, list) and saved else [saved])
            ]
        except ValidationError as error:
            raise UnhissError(
                f"{path} is not a report that this version reads: {first_problem(error)}"
            ) from None
        except ValueError:
            raise UnhissError(f"{path} is not a report: it is not JSON") from None

    @model_validator(mode="after")
    def _check_rows(self) -> Self:
        for scores in (self, self.unprocessed):
            if unknown := scores.mean.keys() - METRICS.keys():
                raise ValueError(f"there is no metric {min(unknown)}")
            keys = {"id", *scores.mean, *(["words"] if "wer" in scores.mean else [])} - {"fad"}
            if any(row.keys() != keys for row in scores.files) or set(scores.column("id")) != set(
                self.conditions
            ):
                raise ValueError("its files do not all have the same entries")
        return self

    def breakdown(self, column: str, scores: Scores | None = None) -> dict[str, Summary]:
        """The means for each value of a metadata column, such as "snr" or "noise".

        They are the system's, unless `scores` gives others, such as `unprocessed`.
        """
        labels = self.labels(column)
        groups: dict[str, list[Row]] = {label: [] for label in sorted(set(labels.values()), key=label_order)}
        for row in (scores or self).files:
            groups[labels[row["id"]]].append(row)
        return {label: summarise(rows) for label, rows in groups.items()}

    def labels(self, column: str) -> dict[str, str]:
        """The group of each file in a breakdown."""
        column = require_column(
            column, {name for condition in self.conditions.values() for name in condition}
        )
        values = {name: condition.get(column, "") for name, condition in self.conditions.items()}
        if column == SNR_COLUMN:
            values = _snr_labels(values, self.snr_measured)
        spellings = {"": "(none)"}
        return {name: spellings.setdefault(value.casefold(), value) for name, value in values.items()}


def summarise(rows: Sequence[Row]) -> Summary:
    found = {name: estimate([row[name] for row in rows], _weights(rows, name)) for name in _metrics_of(rows)}
    return Summary(
        count=len(rows),
        mean={name: round(each.mean, DECIMALS) for name, each in found.items()},
        interval={
            name: (round(each.low, DECIMALS), round(each.high, DECIMALS))
            for name, each in found.items()
            if len(rows) > 1
        },
    )


def compare(first: Scores, second: Scores) -> dict[str, Difference]:
    """First minus second, file by file, for each metric that both have."""
    partners = {row["id"]: row for row in second.files}
    if partners.keys() != {row["id"] for row in first.files}:
        raise UnhissError("a paired comparison needs two systems scored on the same files")
    if len(partners) < 2:
        raise UnhissError("a paired comparison needs at least two files")
    return {
        name: paired_difference(
            first.column(name),
            [partners[row["id"]][name] for row in first.files],
            _weights(first.files, name),
        )
        for name in _metrics_of(first.files)
        if name in second.mean
    }


def _metrics_of(rows: Sequence[Row]) -> list[str]:
    return [name for name in rows[0] if name not in ("id", "words")]


def _weights(rows: Sequence[Row], metric: str) -> list[int] | None:
    """WER is all errors over all words, so a file weighs as much as it has words."""
    return [row["words"] for row in rows] if metric == "wer" else None


def _snr_labels(values: dict[str, str], measured: bool) -> dict[str, str]:
    """A few set levels stand as they are. A spread of values goes into bins."""
    levels = len(set(values.values()))
    if levels <= _MOST_SNR_LEVELS and (not measured or 2 * levels <= len(values)):
        return values
    floors = {name: math.floor(float(snr) / _SNR_BIN_DB) * _SNR_BIN_DB for name, snr in values.items() if snr}
    return {
        name: f"{floors[name]} to {floors[name] + _SNR_BIN_DB}" if name in floors else "" for name in values
    }


def label_order(label: str) -> tuple[float, str]:
    try:
        number = float(label.partition(" ")[0])
    except ValueError:
        number = math.inf
    return (number if math.isfinite(number) else math.inf), label.casefold()
