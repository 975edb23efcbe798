"""The tab's layout, and what keeps it up to date."""

from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from unhiss.board.records import Ranking
from unhiss.board.service import Board
from unhiss.board.standings import Standing
from unhiss.board.tables import ranking_rows, write_csv
from unhiss.scoring.metrics import DEFAULT_METRICS, METRICS
from unhiss.web import markup, storage
from unhiss.web.events import QUICK, shown_as_error
from unhiss.web.leaderboard import plots, tables
from unhiss.web.leaderboard.submit import SubmitForm

Updates = dict[Any, Any]

_POLL_SECONDS = 2
_MOST_UNRANKED = 50
_STYLE = """<style>
.board-table { --font-mono: var(--font); --input-text-size: 0.82rem; --text-md: 0.82rem; }
.board-table { font-variant-numeric: tabular-nums; }
#board-entry { overflow-wrap: anywhere; }
#board-entry dl { columns: 22rem; }
#board-entry dl > div { break-inside: avoid; }
</style>"""
_METHOD = (
    '<p class="detail">Entries are ranked in quality (PESQ, CSIG, CBAK, COVL), intelligibility (STOI, '
    "ESTOI) and fidelity (SI-SDR, SSNR), and ordered by the mean of the three ranks. <b>=</b> marks entries "
    "that a paired bootstrap test cannot separate, and ± is half the 95% interval. Select a row for more.</p>"
)
_REPORTED = (
    '<p class="detail"><b>Reported by their authors, not measured here</b>, so they are not ranked. On '
    "VoiceBank+DEMAND, most were trained on that benchmark's own pairs and noises; ours were not.</p>"
)
_COST_CHOICES = [("Speed", "real_time_factor"), ("Operations", "macs_per_second"), ("Size", "parameters")]


def private_paths(board: Board) -> list[str]:
    """What the server must never hand out, wherever the operator has put it."""
    return [str(path.resolve()) for path in (board.suite, board.database.file) if isinstance(path, Path)]


class LeaderboardTab:
    def __init__(self, board: Board) -> None:
        self.board = board
        rankings = board.rankings()
        with gr.Tab("Leaderboard") as tab:
            with gr.Row(elem_classes="inline"):
                self.ranking = gr.Dropdown(_choices(rankings), label="Ranking", filterable=False, scale=4)
                self.metric = _metric_choice()
                export = gr.Button("Export CSV", min_width=120)
            self.notice = gr.HTML(elem_id="board-notice")
            self.table = _dataframe("board-table", show_search="search", pinned_columns=2, max_chars=60)
            gr.HTML(_STYLE + _METHOD)
            self.queue = _dataframe("board-queue", label="Waiting and failed", visible=False, wrap=True)
            with gr.Tabs() as self.views:
                self._add_views()
            self.export_link = gr.HTML(elem_classes="unseen", elem_id="board-export")
        self.timer = gr.Timer(_POLL_SECONDS, active=False)
        self.shown = gr.State({})
        self._wire(tab, export)

    def _add_views(self) -> None:
        with gr.Tab("Quality and cost", id="cost"):
            self.cost = gr.Radio(_COST_CHOICES, value="real_time_factor", label="Against", container=False)
            self.cost_plot = gr.Plot(show_label=False, elem_id="board-cost")
            gr.HTML('<p class="detail">A larger marker is a larger model. Hover for its hardware.</p>')
        with gr.Tab("Submit", id="submit"):
            self.form = SubmitForm(self.board)
        with gr.Tab("Entry", id="entry"):
            self.entry = gr.Dropdown([], label="Entry to show")
            self.facts = gr.HTML(elem_id="board-entry")
            self.groups_plot = gr.Plot(show_label=False, elem_id="board-groups")
            self.groups = _dataframe("board-conditions")
        with gr.Tab("Compare two", id="compare"):
            with gr.Row():
                self.first, self.second = (
                    gr.Dropdown([], label=f"{which} entry") for which in ("First", "Second")
                )
            self.comparison = _dataframe("board-comparison")
        with gr.Tab("Reported in papers", id="published"):
            gr.HTML(_REPORTED)
            sets = tables.published_sets()
            test_set = gr.Dropdown(sets, label="Test set", filterable=False)
            published = _dataframe(
                "board-published", value=tables.published_table(sets[0]), show_search="search"
            )
            test_set.change(tables.published_table, test_set, published, **QUICK)

    def _wire(self, tab: gr.Tab, export: gr.Button) -> None:
        choices = [self.entry, self.first, self.second]
        inputs = [self.ranking, self.shown, self.form.watched, *choices]
        outputs = [
            self.ranking,
            self.notice,
            self.table,
            self.queue,
            self.form.status,
            self.timer,
            self.shown,
            *choices,
        ]
        gr.on([tab.select, self.ranking.input, self.timer.tick], self._refresh, inputs, outputs, **QUICK)
        for change in self.form.changes:
            change.then(self._refresh, inputs, outputs, **QUICK)
        self.table.select(self._open_row, None, [self.entry, self.views], **QUICK)
        views: tuple[tuple[Any, list[Any], list[Any]], ...] = (
            (self._show_cost, [self.metric, self.cost], [self.cost_plot]),
            (self._show_entry, [self.metric, self.entry], [self.facts, self.groups_plot, self.groups]),
            (self._show_comparison, [self.first, self.second], [self.comparison]),
        )
        for show, shown_by, targets in views:
            triggers = [self.table.change, *(each.change for each in shown_by)]
            gr.on(triggers, show, [self.ranking, *shown_by], targets, **QUICK)
        click_link = "() => setTimeout(() => document.querySelector('#board-export a').click(), 100)"
        exported = export.click(self._export, self.ranking, self.export_link, **QUICK)
        exported.success(None, js=click_link, api_visibility="private")

    def _refresh(self, ranking_id: str, shown: dict[str, Any], watched: str, *chosen: str | None) -> Updates:
        """Sends only what has changed, since a new table would undo the visitor's sorting."""
        with shown_as_error():
            rankings = {ranking.id: ranking for ranking in self.board.rankings()}
            mine = self.board.entries(id=watched) if watched else []
            done = {(entry.id, entry.ranking) for entry in mine if entry.status == "done"}
            # A watched entry that has just been scored should be seen, whichever ranking it is in.
            news = [id for id in rankings if (watched, id) in done - shown.get("done", set())]
            ranking = rankings[news[0] if news else ranking_id]
            standings = self.board.standings(ranking.id)
            unscored = self.board.entries(ranking=ranking.id, scored=False)
            busy = any(each.waiting and not rankings[each.ranking].notice for each in mine + unscored)
            notice = self.board.notice()
            queue = tables.queue_table(self.board, unscored[-_MOST_UNRANKED:])
            now = {"done": done, "rows": hash((ranking.id, *(each.entry.id for each in standings)))}
            updates: Updates = {
                self.notice: f'<p class="problem" role="status">{escape(notice)}</p>' if notice else "",
                self.queue: gr.Dataframe(queue, visible=bool(unscored)),
                self.timer: gr.Timer(active=busy),
                self.shown: now,
            }
            if watched:
                updates[self.form.status] = self.form.progress(watched)
        if ranking.id != ranking_id:
            updates[self.ranking] = ranking.id
        if now["rows"] != shown.get("rows"):
            updates |= self._new_rows(ranking, standings, chosen)
        return updates

    def _new_rows(
        self, ranking: Ranking, standings: list[Standing], chosen: tuple[str | None, ...]
    ) -> Updates:
        updates: Updates = {self.table: tables.ranking_table(ranking, standings)}
        ids = [standing.entry.id for standing in standings]
        names = [(standing.entry.name, standing.entry.id) for standing in standings]
        for dropdown, value, place in zip(
            (self.entry, self.first, self.second), chosen, (0, 0, 1), strict=True
        ):
            default = ids[min(place, len(ids) - 1)] if ids else None
            updates[dropdown] = gr.Dropdown(names, value=value if value in ids else default)
        return updates

    def _open_row(self, selected: gr.SelectData) -> tuple[str, gr.Tabs]:
        # The row's own id, since its position changes with sorting and searching.
        return selected.row_value[-1], gr.Tabs(selected="entry")

    def _show_cost(self, ranking_id: str, metric: str, cost: str) -> Any:
        with shown_as_error():
            return plots.cost_plot(self.board.standings(ranking_id), metric, cost)

    def _show_entry(self, ranking_id: str, metric: str, id: str | None) -> tuple[Any, ...]:
        with shown_as_error():
            ranking = self.board.ranking(ranking_id)
            standing = next((each for each in self.board.standings(ranking_id) if each.entry.id == id), None)
            found = self.board.results(ranking, [id or ""])
        if standing is None or not found:
            return "", None, None
        entry, scores = found[0]
        plot = plots.groups_plot(ranking, entry.name, scores, metric)
        return _facts(standing), plot, tables.groups_table(ranking, scores)

    def _show_comparison(self, ranking_id: str, first: str | None, second: str | None) -> Any:
        with shown_as_error():
            ranking = self.board.ranking(ranking_id)
            found = self.board.results(ranking, [first or "", second or ""])
        return tables.comparison_table(ranking, *found) if len(found) == 2 else None

    def _export(self, ranking_id: str) -> str:
        with shown_as_error():
            ranking = self.board.ranking(ranking_id)
            path = storage.new_folder() / "leaderboard.csv"
            write_csv(path, ranking, ranking_rows(self.board, ranking))
        return markup.download(path, path.name, "the leaderboard")


def _choices(rankings: list[Ranking]) -> list[tuple[str, str]]:
    return [(ranking.label, ranking.id) for ranking in rankings]


def _metric_choice() -> gr.Dropdown:
    choices = [(METRICS[name].title, name) for name in DEFAULT_METRICS]
    return gr.Dropdown(choices, label="Charts show", filterable=False, min_width=120)


def _dataframe(elem_id: str, **settings: Any) -> gr.Dataframe:
    return gr.Dataframe(
        elem_id=elem_id,
        elem_classes="board-table",
        interactive=False,
        type="array",
        latex_delimiters=[],
        buttons=[],
        **settings,
    )


def _facts(standing: Standing) -> str:
    entry, summary = standing.entry, standing.entry.summary or {}
    cost, system = summary["efficiency"], summary["system"]
    gains = ", ".join(f"{family} {gain:.1f}%" for family, gain in standing.families.items())
    facts = {
        "Not ranked, because": entry.flag,
        "Mean rank": standing.mean_rank and f"{standing.mean_rank:.2f}",
        "Share of the way from the unprocessed to the clean audio": gains,
        "Silent or broken outputs, scored at the floor": summary["floored"],
        "Delay removed, in samples at 16 kHz": system.get("delay_samples"),
        "Trained on": entry.trained_on or "not stated",
        "Source": entry.source,
        "Speed": cost and f"real-time factor {cost['real_time_factor']:.4f} on {cost['hardware']}",
        "Sampling": system["steps"] and f"{system['steps']} steps, seed {system['seed']}",
        "Weights, SHA-256": system["weights_sha256"],
        "Data, SHA-256": summary["data_sha256"],
    }
    listed = "".join(
        f"<div><dt>{name}</dt><dd>{escape(str(fact))}</dd></div>" for name, fact in facts.items() if fact
    )
    heading = markup.heading(entry.name, f"entry {entry.id}")
    return f'<div class="models"><section class="card">{heading}<dl>{listed}</dl></section></div>'
