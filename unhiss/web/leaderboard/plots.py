"""The tab's charts. Plotly reads some HTML in any text, so every name and label is escaped."""

import json
from collections.abc import Sequence
from html import escape
from typing import Any

from gradio.components.plot import PlotData

from unhiss.board import analysis
from unhiss.board.records import Ranking
from unhiss.board.standings import Standing
from unhiss.scoring.metrics import METRICS

COSTS = {
    "real_time_factor": "Seconds of work for each second of audio",
    "macs_per_second": "Multiply-accumulates for each second of audio",
    "parameters": "Parameters",
}
_MOST_LABELS = 15
# Readable on the light and on the dark page.
_OURS, _GREY, _GRID = "#6366f1", "#8a8a94", "rgba(138,138,148,0.2)"


def cost_plot(standings: Sequence[Standing], metric: str, cost: str) -> PlotData:
    """Ranked entries that were run here. A marker's area grows with the model's size."""
    summaries = [(each.entry.name, each.entry.summary or {}) for each in standings if each.rank]
    shown = [(_text(name), summary) for name, summary in summaries if (summary["efficiency"] or {}).get(cost)]
    sizes = [summary["efficiency"]["parameters"] for _, summary in shown]
    means = [summary["mean"][metric] for _, summary in shown]
    bounds = [
        summary["interval"].get(metric, (mean, mean)) for (_, summary), mean in zip(shown, means, strict=True)
    ]
    trace = {
        "type": "scatter",
        "mode": "markers+text",
        "x": [summary["efficiency"][cost] for _, summary in shown],
        "y": means,
        "error_y": _error_bars(means, bounds),
        "text": [name for name, _ in shown[:_MOST_LABELS]],
        "textposition": "middle right",
        "cliponaxis": False,
        "customdata": [[name, _text(summary["efficiency"]["hardware"])] for name, summary in shown],
        "marker": {"color": _OURS, "size": [8 + 22 * (size / max(1, *sizes)) ** 0.5 for size in sizes]},
        "hovertemplate": "%{customdata[0]}<br>%{y:.3f} at %{x:.3g}<br>%{customdata[1]}<extra></extra>",
    }
    return _plot([trace], {"title": {"text": COSTS[cost]}, "type": "log"}, metric)


def groups_plot(ranking: Ranking, name: str, scores: bytes, metric: str) -> PlotData:
    traces = []
    for title, table, colour in (("Unprocessed", ranking.unprocessed or b"", _GREY), (name, scores, _OURS)):
        found = [
            (grouping + " (dB)" * (grouping == "SNR"), _text(label), estimate)
            for grouping in ranking.groups
            for label, estimate in analysis.by_group(ranking, table, grouping, metric).items()
        ]
        means = [estimate.mean for *_, estimate in found]
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": _text(title),
                "x": [[grouping for grouping, *_ in found], [label for _, label, _ in found]],
                "y": means,
                "error_y": _error_bars(means, [(estimate.low, estimate.high) for *_, estimate in found]),
                "marker": {"color": colour, "size": 9},
            }
        )
    return _plot(traces, {"type": "multicategory", "dividercolor": _GRID}, metric)


def _text(text: str) -> str:
    return escape(text, quote=False)


def _error_bars(means: Sequence[float], bounds: Sequence[Sequence[float]]) -> dict[str, Any]:
    return {
        "array": [high - mean for mean, (_, high) in zip(means, bounds, strict=True)],
        "arrayminus": [mean - low for mean, (low, _) in zip(means, bounds, strict=True)],
        "thickness": 1,
        "color": _GREY,
    }


def _plot(traces: list[dict[str, Any]], xaxis: dict[str, Any], metric: str) -> PlotData:
    axis = {"gridcolor": _GRID, "zeroline": False, "automargin": True}
    layout = {
        "height": 380,
        "margin": {"l": 50, "r": 60, "t": 30, "b": 40},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"color": _GREY},
        "legend": {"orientation": "h", "y": 1.1},
        "xaxis": axis | xaxis,
        "yaxis": axis | {"title": {"text": METRICS[metric].title}},
    }
    return PlotData(
        type="plotly", plot=json.dumps({"data": traces, "layout": layout, "config": {"displaylogo": False}})
    )
