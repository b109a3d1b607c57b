from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch_geometric.utils import scatter

from .._products import product
from ..functional import complex_product
from ..graph import Adjacency
from ._predictor import NUM_END_FEATURES, Predictor
from ._slots import LOG_COUNT, slot_features

# A softmax is summed over a slot's stated targets and this many of the
# relation's commonest. Over all entities, it could not be had for all slots.
_LANDMARKS = 16
_NO_SCORE = -28.0
_MAX_CACHED_VALUES, _VALUES_PER_SLOT = 2**28, NUM_END_FEATURES + 1
# So many stay in the cache of a CPU.
_GATHERED_VALUES = 2**17


class SlotTables:
    r"""The end features of every entity's slot of a relation, from ``NORM``
    on. A relation's table is made when it is first needed."""

    def __init__(self, predictor: Predictor, index: Adjacency) -> None:
        self.predictor, self.index = predictor, index
        self._log_degree = torch.from_numpy(np.log1p(index.degree)).float()
        self._cached: dict[int, tuple[Tensor, dict[Hashable, Tensor]]] = {}

    @property
    def device(self) -> torch.device:
        return self.predictor._bias.device

    def __call__(self, relations: Sequence[int]) -> Tensor:
        r"""Returns a tensor of shape :math:`(R, N, F)`."""
        return self.derived(relations, lambda _, table: table)

    def derived(
        self,
        relations: Sequence[int],
        make: Callable[[int, Tensor], Tensor],
        keys: Sequence[Hashable] | None = None,
    ) -> Tensor:
        r"""Stacks what ``make`` makes of each relation and its table. With a
        key, that is kept for as long as the table is."""
        cached = self._cached
        if new := sorted(set(relations) - cached.keys()):
            self._add(new)
        parts = []
        for number, relation in enumerate(relations):
            table, made = cached[relation]
            if keys is None:
                parts.append(make(relation, table.to(self.device)))
                continue
            if keys[number] not in made:
                made[keys[number]] = make(relation, table.to(self.device))
            parts.append(made[keys[number]].to(self.device))
        most = _MAX_CACHED_VALUES // (self.index.num_nodes * _VALUES_PER_SLOT)
        for relation in list(cached)[: -max(2, most)]:
            del cached[relation]
        return torch.stack(parts)

    def _add(self, relations: list[int]) -> None:
        describe = partial(slot_features, self.index)
        count = torch.get_num_threads()
        with ThreadPoolExecutor(count) as pool:
            for start in range(0, len(relations), count):
                some = relations[start : start + count]
                # Whole, or the pool would fight torch for the cores.
                features = list(pool.map(describe, some))
                for relation, x in zip(some, features, strict=True):
                    self._cached[relation] = self._describe(relation, x), {}

    @torch.no_grad()
    def _describe(self, relation: int, features: np.ndarray) -> Tensor:
        x = torch.from_numpy(features).to(self.device)
        lack = self.predictor._log_lack(x, x.new_tensor([relation]).long())
        stated, others = self._softmax_sums(relation)
        norm = torch.logaddexp(stated, others)
        columns = [norm, (stated - norm).exp(), lack, x[:, LOG_COUNT]]
        return torch.stack([*columns, self._log_degree.to(x)], dim=1)

    def _softmax_sums(self, relation: int) -> tuple[Tensor, Tensor]:
        r"""The logs of each slot's sum over its stated targets, and over the
        other landmarks."""
        index, model = self.index, self.predictor.model
        entities = model.node_emb.weight
        factor = model.rel_emb.weight[relation].unsqueeze(0)
        ends = np.stack(index.edges(relation))
        head, tail = torch.from_numpy(ends).to(self.device)

        popularity = tail.bincount(minlength=len(entities))
        # Ties go by id, so that every device picks the same ones.
        landmarks = popularity.argsort(descending=True, stable=True)
        landmarks = landmarks[:_LANDMARKS]
        keys = complex_product(factor, entities[landmarks], conjugate=True)
        scores = product(entities, keys.T)
        column = torch.full_like(popularity, -1)
        column[landmarks] = torch.arange(len(landmarks), device=self.device)
        is_landmark = column[tail] >= 0
        scores[head[is_landmark], column[tail[is_landmark]]] = _NO_SCORE

        size = _GATHERED_VALUES if entities.is_cpu else 2**26
        size = max(1, size // entities.size(1))
        own = torch.cat(
            [
                (complex_product(entities[h], factor) * entities[t]).sum(dim=1)
                for h, t in zip(
                    head.split(size), tail.split(size), strict=True
                )
            ]
        )
        highest = scatter(own, head, dim_size=len(entities), reduce='max')
        total = scatter((own - highest[head]).exp(), head, 0, len(entities))
        return total.log() + highest, scores.logsumexp(dim=1)
