"""The one place that chooses a device, and the code that runs on it."""

import functools
import importlib.util
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from unhiss.cores import available_cores
from unhiss.errors import UnhissError
from unhiss.mamba import plain, reference
from unhiss.memory import keep_freed_memory

_CHOICES = ("auto", "reference", "cpu", "cuda")


class Operations(NamedTuple):
    mamba: Callable[[Tensor, Any, reference.Directions], Tensor]
    pack: Callable[[reference.LayerWeights], Any] = lambda weights: weights
    """Lays the weights out as `mamba` takes them."""
    norm_prelu: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor] = plain.norm_prelu
    layer_norm: Callable[[Tensor, Tensor, Tensor], Tensor] = plain.layer_norm
    convolve: Callable[[Tensor, Tensor, Tensor | None, int], Tensor] = plain.convolve
    attend: Callable[[Tensor, int], Tensor] = plain.attend
    compressed_distance: Callable[[Tensor, Tensor, float], Tensor] = plain.compressed_distance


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
        from unhiss.mamba.cpu import adapter, attention, compression, convolution, layer_norm, norm

        keep_freed_memory()
        return Operations(
            adapter.mamba,
            adapter.pack,
            norm.norm_prelu,
            layer_norm.layer_norm,
            convolution.convolve,
            attention.attend,
            compression.compressed_distance,
        )
    if device_type == "cuda" and importlib.util.find_spec("mamba_ssm"):
        from unhiss.mamba.gpu import library

        return Operations(library.mamba)
    if device_type == "cuda" and importlib.util.find_spec("triton"):
        return _gpu_operations()
    return Operations(reference.mamba)


def _gpu_operations() -> Operations:
    from unhiss.mamba.gpu import adapter, layer_norm

    return Operations(adapter.mamba, adapter.pack, layer_norm=layer_norm.layer_norm)


def operations_for(tensor: Tensor) -> Operations:
    is_plain = _choice() == "reference" or tensor.dtype in (torch.float64, torch.complex128)
    return _load("reference" if is_plain else tensor.device.type)
