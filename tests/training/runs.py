"""Tiny runs of `unhiss train`, and what they leave."""

import json

import torch

from unhiss.cli import main

TINY = [
    "network.depths=[1,1,1]",
    "network.bands=16",
    "recipe.batch=2",
    "recipe.crop=8000",
    "recipe.warmup_steps=0",
]
TINY_BRIDGE = [
    "network.width=32",
    "network.blocks=1",
    "network.states=4",
    "recipe.batch=2",
    "recipe.carried_rows=2",
    "recipe.crop=8000",
]


def options(data, out, steps, *changes):
    return ["--data", str(data), "--out", str(out), "--steps", str(steps), *(f"--set={c}" for c in changes)]


def train(data, out, steps, *changes, init=None):
    return main(
        [
            "train",
            "musepp",
            *options(data, out, steps, *TINY, *changes),
            *([f"--init={init}"] if init else []),
        ]
    )


def history(out):
    return [json.loads(line) for line in (out / "validation.jsonl").read_text().splitlines()]


def last_weights(out):
    state = torch.load(out / "resume.pt")["objective"]
    return torch.cat([value.flatten() for key, value in state.items() if key.startswith("network.")])
