"""Timings that are taken within a Python process. Nothing heavy is imported before the clock starts."""

import math
import sys
import time

import unhiss
from unhiss.bench.clock import elapsed
from unhiss.bench.recordings import Case, Recordings


def enhancing(model: str, recordings: Recordings, case: Case, steps: int | None = None) -> float:
    audio = recordings.audio(case)
    return elapsed(lambda: unhiss.enhance(audio, case.sample_rate, model, steps=steps))


def training(model: str, recordings: Recordings, case: Case) -> float:
    """Steps that cover the case's length. Only a process's first call counts the setting up."""
    is_cold, start = "torch" not in sys.modules, time.perf_counter()
    from unhiss.bench.steps import seconds_per_step, step_times

    steps = math.ceil(case.seconds / seconds_per_step(model))
    times = step_times(model, recordings.source, steps if is_cold else steps + 1)
    return time.perf_counter() - start if is_cold else sum(times[1:])
