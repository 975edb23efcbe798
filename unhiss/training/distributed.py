"""Several processes that train one model, each on its own rows. With one process, this does nothing."""

import importlib
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from unhiss.mamba.backend import default_device


@contextmanager
def joined() -> Iterator[None]:
    """Joins the other processes of torchrun, if that started this one."""
    on_gpu = default_device().type == "cuda"
    if on_gpu:
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    if not dist.is_torchelastic_launched():
        yield
        return
    with _group("nccl" if on_gpu else "gloo"):
        yield


@contextmanager
def joined_locally(store: Path, rank: int, size: int) -> Iterator[None]:
    # The first interface is the loopback. gloo would otherwise listen at the machine's public address.
    os.environ["GLOO_SOCKET_IFNAME"] = min(socket.if_nameindex())[1]
    with _group("gloo", store=dist.FileStore(str(store), size), rank=rank, world_size=size):
        yield


@contextmanager
def _group(backend: str, **meeting: Any) -> Iterator[None]:
    # Optimisers import this, and its default arguments would then keep the group alive. The group's threads
    # would outlast Python, and can abort a finished run.
    importlib.import_module("torch.distributed.nn.functional")
    # The others wait while the first validates, or decodes a corpus.
    dist.init_process_group(backend, timeout=timedelta(hours=2), **meeting)
    try:
        yield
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


def map_in_parts(work: Callable[[Tensor], Tensor], stacks: list[Tensor]) -> list[Tensor]:
    """Applies `work` to stacks that all processes hold alike, each process doing some of the rows.

    `work` must keep a stack's shape, and treat each row on its own.
    """
    if size() == 1:
        return [work(stack) for stack in stacks]
    parts, turn = [], rank()
    for stack in stacks:
        own = work(stack[turn :: size()])
        parts.append(own.new_zeros(stack.shape))
        parts[-1][turn :: size()] = own
        turn = (turn - len(stack)) % size()
    flat = torch.cat([part.flatten() for part in parts])
    dist.all_reduce(flat)
    pieces = flat.split([stack.numel() for stack in stacks])
    return [piece.view(stack.shape) for piece, stack in zip(pieces, stacks, strict=True)]


def from_first[T](value: T) -> T:
    """The first process's value, for decisions that all must take alike."""
    if size() == 1:
        return value
    holder: list[Any] = [value]
    dist.broadcast_object_list(holder)
    return holder[0]
