"""The HTML of the page's small parts. Any text that a visitor could have chosen is escaped here."""

from html import escape
from pathlib import Path

from unhiss.scoring.metrics import METRICS
from unhiss.web import storage
from unhiss.web.spectrogram import COLOURS, FLOOR_DB
from unhiss.web.visit import Failure, Scores

_UNITS = {"si_sdr": " dB"}


def sentence(message: str) -> str:
    return escape(message.removesuffix(".") + ".")


def problem(message: str) -> str:
    return f'<p class="problem" role="alert">{sentence(message)}</p>' if message else ""


def heading(title: str, detail: str, busy: bool = False) -> str:
    return (
        f'<div class="card-head"><h3>{escape(title)}</h3>'
        f'<span role="status" class="detail{" busy" * busy}">{escape(detail)}</span></div>'
    )


def clock(seconds: float) -> str:
    """Such as "4.2 s", "3:05" or "1:02:03"."""
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, whole = divmod(round(seconds), 60)
    return f"{minutes}:{whole:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{whole:02}"


def player(file: Path, title: str, clip_id: str, start: float) -> str:
    return (
        f'<div class="player"><audio controls preload="none" src="{storage.url(file)}" data-clip="{clip_id}" '
        f'data-start="{start}" controlslist="nodownload noplaybackrate" aria-label="{escape(title)}"></audio>'
        f"{download(file, 'Download', title)}</div>"
    )


def download(file: Path, text: str, title: str) -> str:
    return (
        f'<a class="download" href="{storage.url(file)}" download="{escape(file.name)}" '
        f'aria-label="Download {escape(title)}">{escape(text)}</a>'
    )


def scores(found: Scores | None, before: Scores | None = None) -> str:
    """Each score, with its change from the input's where that is known."""
    if found is None:
        return '<p class="scores detail busy">Scoring</p>'
    if isinstance(found, Failure):
        return f'<p class="scores detail">No scores: {sentence(found.reason)}</p>'
    items = []
    for name, value in found.items():
        metric, change = METRICS[name], ""
        if isinstance(before, dict):
            gain = round(value - before[name], metric.decimals) or 0
            mood = "better" if gain > 0 else "worse" if gain < 0 else "same"
            change = f' <small class="{mood}">{gain:+.{metric.decimals}f}</small>'
        figure = f"<b>{value:.{metric.decimals}f}</b>{_UNITS.get(name, '')}"
        items.append(f"<div><dt>{metric.title}</dt><dd>{figure}{change}</dd></div>")
    return f'<dl class="scores">{"".join(items)}</dl>'


def legend() -> str:
    ramp = f'<i style="background: linear-gradient(to right, {", ".join(COLOURS)})"></i>'
    return (
        f'<div class="legend"><span>{FLOOR_DB} dB{ramp}0 dB, the loudest of the input</span>'
        '<span class="hint">Switching keeps your place (keys 1 to 9). '
        "Click a plot to play from there, drag to zoom, double-click to reset.</span></div>"
    )
