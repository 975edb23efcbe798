"""The reports in leaderboard/results/, with which every board starts.

Each suite has a folder, with a report for each model and the length of each of the suite's files.
"""

import csv
import hashlib
import json
from pathlib import Path

from unhiss.board import suites
from unhiss.board.intake import weights_fingerprint
from unhiss.board.records import SHIPPED, Ranking, Result, Submission
from unhiss.board.store import entries
from unhiss.board.store.database import Database
from unhiss.enhancers.catalogue import Entry, catalogue
from unhiss.enhancers.checkpoint_header import WEIGHTS_FILE, file_sha256
from unhiss.files import replacing
from unhiss.paths import shipped
from unhiss.scoring.report import Report
from unhiss.scoring.suites import Suite

LENGTHS_FILE = "seconds.csv"


def results_folder() -> Path:
    return shipped("leaderboard/results")


def write(report: Report, suite: Suite, root: Path) -> Path:
    folder = root / suite.info.name
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / LENGTHS_FILE) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [("id", "seconds"), *suites.measure_seconds(suite).items()]
        )
    # One line for each key, so that the means can be read and compared without a tool.
    fields = report.model_dump(mode="json").items()
    lines = [f'"{key}":{json.dumps(value, separators=(",", ":"))}' for key, value in fields]
    path = folder / f"{report.system.name}.json"
    with replacing(path) as partial:
        partial.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return path


def enter(database: Database) -> None:
    """Puts the shipped results on the board, if they are new to it."""
    models = catalogue()
    paths = sorted(results_folder().glob("*/[!.]*.json"))
    digest = hashlib.sha256(repr([(each.title, each.trained_on) for each in models.values()]).encode())
    for path in paths:
        digest.update(path.read_bytes())
    if digest.hexdigest() != database.state().shipped_digest:
        found = [_result(path, models[path.stem]) for path in paths if path.stem in models]
        entries.put_results(database, found, digest.hexdigest())


def _result(path: Path, model: Entry) -> tuple[Ranking, Submission, Result]:
    (report,) = Report.load_all(path)
    with path.with_name(LENGTHS_FILE).open(encoding="utf-8", newline="") as file:
        seconds = {row["id"]: float(row["seconds"]) for row in csv.DictReader(file)}
    ranking = suites.make_ranking(report.suite, seconds, report.scorer_version)
    submission = Submission(
        id=model.name,
        name=model.title,
        kind="baseline" if model.is_baseline else "checkpoint",
        source=model.name,
        trained_on="nothing" if model.is_baseline else model.trained_on or "see its model card",
        fingerprint=_fingerprint(model, report),
        account=SHIPPED,
    )
    return ranking, submission, suites.make_result(ranking, report)


def _fingerprint(model: Entry, report: Report) -> str:
    from safetensors.numpy import load_file

    weights = model.folder / WEIGHTS_FILE
    if weights.is_file() and file_sha256(weights) == report.system.weights_sha256:
        return weights_fingerprint(load_file(weights))
    return report.system.weights_sha256 or model.name
