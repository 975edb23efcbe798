"""The one place that chooses a device, and the code that runs on it."""

import functools
import importlib.util
import os
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from unhiss.cores import available_cores
from unhiss.errors import UnhissError
from unhiss.mamba import reference

_CHOICES = ("auto", "reference", "cpu", "cuda")


class Operations(NamedTuple):
    mamba: Callable[[Tensor, reference.LayerWeights, reference.Directions], Tensor]
    norm_prelu: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor] = reference.norm_prelu


def _choice() -> str:
    choice = os.environ.get("UNHISS_BACKEND", "").strip().lower() or "auto"
    if choice not in _CHOICES:
        raise UnhissError(f"UNHISS_BACKEND is {choice!r}, but must be one of {', '.join(_CHOICES)}")
    return choice


def default_device() -> torch.device:
    choice = _choice()
    if choice != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if choice == "cuda":
        raise UnhissError("UNHISS_BACKEND is cuda, but torch finds no CUDA device")
    return torch.device("cpu")


def limit_threads(count: int | None = None) -> None:
    """Uses `count` threads. By default, no more than torch has already or than the CPU quota allows."""
    torch.set_num_threads(count or min(torch.get_num_threads(), available_cores()))


@functools.cache
def _load(device_type: str) -> Operations:
    if device_type == "cpu":
        from unhiss.mamba.cpu import adapter, norm

        return Operations(adapter.mamba, norm.norm_prelu)
    if device_type == "cuda" and importlib.util.find_spec("mamba_ssm"):
        from unhiss.mamba import cuda

        return Operations(cuda.mamba)
    return Operations(reference.mamba)


def operations_for(tensor: Tensor) -> Operations:
    plain = _choice() == "reference" or tensor.dtype == torch.float64
    return _load("reference" if plain else tensor.device.type)
