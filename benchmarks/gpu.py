"""Times the layer, a training step and cleaning on a GPU, beside mamba-ssm if it is installed.

python benchmarks/gpu.py [layers] [training] [cleaning]
"""

import contextlib
import importlib.util
import statistics
import sys
import time
from functools import partial
from unittest import mock

import numpy as np
import torch

import unhiss
from unhiss.mamba import backend, reference
from unhiss.mamba.layer import Mamba2
from unhiss.training.objectives import OBJECTIVES
from unhiss.training.plan import make_plan

MODELS = ("amusepp", "musepp", "matse", "semsb-paired")
# The layer's sizes, its input at a batch of eight 3 s crops, and its directions.
LAYERS = {
    "AMUSE++, along time": ((16, 16, 2, 16), (8, 48, 192), reference.BOTH),
    "MUSE++": ((16, 16, 2, 16), (8, 1, 9_216), reference.FORWARD),
    "SE-MSB": ((192, 16, 1, 32), (8, 1, 192), reference.FORWARD),
    "SE-MSB, paper preset": ((512, 128, 2, 64), (8, 1, 3_056), reference.FORWARD),
}


def milliseconds(work, repeats=9, rehearsals=1):
    """The median, after calls that compile kernels and record graphs."""
    times = []
    for _ in range(rehearsals + repeats):
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[rehearsals:])


def kernels():
    """By name, a context in which every layer runs on those kernels."""
    choices = {"ours": backend._gpu_operations(), "reference": backend.Operations(reference.mamba)}
    if importlib.util.find_spec("mamba_ssm"):
        from unhiss.mamba.gpu import library

        choices["mamba-ssm"] = backend.Operations(library.mamba)
    return {
        name: partial(mock.patch.object, backend, "_load", {"cuda": operations}.get)
        for name, operations in choices.items()
    }


def print_row(title, work, repeats=9):
    cells = []
    for name, chosen in kernels().items():
        with chosen():
            cells.append(f"{name} {milliseconds(work, 1 if name == 'reference' else repeats):.2f}")
    print(f"{title:30}", *cells, sep="  ", flush=True)


def forward_and_backward(layer, u, directions):
    with torch.autocast("cuda", torch.bfloat16):
        y = layer(u, directions)
    torch.autograd.grad(y, [u, *layer.parameters()], y)


def layers():
    print("One layer, forward and backward in bfloat16, ms")
    for title, (sizes, shape, directions) in LAYERS.items():
        u = torch.randn(*shape, sizes[0], device="cuda", requires_grad=True)
        print_row(title, partial(forward_and_backward, Mamba2(*sizes).cuda(), u, directions))


def training():
    print("One training step of the shipped recipe, without mixing, ms")
    for model in MODELS:
        cells = []
        for name, launching in (("replayed", contextlib.nullcontext()), ("launched", never_replayed())):
            plan = make_plan(model, init=model)
            objective = OBJECTIVES[plan.recipe.objective](plan.network.cuda(), plan.recipe).cuda()
            clean, noise = torch.randn(2, plan.recipe.batch, plan.recipe.crop, device="cuda")
            with launching:
                step = milliseconds(partial(objective.learn, clean, clean + noise), rehearsals=4)
            cells.append(f"{name} {step:.1f}")
        print(f"{model:16} batch {plan.recipe.batch:2}", *cells, sep="  ", flush=True)


def never_replayed():
    return mock.patch("unhiss.training.replay._REHEARSALS", sys.maxsize)


def cleaning():
    print("unhiss.enhance on an array at 16 kHz, ms")
    for model in MODELS:
        for seconds in (10, 600):
            audio = np.random.default_rng(0).normal(0, 0.05, 16_000 * seconds).astype(np.float32)
            time_taken = milliseconds(partial(unhiss.enhance, audio, 16_000, model), 3)
            print(f"{model:16} {seconds:3} s  {time_taken:.1f}", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (layers, training, cleaning)}
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    for name in sys.argv[1:] or parts:
        with kernels()["ours"]():
            parts[name]()
