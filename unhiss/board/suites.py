"""From the scorer's suites and reports to the board's rankings and results."""

import hashlib
import os
from pathlib import Path

import numpy as np

from unhiss.board.records import Ranking, Result, Scores, pack
from unhiss.board.standings import copy_flag
from unhiss.errors import UnhissError
from unhiss.scoring.download import HubTable, HubUnavailable, require_hub_file
from unhiss.scoring.metrics import DEFAULT_METRICS, SCORER_VERSION
from unhiss.scoring.metrics.signals import SAMPLE_RATE
from unhiss.scoring.report import Report, Row, SuiteInfo
from unhiss.scoring.suites import MAIN_SUITE, Suite, definitions

GROUPINGS = {"SNR": "snr_db", "Noise": "noise"}
# Means of per-file differences. Wide enough for another resampler's copy of the same recordings.
_SAME_DATA = {"pesq": 0.03, "si_sdr": 0.15}
_SUMMARY = {"count", "mean", "interval", "system", "efficiency", "data_sha256", "scorer_version"}


def configured_suite() -> str | Path:
    """The name or the folder of the suite that the board ranks on."""
    given = os.environ.get("UNHISS_SUITE") or MAIN_SUITE
    if given in definitions():
        return given
    folder = Path(given).expanduser().resolve()
    if not folder.is_dir():
        raise UnhissError(
            f"UNHISS_SUITE is {given!r}, which is no folder and none of {', '.join(definitions())}"
        )
    return folder


def hub_source(suite: str | Path) -> HubTable | None:
    if isinstance(suite, Path):
        return None
    known = definitions()
    return known[known[suite].base or suite].hub


def hub_fault(suite: str | Path) -> str | None:
    """Why the suite could not be fetched now, found out without fetching it."""
    if table := hub_source(suite):
        from huggingface_hub import try_to_load_from_cache

        if not try_to_load_from_cache(
            table.repository, table.file, revision=table.revision, repo_type="dataset"
        ):
            try:
                require_hub_file(table.repository, table.file, table.revision, "dataset")
            except HubUnavailable as error:
                return str(error)
    return None


def ranking_id(info: SuiteInfo, scorer_version: int = SCORER_VERSION) -> str:
    identity = f"{info.name}\n{info.version}\n{info.ids_sha256}\n{scorer_version}"
    return hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:16]


def is_current(ranking: Ranking) -> bool:
    """Whether this release can add to a public ranking."""
    definition = definitions().get(ranking.suite)
    same_suite = definition is not None and str(definition.version) == ranking.suite_version
    return same_suite and ranking.scorer_version == SCORER_VERSION


def measure_seconds(suite: Suite) -> dict[str, float]:
    """Each file's length, or 0 for a file that cannot be scored."""
    if not suite.has_references:
        raise UnhissError(f"a ranking needs clean references, and {suite.info.title} has none")

    def seconds(name: str) -> float:
        try:
            return round(len(suite.load(name).noisy) / SAMPLE_RATE, 3)
        except UnhissError:
            return 0

    return {name: seconds(name) for name in suite.ids}


def make_ranking(info: SuiteInfo, seconds: dict[str, float], scorer_version: int = SCORER_VERSION) -> Ranking:
    return Ranking(
        id=ranking_id(info, scorer_version),
        suite=info.name,
        suite_version=str(info.version),
        scorer_version=scorer_version,
        title=info.title,
        private=info.name not in definitions(),
        metrics=list(DEFAULT_METRICS),
        file_ids=list(seconds),
        seconds=list(seconds.values()),
    )


def make_result(ranking: Ranking, report: Report) -> Result:
    """Keeps the scores, and nothing that quotes the suite's paths or transcripts."""
    scores, unprocessed = (_table(ranking, each.files) for each in (report, report.unprocessed))
    summary = report.model_dump(mode="json", include=_SUMMARY, exclude={"system": {"name", "title"}})
    summary["floored"] = len(report.floored)
    summary["flag"] = copy_flag(ranking.metrics, scores, unprocessed)
    groups = {}
    for title, column in GROUPINGS.items():
        if any(column in condition for condition in report.conditions.values()):
            labels = report.labels(column)
            groups[title] = [labels.get(name, "") for name in ranking.file_ids]
    return Result(summary, pack(scores), pack(unprocessed), groups)


def same_data(ranking: Ranking, result: Result) -> bool:
    """Whether the result comes from the audio that the ranking's other results came from."""
    if ranking.unprocessed is None:
        return True
    known, found = ranking.unpack(ranking.unprocessed), ranking.unpack(result.unprocessed)
    if not np.array_equal(np.isnan(known), np.isnan(found)):
        return False
    distance = dict(zip(ranking.metrics, np.nanmean(np.abs(known - found), axis=1), strict=True))
    return all(distance[name] <= tolerance for name, tolerance in _SAME_DATA.items())


def _table(ranking: Ranking, files: list[Row]) -> Scores:
    rows = {row["id"]: row for row in files}
    columns = [
        [rows[id][name] if id in rows else np.nan for id in ranking.file_ids] for name in ranking.metrics
    ]
    return np.array(columns, np.float32)
