r"""A graph's index on a device, read for a batch at a time."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..graph import Adjacency


class BatchEdges(NamedTuple):
    r"""The stated facts of one relation per row of a batch, as positions in
    a flattened :math:`(B, N)` tensor."""

    source: Tensor
    target: Tensor


class StatedFacts(torch.nn.Module):
    r"""On the CPU, its tensors are the arrays of ``index`` themselves."""

    node_ptr: Tensor
    relation: Tensor
    slot_ptr: Tensor
    tail: Tensor
    head: Tensor
    by_relation: Tensor
    relation_ptr: Tensor

    def __init__(self, index: Adjacency, num_relations: int) -> None:
        super().__init__()
        self.index, self.num_nodes = index, index.num_nodes
        order, ptr = index.slots_by_relation(num_relations)
        keep(self, **index._asdict())
        keep(self, head=index.slot_head, by_relation=order, relation_ptr=ptr)

    def edges(self, relation: Tensor) -> BatchEdges:
        row, place = spans(self.relation_ptr, relation)
        slots = self.by_relation.index_select(0, place)
        owner, fact = spans(self.slot_ptr, slots)
        start = row * self.num_nodes
        return BatchEdges(
            (start + self.head.index_select(0, slots)).index_select(0, owner),
            start.index_select(0, owner) + self.tail.index_select(0, fact),
        )

    def edges_from(self, cells: Tensor, relation: Tensor) -> BatchEdges:
        r"""Like :meth:`edges`, from some cells only."""
        row, source = np.divmod(cells.cpu().numpy(), self.num_nodes)
        parts = [
            np.stack(self.index.edges(each, source[row == at]))
            + at * self.num_nodes
            for at, each in enumerate(relation.tolist())
        ]
        ends = torch.from_numpy(np.concatenate(parts, axis=1))
        return BatchEdges(*ends.to(cells.device))

    def leaving(self, source: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        r"""For each fact of the sources: which of them it leaves, its
        relation and its tail."""
        row, slots = spans(self.node_ptr, source)
        owner, fact = spans(self.slot_ptr, slots)
        return row[owner], self.relation[slots][owner].long(), self.tail[fact]


def spans(ptr: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
    r"""Lists ``ptr[i]:ptr[i + 1]`` for each of ``ids``. Returns which of them
    every position belongs to, and the positions."""
    start = ptr.index_select(0, ids)
    counts = ptr[1:].index_select(0, ids) - start
    owner = torch.repeat_interleave(counts)
    shift = (start + counts - counts.cumsum(0)).index_select(0, owner)
    return owner, shift + torch.arange(len(owner), device=ptr.device)


def count_cells(cells: Tensor, num_rows: int, num_nodes: int) -> Tensor:
    return cells.bincount(minlength=num_rows * num_nodes).view(num_rows, -1)


def keep(module: torch.nn.Module, **arrays: np.ndarray) -> None:
    r"""Attaches arrays that move with a module but are not saved with it."""
    for name, array in arrays.items():
        module.register_buffer(name, torch.from_numpy(array), persistent=False)
