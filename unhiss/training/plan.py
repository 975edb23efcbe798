"""From a model's name, a preset and the user's changes to a network and a recipe."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from pydantic import ValidationError

from unhiss.enhancers.catalogue import catalogue, find_weights
from unhiss.enhancers.checkpoint import TrainingRecord, load_checkpoint
from unhiss.enhancers.checkpoint_header import first_problem
from unhiss.errors import UnhissError
from unhiss.networks import ARCHITECTURES
from unhiss.networks.base import Network
from unhiss.training.objectives import OBJECTIVES
from unhiss.training.recipe import Recipe

_SHIPPED = "shipped"


@dataclass(frozen=True)
class Plan:
    network: Network
    recipe: Recipe
    earlier: TrainingRecord


def make_plan(
    model: str, preset: str | None = None, changes: Sequence[str] = (), init: str | None = None
) -> Plan:
    """A change reads like `recipe.rate=1e-3`. `init` names weights to start from, with their config."""
    trainable = {name: entry for name, entry in catalogue().items() if not entry.is_baseline}
    if model not in trainable:
        raise UnhissError(f"there is no trainable model {model!r}: choose from {', '.join(trainable)}")
    entry = trainable[model]
    presets = {_SHIPPED: {"network": entry.network, "recipe": entry.recipe}, **entry.presets}
    settings = _preset(presets, preset or _SHIPPED)
    start = load_checkpoint(find_weights(init), init) if init else None
    if start:
        if start.network.architecture != entry.architecture:
            raise UnhissError(
                f"{init} is a {start.network.architecture} network, and {model} a {entry.architecture}"
            )
        settings["network"] = start.network.config.model_dump()
    for change in changes:
        settings = _merged(settings, _parse(change))
    kind = ARCHITECTURES[entry.architecture]
    try:
        recipe = Recipe(**settings["recipe"])
        torch.manual_seed(recipe.seed)
        network = kind(kind.config_type(**settings["network"]))
    except ValidationError as error:
        raise UnhissError(f"the settings are wrong at {first_problem(error)}") from None
    except ValueError as error:
        raise UnhissError(f"the settings describe no network: {error}") from None
    if not isinstance(network, OBJECTIVES[recipe.objective].network_type):
        raise UnhissError(f"the {recipe.objective} objective cannot train {model}")
    if start:
        try:
            network.load_state_dict(start.network.state_dict())
        except RuntimeError:
            raise UnhissError(f"the weights of {init} do not fit the changed network") from None
    return Plan(network, recipe, start.training if start else TrainingRecord())


def _preset(presets: Mapping[str, dict[str, Any]], name: str) -> dict[str, Any]:
    if name not in presets:
        raise UnhissError(f"there is no preset {name!r}: choose from {', '.join(presets)}")
    own = dict(presets[name])
    base = own.pop("extends", None)
    return _merged(_preset(presets, base) if base else {"network": {}, "recipe": {}}, own)


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if nested else value
    return merged


def _parse(change: str) -> dict[str, Any]:
    key, equals, text = change.partition("=")
    if not equals or not key.startswith(("network.", "recipe.")):
        raise UnhissError(f"{change!r} does not read like recipe.rate=1e-3 or network.bands=64")
    value: Any
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text  # The shell has taken the quotes off a word.
    for part in reversed(key.strip().split(".")):
        value = {part: value}
    return value
