from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Module

from ..graph import asked_facts_hidden
from ..query import Plan, Prepared, Query, as_batch


class TrainBatch(NamedTuple):
    r"""Planned queries, with entities to contrast.

    :obj:`weight` and :obj:`ignore` are the losses' arguments of those names.
    With hard negatives, :obj:`negative` is sorted and holds the positives too,
    and :obj:`log_chance` is the log of the chance that each had to be drawn.
    """

    plan: Plan
    positive: Tensor
    negative: Tensor
    weight: Tensor
    ignore: Tensor | None
    log_chance: Tensor | None = None

    def to(self, device: torch.device | str) -> 'TrainBatch':
        r"""Moves the batch to a device."""
        return self.apply(lambda x: x.to(device, non_blocking=True))

    def scores(self, model: Module) -> tuple[Tensor, Tensor]:
        r"""Returns the model's scores of the positives and the negatives, from
        one call. A model that reads a graph is denied the asked facts."""
        if self.log_chance is not None:
            scores = self._call(model, self.negative)
            columns = torch.searchsorted(self.negative, self.positive)
            return scores.gather(1, columns), scores - self.log_chance
        if self.negative.dim() == 1:
            scores = self._call(model, self.positive, self.negative)
        else:
            both = torch.cat([self.positive, self.negative], dim=1)
            scores = self._call(model, both)
        sizes = [self.positive.size(1), self.negative.size(-1)]
        positive, negative = scores.split(sizes, dim=1)
        return positive, negative

    def _call(self, model: Module, *parts: Tensor) -> Tensor:
        query, size = as_batch(self.plan.queries), self.plan.num_queries
        candidates = parts[0]
        if len(parts) > 1:
            candidates = torch.cat([x.expand(size, -1) for x in parts], dim=1)
        Prepared(self.plan, candidates, parts).attach_to(query)
        with asked_facts_hidden(model, self.plan.queries, self.positive):
            return call_on(model, query, candidates)

    def tensors(self) -> list[Tensor]:
        return [self.plan.data, *(x for x in self[1:] if x is not None)]

    def apply(self, function: Callable[[Tensor], Tensor]) -> 'TrainBatch':
        plan = self.plan._replace(data=function(self.plan.data))
        rest: list[Any] = [x if x is None else function(x) for x in self[1:]]
        return TrainBatch(plan, *rest)


def call_on(model: Module, query: Query, candidates: Tensor) -> Tensor:
    r"""Scores candidates, also with a model that can only score all."""
    if getattr(model, 'takes_candidates', False):
        return model(query, candidates)
    scores = model(query)
    return scores.gather(1, candidates.expand(len(scores), -1))
