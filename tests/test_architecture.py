"""Imports point one way, and each big library stays in its own corner."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "unhiss"
LAYERS = ["audio", "mamba", "networks", "enhancers", "scoring", "training", "board", "web", "bench", "cli"]
CORNERS = {
    "gradio": "web",
    "sqlalchemy": "board",
    "numba": "mamba/cpu",
    "mamba_ssm": "mamba/gpu/library.py",
    "triton": "mamba/gpu",
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_what_it_may(layer):
    above = LAYERS[LAYERS.index(layer) + 1 :]
    for path in (PACKAGE / layer).rglob("*.py"):
        place = path.relative_to(PACKAGE).as_posix()
        for top, *rest in imports(path):
            assert place.startswith(CORNERS.get(top, "")), f"{place} imports {top}"
            assert not (top == "unhiss" and rest and rest[0] in above), f"{place} imports {rest[0]}"
