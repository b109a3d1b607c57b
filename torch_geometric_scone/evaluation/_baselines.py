r"""Two ways to rank facts that learn nothing, to compare a model with."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from ..graph import KnowledgeGraph

Baseline = Callable[[Tensor, Tensor], Tensor]


def popularity(graph: KnowledgeGraph, split: str) -> Baseline:
    r"""Scores a target by how many facts of the relation lead to it."""
    index = graph.adjacency(split)

    def score(source: Tensor, relation: Tensor) -> Tensor:
        counts = cache(lambda r: torch.from_numpy(index.counts(r ^ 1)).float())
        return torch.stack([counts(r) for r in relation.tolist()])

    return score


def common_neighbours(graph: KnowledgeGraph, split: str) -> Baseline:
    r"""Scores a target by how many entities are linked to it and to the
    source, by any relation. Those that the relation leads to come first."""
    index, size = graph.adjacency(split), graph.num_nodes
    head, _, tail = index.leaving()
    linked = sparse.csr_array(
        (np.ones(len(head), np.float32), (head, tail)), (size, size)
    )
    linked.data[:] = 1
    facts_to = popularity(graph, split)

    def score(source: Tensor, relation: Tensor) -> Tensor:
        counts = torch.from_numpy((linked[source.numpy()] @ linked).toarray())
        counts += counts.amax(dim=1, keepdim=True) * (
            facts_to(source, relation) > 0
        )
        return counts.scatter_(1, source.unsqueeze(1), -1)

    return score


BASELINES = {'popularity': popularity, 'common_neighbours': common_neighbours}
