"""What several reports on one suite say together: breakdowns and paired differences."""

from collections.abc import Sequence

from unhiss.errors import UnhissError
from unhiss.scoring.metadata import column_key
from unhiss.scoring.report import Comparison, Report, Scores, compare
from unhiss.scoring.suites import definitions
from unhiss.scoring.tables import UNPROCESSED, system_labels


def analyse(reports: Sequence[Report], columns: Sequence[str] = (), paired: bool = False) -> list[Report]:
    """The reports with their breakdowns and, if `paired`, each one's difference from the first.

    A report on its own is compared with the unprocessed audio.
    """
    labels = system_labels(reports)
    for report, label in zip(reports[1:], labels[1:], strict=True):
        if mismatch := _mismatch(reports[0], report):
            raise UnhissError(f"{labels[0]} and {label} cannot share a table: they differ in {mismatch}")
    alone = len(reports) == 1
    baseline: Scores = reports[0].unprocessed if alone else reports[0]
    against = UNPROCESSED if alone else labels[0]
    return [
        report.model_copy(
            update={
                "by": {column_key(column): report.breakdown(column) for column in columns},
                "comparison": Comparison(against=against, difference=compare(report, baseline))
                if paired and (alone or index > 0)
                else None,
            }
        )
        for index, report in enumerate(reports)
    ]


def _mismatch(first: Report, second: Report) -> str | None:
    shared_models = first.metric_models.keys() & second.metric_models.keys()
    agreements = {
        "their suite": first.suite == second.suite,
        "the scorer's version": first.scorer_version == second.scorer_version,
        "the files scored": first.column("id") == second.column("id"),
        # Two copies of a standard suite have each passed its fingerprint.
        "the suite's audio": first.data_sha256 == second.data_sha256 or first.suite.name in definitions(),
        "a metric's model": all(
            first.metric_models[name] == second.metric_models[name] for name in shared_models
        ),
    }
    return next((subject for subject, agreed in agreements.items() if not agreed), None)
