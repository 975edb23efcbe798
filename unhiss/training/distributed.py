"""Several processes under torchrun, each with its own batches. With one process, this does nothing."""

import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from unhiss.mamba.backend import default_device

T = TypeVar("T")


@contextmanager
def joined() -> Iterator[torch.device]:
    """Joins the other processes, and yields this one's device."""
    device = default_device()
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    if not dist.is_torchelastic_launched():
        yield device
        return
    # Optimisers import this, and its default arguments would then keep the group alive. The group's threads
    # would outlast Python, and can abort a finished run.
    importlib.import_module("torch.distributed.nn.functional")
    # The others wait while the first validates, or decodes a corpus.
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=2))
    try:
        yield device
    finally:
        dist.destroy_process_group()


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def mean(tensor: Tensor) -> Tensor:
    if size() > 1:
        dist.all_reduce(tensor)
        tensor /= size()
    return tensor


def from_first(value: T) -> T:
    """The first process's value, for decisions that all must take alike."""
    if size() == 1:
        return value
    holder: list[Any] = [value]
    dist.broadcast_object_list(holder)
    return holder[0]
