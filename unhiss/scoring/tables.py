"""Reports laid out as tables, whatever the format in which they are then written."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from unhiss.scoring.metadata import SNR_COLUMN
from unhiss.scoring.metrics import METRICS
from unhiss.scoring.metrics.signals import SAMPLE_RATE
from unhiss.scoring.pairing import name_some
from unhiss.scoring.report import Report, Summary

UNPROCESSED = "Unprocessed"


@dataclass(frozen=True)
class Figure:
    value: float
    decimals: int = 0
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    """Only a difference has one."""

    @property
    def is_significant(self) -> bool:
        return self.p_value is not None and bool(
            self.interval and not self.interval[0] <= 0 <= self.interval[1]
        )


Cell = str | Figure | None


@dataclass(frozen=True)
class Table:
    title: str
    columns: dict[str, str]
    """Each column's key, for programs, and its heading, for people."""
    rows: list[dict[str, Cell]]
    notes: list[str] = field(default_factory=list)


def build_tables(reports: Sequence[Report], efficiency: bool = False) -> list[Table]:
    """For reports on the same files: the means, then whichever breakdowns and comparisons they carry."""
    labels = system_labels(reports)
    tables = [_means(reports, labels), *(_breakdown(reports, labels, column) for column in reports[0].by)]
    if any(report.comparison for report in reports):
        tables.append(_comparison(reports, labels))
    if efficiency:
        tables.append(_efficiency(reports, labels))
    return tables


def file_table(reports: Sequence[Report]) -> Table:
    """Every file's scores, for a spreadsheet."""
    sides = [(UNPROCESSED, reports[0].unprocessed), *zip(system_labels(reports), reports, strict=True)]
    rows: list[dict[str, Cell]] = [
        {"system": label, **{key: value if key == "id" else Figure(value) for key, value in row.items()}}
        for label, scores in sides
        for row in scores.files
    ]
    return Table(_suite_label(reports[0]), {key: key for row in rows for key in row}, rows)


def system_labels(reports: Sequence[Report]) -> list[str]:
    """Titles with their step counts, numbered where two would still read alike."""
    labels = [
        f"{system.title} ({_counted(system.steps, 'step')})" if system.steps else system.title
        for system in (report.system for report in reports)
    ]
    return [
        f"{label} #{labels[: index + 1].count(label)}" if labels.count(label) > 1 else label
        for index, label in enumerate(labels)
    ]


def _means(reports: Sequence[Report], labels: list[str]) -> Table:
    rows: list[dict[str, Cell]] = [{"system": UNPROCESSED, **_figures(reports[0].unprocessed)}]
    rows += [{"system": label, **_figures(report)} for report, label in _processed(reports, labels)]
    notes = ["± is half of the 95% bootstrap interval over files."] if reports[0].interval else []
    notes += [f"{METRICS[name].title} by {model}." for name, model in reports[0].metric_models.items()]
    notes += _faults("left out for every system", reports[0].left_out)
    notes += _faults(f"given the floor for {UNPROCESSED}", reports[0].unprocessed.floored)
    for report, label in _processed(reports, labels):
        notes += _faults(f"given the floor for {label}", report.floored)
        if delay := report.system.delay_samples:
            notes.append(f"{label} is scored without its delay of {1000 * delay / SAMPLE_RATE:g} ms.")
    return Table(_suite_label(reports[0]), {"system": "System", **_metric_columns(rows)}, rows, notes)


def _breakdown(reports: Sequence[Report], labels: list[str], column: str) -> Table:
    first = reports[0]
    sides = [(UNPROCESSED, first.breakdown(column, first.unprocessed))]
    sides += [(label, report.by[column]) for report, label in _processed(reports, labels)]
    rows: list[dict[str, Cell]] = [
        {"group": group, "system": label, "files": Figure(groups[group].count), **_figures(groups[group])}
        for group in first.by[column]
        for label, groups in sides
    ]
    heading = "SNR (dB)" if column == SNR_COLUMN else column
    columns = {"group": heading, "system": "System", "files": "Files", **_metric_columns(rows)}
    measured = (
        ["SNR is measured over each whole pair."] if column == SNR_COLUMN and first.snr_measured else []
    )
    return Table(f"{first.suite.title}, by {heading}", columns, rows, measured)


def _comparison(reports: Sequence[Report], labels: list[str]) -> Table:
    rows: list[dict[str, Cell]] = []
    for report, label in zip(reports, labels, strict=True):
        if report.comparison:
            figures = {
                name: Figure(found.mean, METRICS[name].decimals, (found.low, found.high), found.p_value)
                for name, found in report.comparison.difference.items()
            }
            rows.append({"system": label, "against": report.comparison.against, **figures})
    columns = {"system": "System", "against": "Minus", **_metric_columns(rows)}
    note = "* marks a difference whose 95% interval leaves out zero."
    return Table(f"{reports[0].suite.title}, paired differences", columns, rows, [note])


def _efficiency(reports: Sequence[Report], labels: list[str]) -> Table:
    rows: list[dict[str, Cell]] = [
        {
            "system": label,
            "parameters": Figure(cost.parameters),
            "gmacs_per_second": Figure(cost.macs_per_second / 1e9, 2) if cost.macs_per_second else None,
            "real_time_factor": Figure(cost.real_time_factor, 4),
            "files_per_second": Figure(cost.files_per_second, 1),
            "peak_memory_mb": Figure(cost.peak_memory_mb),
            "peak_gpu_memory_mb": Figure(cost.peak_gpu_memory_mb) if cost.peak_gpu_memory_mb else None,
            "hardware": cost.hardware,
        }
        for report, label in zip(reports, labels, strict=True)
        if (cost := report.efficiency)
    ]
    headings = ("System", "Parameters", "GMAC/s", "RTF", "Files/s", "Memory (MB)", "GPU (MB)", "Hardware")
    unknown = [label for report, label in zip(reports, labels, strict=True) if not report.efficiency]
    notes = [f"Not measured for audio made elsewhere: {name_some(unknown)}."] if unknown else []
    return Table("Efficiency", dict(zip(rows[0] if rows else (), headings, strict=False)), rows, notes)


def _processed(reports: Sequence[Report], labels: list[str]) -> list[tuple[Report, str]]:
    """Leaves out a system that would only repeat the unprocessed row, name and all."""
    return [
        (report, label)
        for report, label in zip(reports, labels, strict=True)
        if label != UNPROCESSED or report.files != report.unprocessed.files
    ]


def _figures(summary: Summary) -> dict[str, Cell]:
    return {
        name: Figure(mean, METRICS[name].decimals, summary.interval.get(name))
        for name, mean in summary.mean.items()
    }


def _metric_columns(rows: list[dict[str, Cell]]) -> dict[str, str]:
    return {key: METRICS[key].title for row in rows for key in row if key in METRICS}


def _suite_label(report: Report) -> str:
    whole = report.count == report.suite.size
    count = _counted(report.suite.size, "file")
    return f"{report.suite.title}: {count if whole else f'{report.count} of {count}'}"


def _faults(outcome: str, reasons: dict[str, str]) -> list[str]:
    listed = name_some((f"{name} ({reason})" for name, reason in reasons.items()), most=3)
    return [f"{_counted(len(reasons), 'file')} {outcome}: {listed}."] if reasons else []


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
