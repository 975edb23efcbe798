"""From a bare state dict to a checkpoint. This is the only place that unpickles, and no server calls it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from unhiss.enhancers.checkpoint import TrainingRecord, rebuild, save_checkpoint
from unhiss.errors import UnhissError
from unhiss.networks.base import Network

# Where training scripts keep the weights, and what wrappers put before their names.
_HOLDERS = ("state_dict", "model_state_dict", "model", "generator", "network")
_PREFIXES = ("module.", "_orig_mod.", "model.", "generator.", "network.")


def convert(source: Path, target: Path, like: Network, *, half: bool = False) -> None:
    """The weights must fit a network with the architecture and config of `like`."""
    network = rebuild(like.architecture, like.config.model_dump(), _read_weights(source), str(source))
    save_checkpoint(target, network, TrainingRecord(), half=half)


def _read_weights(path: Path) -> dict[str, torch.Tensor]:
    with path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
        file.seek(0)
        try:
            if is_safetensors:
                found: Any = safetensors.torch.load(file.read())
            else:
                found = torch.load(file, map_location="cpu", weights_only=True)
        # A damaged pickle can raise nearly anything.
        except Exception:
            raise UnhissError(
                f"{path} is damaged or holds more than weights; save the model's state_dict() alone"
            ) from None
    while isinstance(found, Mapping) and (holder := next((key for key in _HOLDERS if key in found), None)):
        found = found[holder]
    if not (isinstance(found, Mapping) and found and all(map(_is_weight, found.items()))):
        raise UnhissError(f"{path} holds no state dict")
    while prefix := next((each for each in _PREFIXES if all(key.startswith(each) for key in found)), None):
        found = {key.removeprefix(prefix): value for key, value in found.items()}
    return dict(found)


def _is_weight(item: tuple[object, object]) -> bool:
    key, value = item
    return isinstance(key, str) and isinstance(value, torch.Tensor) and value.layout == torch.strided
