r"""Batches of facts, which train a one-hop predictor."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..graph import KnowledgeGraph
from ._negatives import filled_up
from ._settings import BatchSettings

# The number of candidates is a multiple of this, since a GPU records a graph,
# and a CPU compiles a product, for each size that it meets.
_CANDIDATE_STEP = 64


class FactBatch(NamedTuple):
    r"""The arguments of :meth:`torch_geometric_scone.models.ComplEx.loss`."""

    head_index: Tensor
    rel_type: Tensor
    tail_index: Tensor
    candidates: Tensor | None
    log_chance: Tensor | None

    def to(self, device: torch.device | str) -> 'FactBatch':
        r"""Moves the batch to a device."""
        return self.apply(lambda x: x.to(device, non_blocking=True))

    @property
    def weight(self) -> Tensor:
        return torch.ones_like(self.rel_type, dtype=torch.float32)

    def tensors(self) -> list[Tensor]:
        return [x for x in self if x is not None]

    def apply(self, function: Callable[[Tensor], Tensor]) -> 'FactBatch':
        fields: list[Any] = [x if x is None else function(x) for x in self]
        return FactBatch(*fields)


class FactEpochs:
    r"""Epochs over the training facts.

    A batch's own heads and tails are its hard negatives, since they are drawn
    as often as they are answers. Uniform ones join them.
    """

    def __init__(self, graph: KnowledgeGraph, settings: BatchSettings) -> None:
        self.facts, self.settings = graph.facts['train'], settings
        self.num_nodes = graph.num_nodes
        ends = self.facts[:, ::2].ravel()
        self.num_batches = math.ceil(len(self.facts) / settings.batch_size)
        degree = np.bincount(ends, minlength=self.num_nodes)
        self.popularity = degree / max(1, self.num_batches)
        self.shuffled = functools.lru_cache(maxsize=2)(self._shuffle)

    def batch(self, turn: int, rng: np.random.Generator) -> FactBatch:
        count, per_epoch = self.settings.num_negatives, self.num_batches
        epoch, number = divmod(turn, per_epoch)
        facts = self.facts[self.shuffled(epoch)[number::per_epoch]]
        head, relation, tail = map(torch.from_numpy, facts.T.copy())
        if count >= self.num_nodes:
            return FactBatch(head, relation, tail, None, None)

        ends = np.unique(facts[:, ::2])
        total = -(-(len(ends) + count) // _CANDIDATE_STEP) * _CANDIDATE_STEP
        total = min(total, self.num_nodes)
        drawn = filled_up(ends, total, self.popularity, rng)
        return FactBatch(head, relation, tail, *map(torch.from_numpy, drawn))

    def _shuffle(self, epoch: int) -> np.ndarray:
        rng = np.random.default_rng((self.settings.seed, epoch, 3))
        return rng.permutation(len(self.facts))
