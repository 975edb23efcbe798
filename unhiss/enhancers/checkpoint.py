"""Saving a network as one file, and rebuilding it from that file alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from pydantic import ValidationError

from unhiss import networks
from unhiss.enhancers.checkpoint_header import (
    FORMAT_VERSION,
    METADATA_KEY,
    WEIGHTS_FILE,
    CheckpointError,
    Description,
    TrainingRecord,
    file_sha256,
    first_problem,
    read_header,
)
from unhiss.files import replacing
from unhiss.networks.base import Network

__all__ = ["Checkpoint", "TrainingRecord", "load_checkpoint", "rebuild", "save_checkpoint"]

# Windows and filter banks are made by the constructor, so the file's size does not bound them.
MAX_UNSAVED_VALUES = 50_000_000


@dataclass(frozen=True)
class Checkpoint:
    network: Network
    training: TrainingRecord
    sha256: str


def save_checkpoint(path: Path, network: Network, training: TrainingRecord, *, half: bool = False) -> None:
    """Writes atomically, and never writes weights that could not be loaded. `half` stores float16."""
    dtype = torch.float16 if half else torch.float32
    tensors = {
        key: value.to("cpu", dtype if value.is_floating_point() else None, copy=True).contiguous()
        for key, value in network.state_dict().items()
    }
    _check_finite(tensors, str(path))
    description = Description(
        format=FORMAT_VERSION,
        architecture=network.architecture,
        config=network.config.model_dump(mode="json"),
        training=training,
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        partial.write_bytes(safetensors.torch.save(tensors, {METADATA_KEY: description.model_dump_json()}))


def load_checkpoint(path: Path, label: str | None = None) -> Checkpoint:
    """Rebuilds the network, on the CPU, from a checkpoint or a folder that holds one."""
    path = path / WEIGHTS_FILE if path.is_dir() else path
    label = label or str(path)
    description = read_header(path, label).description
    network = rebuild(description.architecture, description.config, safetensors.torch.load_file(path), label)
    return Checkpoint(network, description.training, file_sha256(path))


def rebuild(
    architecture: str, settings: Mapping[str, Any], tensors: Mapping[str, torch.Tensor], label: str
) -> Network:
    """The network with exactly these weights. Nothing is allocated until they are known to fit it."""
    if architecture not in networks.ARCHITECTURES:
        known = ", ".join(networks.ARCHITECTURES)
        raise CheckpointError(label, f"its architecture {architecture[:40]!r} is none of {known}")
    network_type = networks.ARCHITECTURES[architecture]
    try:
        config = network_type.config_type.model_validate(settings)
        with torch.device("meta"):
            outline = network_type(config)
    except ValidationError as error:
        raise CheckpointError(label, f"its config is wrong at {first_problem(error)}") from None
    except (ValueError, ArithmeticError, RuntimeError) as error:
        raise CheckpointError(label, f"its config describes no network ({error})") from None
    _check_fit(outline, tensors, label)
    network = network_type(config)
    network.load_state_dict(tensors)
    _check_finite(network.state_dict(), label)
    return network


def _check_fit(outline: Network, tensors: Mapping[str, torch.Tensor], label: str) -> None:
    wanted = outline.state_dict()
    if missing := sorted(wanted.keys() - tensors.keys()):
        raise CheckpointError(label, f"it lacks {len(missing)} of the network's tensors, first {missing[0]}")
    if extra := sorted(tensors.keys() - wanted.keys()):
        raise CheckpointError(label, f"the network has no place for {len(extra)} tensors, first {extra[0]}")
    for key, place in wanted.items():
        found = tensors[key]
        if found.shape != place.shape:
            shapes = f"{tuple(found.shape)}, but its config needs {tuple(place.shape)}"
            raise CheckpointError(label, f"{key} has the shape {shapes}")
        if found.dtype != place.dtype and not (found.is_floating_point() and found.element_size() > 1):
            raise CheckpointError(label, f"{key} holds {found.dtype}, not {place.dtype}")
    if (
        sum(buffer.numel() for key, buffer in outline.named_buffers() if key not in wanted)
        > MAX_UNSAVED_VALUES
    ):
        raise CheckpointError(label, "its config asks for an absurd amount of memory")


def _check_finite(tensors: Mapping[str, torch.Tensor], label: str) -> None:
    for key, tensor in tensors.items():
        if not torch.isfinite(tensor).all():
            raise CheckpointError(label, f"{key} holds NaN or infinite values")
