r"""The part of the entity table that one rank holds."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn import Module, Parameter

from ..._processes import group_for, rank, world_size
from ...graph import KnowledgeGraph
from .._settings import Settings, can_be_sharded

TABLE = 'node_emb.weight'
_VALUES_A_MESSAGE = 2**24


class RemoteRows(NamedTuple):
    r"""The ``rows`` that a rank has received, and the ids within its shard of
    those that it has ``sent``. The counts are per rank."""

    rows: Tensor
    num_received: list[int]
    sent: Tensor
    num_sent: list[int]


class Shard:
    r"""A ``model`` whose table has only the entities from ``start`` to
    ``end``. All ranks must call :meth:`gather_rows`, :meth:`scatter_grads`
    and :meth:`joined` together."""

    def __init__(self, settings: Settings, graph: KnowledgeGraph) -> None:
        self.num_nodes, count = graph.num_nodes, world_size()
        self._bounds = [self.num_nodes * i // count for i in range(count + 1)]
        self.start, self.end = self._bounds[rank() : rank() + 2]
        # Each rank has another seed. DDP later copies the first rank's weights
        # to the others, except for the table.
        with torch.random.fork_rng(devices=[]):
            seed = hash((settings.seed, rank())) % 2**63
            torch.default_generator.manual_seed(seed)
            self.model: Any = settings.bare_model(graph, self.end - self.start)

    @property
    def table(self) -> Parameter:
        return self.model.node_emb.weight

    def gather_rows(self, entities: Tensor) -> RemoteRows:
        r"""Fetches the rows of sorted, distinct entities, given on the CPU."""
        edges = torch.searchsorted(entities, torch.tensor(self._bounds))
        ones = [1] * world_size()
        num_received = edges.diff().tolist()
        num_sent = _exchange(edges.diff(), ones, ones).tolist()
        sent = _exchange(entities, num_received, num_sent) - self.start
        sent = sent.to(self.table.device)
        local = self.table.detach().index_select(0, sent)
        rows = _exchange(local, num_sent, num_received)
        return RemoteRows(rows, num_received, sent, num_sent)

    def scatter_grads(self, remote: RemoteRows, grad: Tensor) -> None:
        r"""Sends the gathered rows' gradient to their owners, and sets the
        table's gradient to the sum of what arrives."""
        values = _exchange(grad, remote.num_received, remote.num_sent)
        self.table.grad = torch.sparse_coo_tensor(
            remote.sent[None], values, self.table.shape, check_invariants=False
        )

    @contextmanager
    def replaced_by(self, rows: Tensor) -> Iterator[Parameter]:
        r"""Makes the model one of a graph with only these entities."""
        model, table = self.model, self.table
        model.node_emb.weight = Parameter(rows, table.requires_grad)
        model.num_nodes = len(rows)
        try:
            yield model.node_emb.weight
        finally:
            model.node_emb.weight, model.num_nodes = table, len(table)

    def part_of(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        r"""Undoes :meth:`joined`."""
        local = slice(self.start, self.end)
        return tensors | {
            name: tensors[name][local] for name in _rows(tensors)
        }

    def joined(
        self, tensors: dict[str, Tensor], folder: Path
    ) -> dict[str, Tensor]:
        r"""Gives the first rank the tensors of a model with all entities.
        Their rows lie in temporary files in ``folder``, and not in memory."""
        whole = dict(tensors)
        for name in _rows(tensors):
            local = tensors[name]
            size = max(1, _VALUES_A_MESSAGE // local.size(1))
            if rank() > 0:
                for rows in local.split(size):
                    dist.send(rows.cpu(), 0, group_for('cpu'))
                continue
            shape = self.num_nodes, local.size(1)
            with tempfile.TemporaryFile(dir=folder) as file:
                array = np.memmap(file, np.float32, 'w+', shape=shape)
            whole[name] = torch.from_numpy(array)
            whole[name][: self.end] = local
            for sender, (start, end) in enumerate(
                pairwise(self._bounds[1:]), 1
            ):
                for rows in whole[name][start:end].split(size):
                    dist.recv(rows, sender, group_for('cpu'))
        return whole


def model_and_shard(
    settings: Settings, graph: KnowledgeGraph
) -> tuple[Module, Shard | None]:
    if settings.sharded and not can_be_sharded(settings):
        raise ValueError(
            "'sharded' needs the model 'scone', 'arcone' or 'complex' with "
            'sparse=true, and a built-in optimiser'
        )
    if settings.sharded and world_size() > 1:
        shard = Shard(settings, graph)
        return shard.model, shard
    return settings.seeded_model(graph), None


def _rows(tensors: dict[str, Tensor]) -> list[str]:
    r"""The names of the table and of its moments."""
    return sorted(n for n, x in tensors.items() if TABLE in n and x.dim() == 2)


def _exchange(x: Tensor, sent: list[int], received: list[int]) -> Tensor:
    out = x.new_empty(sum(received), *x.shape[1:])
    dist.all_to_all_single(
        out, x.contiguous(), received, sent, group_for(x.device)
    )
    return out
