"""DNSMOS P.835: Microsoft's model from their `speechmos` package, without that package's librosa."""

import os
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from unhiss.scoring.metrics.signals import SAMPLE_RATE, Samples

_WINDOW_SECONDS = 9.01
_WINDOW = int(_WINDOW_SECONDS * SAMPLE_RATE)
# Microsoft's polynomials from the raw outputs to opinion scores: SIG, BAK, OVRL.
_CALIBRATIONS = (
    (-0.08397278, 1.22083953, 0.0052439),
    (-0.13166888, 1.60915514, -0.39604546),
    (-0.06766283, 1.11546468, 0.04602535),
)


def dnsmos(audio: Samples) -> list[float]:
    """SIG, BAK and OVRL. Costs about a third of a core-second for each second of audio beyond nine."""
    raw = np.concatenate([_session().run(None, {"input_1": window[None]})[0] for window in _windows(audio)])
    return [
        float(np.polyval(curve, output).mean()) for curve, output in zip(_CALIBRATIONS, raw.T, strict=True)
    ]


def _windows(audio: Samples) -> list[Samples]:
    while len(audio) < _WINDOW:
        audio = np.tile(audio, 2)
    seconds = range(int(len(audio) // SAMPLE_RATE - _WINDOW_SECONDS) + 1)
    windows = [audio[start * SAMPLE_RATE : int((start + _WINDOW_SECONDS) * SAMPLE_RATE)] for start in seconds]
    # Rounding leaves some windows a sample short. speechmos drops them, so its scores need the same here.
    return [window for window in windows if len(window) == _WINDOW]


@cache
def _session() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Files are scored in parallel, each on one core.
    options.intra_op_num_threads = 1
    model = files("speechmos").joinpath("dnsmos_models/sig_bak_ovr.onnx").read_bytes()
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
