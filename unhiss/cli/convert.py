"""Turn a .pt state dict into a checkpoint that can be run, published and submitted."""

import argparse
from pathlib import Path

from unhiss.errors import UnhissError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IN", help="a state dict saved by torch or safetensors")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="OUT", help="default: IN, ending in .safetensors"
    )
    parser.add_argument(
        "--model", default="amusepp", help="whose network the weights are for (default: amusepp)"
    )
    parser.add_argument("--preset", help="one of that model's presets, such as paper")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a network setting",
    )
    parser.add_argument("--half", action="store_true", help="store float16, at half the size")
    parser.add_argument("--overwrite", action="store_true", help="replace OUT if it exists")


def run(arguments: argparse.Namespace) -> None:
    target = arguments.output or arguments.source.with_suffix(".safetensors")
    if target.exists() and not arguments.overwrite:
        raise UnhissError(f"{target} exists; name another with -o, or add --overwrite")
    from unhiss.enhancers.convert import convert
    from unhiss.training.plan import make_plan

    changes = [f"network.{change.removeprefix('network.')}" for change in arguments.set]
    like = make_plan(arguments.model, arguments.preset, changes).network
    convert(arguments.source, target, like, half=arguments.half)
    print(f"Wrote {target}")
