r"""What the processes that ``torchrun`` starts need to know of each other."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn import Module, Parameter
from torch.nn.parallel import DistributedDataParallel

T = TypeVar('T')

_gloo_groups: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def world_size() -> int:
    joined = dist.is_available() and dist.is_initialized()
    return dist.get_world_size() if joined else 1


def rank() -> int:
    return dist.get_rank() if world_size() > 1 else 0


def group_for(device: torch.device | str) -> dist.ProcessGroup | None:
    r"""The group that carries a device's tensors. If the caller's own takes
    none on the CPU, as with NCCL, all ranks add a Gloo group at first use."""
    if (
        torch.device(device).type != 'cpu'
        or 'cpu' in dist.get_backend_config()
    ):
        return None
    world = dist.group.WORLD
    if world not in _gloo_groups:
        _gloo_groups[world] = dist.new_group(backend='gloo')
    return _gloo_groups[world]


def reduce(tensor: Tensor, op: str) -> Tensor:
    r"""Combines a tensor over the ranks, in place, by ``SUM`` or ``MAX``."""
    if world_size() > 1:
        dist.all_reduce(
            tensor, getattr(dist.ReduceOp, op), group_for(tensor.device)
        )
    return tensor


def gather_objects(local: T) -> list[T]:
    r"""Returns every rank's object."""
    objects = [local] * world_size()
    if world_size() > 1:
        dist.all_gather_object(objects, local, group_for('cpu'))
    return objects


def distribute(
    module: Module, sparse: list[Parameter], may_skip_weights: bool
) -> Module:
    r"""Wraps a module in DDP, but for the tables with sparse gradients: DDP
    passes over what is frozen when it starts."""
    for table in sparse:
        table.requires_grad_(False)
    wrapped = DistributedDataParallel(
        module,
        process_group=group_for(next(module.parameters()).device),
        find_unused_parameters=may_skip_weights,
    )
    for table in sparse:
        table.requires_grad_(True)
    return wrapped


def average_sparse_gradients(tables: list[Parameter]) -> None:
    for table in tables:
        assert table.grad is not None
        # On the CPU, since Gloo sums sparse tensors and NCCL does not.
        total = reduce(table.grad.coalesce().cpu(), 'SUM')
        table.grad = (total / world_size()).to(table.device)


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    r"""Joins the other ranks, if there are any and the caller has not."""
    if int(os.environ.get('WORLD_SIZE', 1)) == 1 or dist.is_initialized():
        yield
        return
    if device.type == 'cuda':
        torch.cuda.set_device(device)
    # Gloo carries the ranks' small talk, which then never stalls a GPU.
    backend = 'cpu:gloo,cuda:nccl' if device.type == 'cuda' else 'gloo'
    dist.init_process_group(backend)
    try:
        yield
    finally:
        dist.destroy_process_group()


@contextmanager
def first_rank_first() -> Iterator[None]:
    r"""Lets rank 0 do work that the others then find done."""
    if rank() > 0:
        reduce(torch.zeros(1), 'SUM')
    yield
    if rank() == 0:
        reduce(torch.zeros(1), 'SUM')
