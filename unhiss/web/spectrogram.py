"""Spectrograms that share one colour scale and are small enough to send quickly."""

import json

import numpy as np
import plotly.colors
import plotly.graph_objects as go
from gradio.components.plot import PlotData
from numpy.lib.stride_tricks import sliding_window_view

from unhiss.audio.limits import Samples

FLOOR_DB = -80
COLOURS = plotly.colors.sequential.Magma
_WINDOW_SECONDS = 0.032
_SHORTEST_HOP_SECONDS = 0.006
_MAX_COLUMNS = 800
_MAX_ROWS = 260
_TOP_HZ = 24_000
_CONFIG = {
    "displaylogo": False,
    "showTips": False,
    "doubleClick": "autosize",
    "modeBarButtons": [["zoom2d", "pan2d", "autoScale2d", "toImage"]],
}


def loudest(audio: Samples, sample_rate: int) -> float:
    """The power that the top of the colour scale stands for. Taken from the input, for every plot."""
    return max(float(_power(audio - audio.mean(), sample_rate)[0].max()), 1e-20)


def spectrogram(audio: Samples, sample_rate: int, top_power: float, start: float = 0) -> PlotData:
    """Mono audio, in whole decibels below `top_power`, on a time axis that begins at `start`."""
    power, column_seconds, row_hz = _power(audio, sample_rate)
    levels = 10 * np.log10(np.clip(power.T / top_power, 10 ** (FLOOR_DB / 10), 1))
    heatmap = go.Heatmap(
        z=np.rint(levels).astype(np.int8),
        x0=start + column_seconds / 2,
        dx=column_seconds,
        y0=row_hz / 2000,
        dy=row_hz / 1000,
        zmin=FLOOR_DB,
        zmax=0,
        zsmooth="fast",
        colorscale=COLOURS,
        showscale=False,
        hovertemplate="%{x:.2f} s, %{y:.2f} kHz: %{z} dB<extra></extra>",
    )
    axis = {"showgrid": False, "zeroline": False, "ticks": "outside", "ticklen": 3, "automargin": False}
    layout = go.Layout(
        template="none",
        height=190,
        margin={"l": 46, "r": 8, "t": 4, "b": 22},
        paper_bgcolor="rgba(0,0,0,0)",
        plot_bgcolor=COLOURS[0],
        font={"size": 11},
        xaxis=axis | {"ticksuffix": " s"},
        yaxis=axis | {"ticksuffix": " kHz", "nticks": 5},
        modebar={"bgcolor": "rgba(0,0,0,0.6)", "color": "#ccc", "activecolor": "#fff"},
    )
    # Gradio hands a "config" key on to Plotly, but a Figure has no place for one.
    figure = go.Figure(heatmap, layout).to_plotly_json() | {"config": _CONFIG}
    return PlotData(type="plotly", plot=json.dumps(figure))


def _power(audio: Samples, sample_rate: int) -> tuple[np.ndarray, float, float]:
    """(columns, rows) of power, with each column's length in seconds and each row's height in Hz."""
    size = 2 * round(_WINDOW_SECONDS * sample_rate / 2)
    hop = max(round(_SHORTEST_HOP_SECONDS * sample_rate), -(-len(audio) // _MAX_COLUMNS))
    # Frames are centred on their columns.
    padded = np.pad(audio, (size // 2, size // 2 + hop))[hop // 2 :]
    frames = sliding_window_view(padded, size)[: len(audio) : hop]
    spectrum = np.fft.rfft(frames * np.hanning(size).astype(np.float32))
    power = np.abs(spectrum[:, : min(size // 2, _TOP_HZ * size // sample_rate)]) ** 2
    merged = -(-power.shape[1] // _MAX_ROWS)
    rows = power.shape[1] // merged
    power = power[:, : rows * merged].reshape(len(power), rows, merged).mean(axis=2)
    return power, hop / sample_rate, merged * sample_rate / size
