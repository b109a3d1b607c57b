r"""Stated facts as tensors, gathered for a batch at a time."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..graph import by_relation


class Edges(NamedTuple):
    r"""The stated facts of one relation per row of a batch, as positions in
    a flattened :math:`(B, N)` tensor."""

    source: Tensor
    target: Tensor


class FactsByRelation(torch.nn.Module):
    ptr: Tensor
    ends: Tensor

    def __init__(
        self, facts: np.ndarray, num_nodes: int, num_relations: int
    ) -> None:
        super().__init__()
        self.num_nodes = num_nodes
        order, ptr = by_relation(facts, num_relations)
        keep(self, ptr=ptr, ends=facts[order][:, ::2].ravel())

    def forward(self, relation: Tensor) -> Edges:
        row, fact = spans(self.ptr, relation // 2)
        source = 2 * fact + (relation % 2).index_select(0, row)
        start = row * self.num_nodes
        return Edges(
            start + self.ends.index_select(0, source),
            start + self.ends.index_select(0, source ^ 1),
        )

    def sources(self, relation: int, target: int) -> Tensor:
        r"""The entities from which a stated fact leads to ``target``."""
        start, end = self.ptr[relation // 2 :][:2].tolist()
        ends, side = self.ends.view(-1, 2)[start:end], relation % 2
        return ends[ends[:, 1 - side] == target, side]


def spans(ptr: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
    r"""Lists ``ptr[i]:ptr[i + 1]`` for each of ``ids``. Returns which of them
    every position belongs to, and the positions."""
    start = ptr[ids]
    counts = ptr[ids + 1] - start
    owner = torch.repeat_interleave(counts)
    shift = (start + counts - counts.cumsum(0)).index_select(0, owner)
    return owner, shift + torch.arange(len(owner), device=ptr.device)


def count_cells(cells: Tensor, num_rows: int, num_nodes: int) -> Tensor:
    return cells.bincount(minlength=num_rows * num_nodes).view(num_rows, -1)


def keep(module: torch.nn.Module, **arrays: np.ndarray) -> None:
    r"""Attaches arrays that move with a module but are not saved with it."""
    for name, array in arrays.items():
        module.register_buffer(name, torch.from_numpy(array), persistent=False)
