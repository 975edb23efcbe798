"""The Models tab: what each model is, and what was measured of it."""

from collections import defaultdict
from html import escape

import gradio as gr

from unhiss.board.shipped_results import results_folder
from unhiss.enhancers.catalogue import Entry, catalogue
from unhiss.enhancers.checkpoint_header import WEIGHTS_FILE, CheckpointError, file_sha256, read_header
from unhiss.scoring.metrics import METRICS
from unhiss.scoring.report import Report
from unhiss.web import markup
from unhiss.web.models import has_weights
from unhiss.web.visit import REFERENCE_METRICS


def add_models_tab() -> None:
    entries = list(catalogue().values())
    paths = [path for entry in entries for path in sorted(results_folder().glob(f"*/{entry.name}.json"))]
    reports = [report for path in paths for report in Report.load_all(path)]
    gr.HTML(describe(entries, reports))


def describe(entries: list[Entry], reports: list[Report]) -> str:
    suites: dict[str, list[tuple[Entry, Report]]] = defaultdict(list)
    for entry in entries:
        # Scores of other weights than those that the page runs would describe another model.
        checksum = file_sha256(entry.folder / WEIGHTS_FILE) if has_weights(entry) else None
        checksum = entry.hub.sha256 if entry.hub else checksum
        for report in reports:
            if report.complete and (report.system.name, report.system.weights_sha256) == (
                entry.name,
                checksum,
            ):
                suites[report.suite.title].append((entry, report))
    tables = [_table(rows) for rows in sorted(suites.values(), key=lambda rows: rows[0][1].suite.synthetic)]
    none = "<p>No scores have been recorded for these weights. <code>unhiss eval</code> measures them.</p>"
    cards = "".join(map(_card, entries))
    scores = "".join(tables) or none
    return f'<div class="models"><div class="suites">{scores}</div><div class="grid">{cards}</div></div>'


def _card(entry: Entry) -> str:
    facts = {"Size": _size(entry), "Trained on": entry.trained_on, "Limits": entry.limits}
    listed = "".join(f"<dt>{name}</dt><dd>{escape(fact)}</dd>" for name, fact in facts.items() if fact)
    head = markup.heading(entry.title, entry.name)
    return f'<section class="card">{head}<p>{escape(entry.summary)}</p><dl>{listed}</dl></section>'


def _size(entry: Entry) -> str:
    if entry.is_baseline:
        return "No weights: a classical method."
    if not has_weights(entry):
        return "Fetched from the Hub at first use." if entry.hub else "Its weights are not installed here."
    weights = entry.folder / WEIGHTS_FILE
    try:
        header = read_header(weights, entry.name)
    except CheckpointError as error:
        return str(error)
    return f"{header.value_count / 1e6:.2f} million weights, {weights.stat().st_size / 1e6:.1f} MB."


def _table(rows: list[tuple[Entry, Report]]) -> str:
    suite = rows[0][1].suite
    columns = ["Model", *(METRICS[name].title for name in REFERENCE_METRICS), "GMAC/s", "Real-time factor"]
    hardware = "; ".join(sorted({report.efficiency.hardware for _, report in rows if report.efficiency}))
    note = f"Means of {suite.size} {'synthetic ' * suite.synthetic}files. Higher scores are better."
    if hardware:
        note += f" The real-time factor is seconds of work for each second of audio, on {hardware}."
    head = "".join(f'<th scope="col">{column}</th>' for column in columns)
    body = "".join(_row(*row) for row in rows)
    return (
        f'<section><h3>{escape(suite.title)}</h3><p class="detail">{escape(note)}</p>'
        f'<div class="scrolls" tabindex="0"><table><tr>{head}</tr>{body}</table></div></section>'
    )


def _row(entry: Entry, report: Report) -> str:
    cost = report.efficiency
    figures = [(report.mean.get(name), METRICS[name].decimals) for name in REFERENCE_METRICS]
    figures.append((cost.macs_per_second / 1e9 if cost and cost.macs_per_second else None, 2))
    figures.append((cost.real_time_factor if cost else None, 3))
    cells = "".join(
        f"<td>{'–' if figure is None else f'{figure:.{places}f}'}</td>" for figure, places in figures
    )
    return f'<tr><th scope="row">{escape(entry.title)}</th>{cells}</tr>'
