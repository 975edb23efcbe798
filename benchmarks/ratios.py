"""The speed targets that need no browser. Each is a ratio of timings taken in turns, in this one run."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

import unhiss
from unhiss.bench.clock import elapsed, matmul_gflops
from unhiss.bench.interfaces import Interface
from unhiss.bench.recordings import Case, Recordings
from unhiss.bench.steps import seconds_per_step, step_times
from unhiss.enhancers.catalogue import catalogue, load_enhancer
from unhiss.enhancers.checkpoint import TrainingRecord, save_checkpoint
from unhiss.scoring.efficiency import describe_hardware
from unhiss.training.plan import make_plan

MODELS = [name for name, entry in catalogue().items() if not entry.is_baseline]
MONO, STEREO = Case(10), Case(10, 48_000, 2)
SAMPLING_STEPS = 4
Work = Callable[[], object]
Figures = Iterator[tuple[str, float]]

PESQ_ALONE = """
import pathlib, sys, pesq, soundfile
for clean in pathlib.Path(sys.argv[1], "clean").iterdir():
    pesq.pesq(16000, soundfile.read(clean)[0], soundfile.read(clean.parents[1] / "noisy" / clean.name)[0])
"""


def in_turns(*works: Work, rounds: int = 9) -> np.ndarray:
    """The best time of each. Taking turns gives all the same share of the machine's moods."""
    return np.min([[elapsed(work) for work in works] for _ in range(rounds)], axis=0)


def on_cores(count: int, work: Work) -> Work:
    return lambda: (torch.set_num_threads(count), work(), torch.set_num_threads(2))


def enhancing(model: str | Path, recordings: Recordings, case: Case) -> Work:
    return partial(unhiss.enhance, recordings.audio(case), case.sample_rate, model, steps=SAMPLING_STEPS)


def on_reference(work: Work) -> None:
    os.environ["UNHISS_BACKEND"] = "reference"
    work()
    del os.environ["UNHISS_BACKEND"]


def inference(recordings: Recordings) -> Figures:
    gflops, paper = matmul_gflops(), recordings.scratch / "paper.safetensors"
    yield "Matmul rate, GFLOP/s", gflops
    save_checkpoint(paper, make_plan("amusepp", "paper").network, TrainingRecord())
    (seconds,) = in_turns(enhancing(paper, recordings, MONO), rounds=4)
    needed = 2 * (load_enhancer(paper).macs_per_second() or 0) / 1e9 * MONO.seconds
    yield "Paper-size amusepp, share of the matmul rate", needed / seconds / gflops
    for model in MODELS:
        mono = enhancing(model, recordings, MONO)
        others = on_cores(1, mono), enhancing(model, recordings, STEREO), partial(on_reference, mono)
        two, one, stereo, reference = in_turns(mono, *others)
        yield f"{model}: real-time factor", two / MONO.seconds
        yield f"{model}: a second of audio, in GFLOP of matmul", two / MONO.seconds * gflops
        yield f"{model}: two cores against one", one / two
        yield f"{model}: stereo 48 kHz against mono 16 kHz", stereo / two
        yield f"{model}: kernels against the reference", reference / two


def training(recordings: Recordings) -> Figures:
    def step_time(model: str, cores: int) -> float:
        """A mean, since the time for mixing differs from step to step."""
        torch.set_num_threads(cores)
        return float(np.mean(step_times(model, recordings.source, 14)[2:]))

    for model in MODELS:
        one, two = np.min([[step_time(model, cores) for cores in (1, 2)] for _ in range(3)], axis=0)
        seconds = seconds_per_step(model)
        (inferred,) = in_turns(partial(unhiss.enhance, recordings.audio(Case(seconds)), 16_000, model))
        yield f"{model}: seconds of audio trained on a second", seconds / two
        yield f"{model}: a training step against inference", two / inferred
        yield f"{model}: two cores against one in training", one / two


def commands(recordings: Recordings) -> Figures:
    with Interface("amusepp", recordings) as shell:
        files = recordings.file(Case(3)), "-o", shell.folder / "cleaned.wav", "--overwrite"
        torch_alone = partial(subprocess.run, [sys.executable, "-c", "import torch"], check=True)
        enhance, imported = in_turns(partial(shell.command, "enhance", *files), torch_alone, rounds=4)
        yield "`unhiss enhance` on 3 s against importing torch", enhance / imported

        suite = recordings.suite(Case(1200))
        score = partial(shell.command, "eval", "--model", "noisy", "--data", suite, "--fresh")
        pesq = partial(subprocess.run, [sys.executable, "-c", PESQ_ALONE, suite], check=True)
        two, one, alone = in_turns(pinned(2, score), pinned(1, score), pinned(1, pesq), rounds=1)
        yield "Two cores against one in scoring", one / two
        yield "The eight metrics against PESQ alone", one / alone


def pinned(cores: int, work: Work) -> Work:
    """For work in child processes, which inherit the cores that they may use."""
    allowed = sorted(os.sched_getaffinity(0))
    return lambda: (os.sched_setaffinity(0, allowed[:cores]), work(), os.sched_setaffinity(0, allowed))


def main() -> None:
    parts = {part.__name__: part for part in (inference, training, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--data", type=Path, help="clean/ and noisy/ to use in place of the bundled suite")
    arguments = parser.parse_args()
    torch.set_num_threads(2)
    print(describe_hardware())
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["UNHISS_HOME"] = scratch
        for name in arguments.only:
            for label, figure in parts[name](Recordings(Path(scratch), arguments.data)):
                print(f"{figure:8.3g}  {label}", flush=True)


if __name__ == "__main__":
    main()
