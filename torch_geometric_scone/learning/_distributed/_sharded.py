r"""Updates and validates a model whose entities the ranks share out.

A batch names few entities. A rank gathers their rows, numbers them from zero,
and runs the unchanged model on that small table.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module

from ..._processes import gather_objects, rank, reduce, world_size
from ..._progress import tracked
from ..._ragged import Ragged, offsets
from ..._ranking import filtered_ranks
from ...batches import FactBatch, Loss, TrainBatch
from ...evaluation import (
    Answerable,
    RankedBatch,
    evaluation_mode,
    ranking_size,
)
from ...loader import gather
from ...models import mixed_softmaxes
from ...query import (
    AnsweredQueries,
    Operator,
    Plan,
    QueryArrays,
    make_plan,
    to_answered,
)
from .._settings import Settings
from .._updater import Updater
from ._shard import Shard


class ShardedUpdater(Updater):
    def __init__(
        self, shard: Shard, settings: Settings, loss: Loss | None = None
    ) -> None:
        self.shard = shard
        super().__init__(shard.model, settings, loss=loss)

    def _distributed(self, objective: Module) -> Module:
        # The table is hidden from DDP, which would copy the first rank's rows
        # over those of the others.
        with self.shard.replaced_by(self.shard.table[:1].clone()) as rows:
            rows.requires_grad_(False)
            return super()._distributed(objective)

    def _backward(self, batch: TrainBatch | FactBatch) -> Tensor:
        if isinstance(batch, FactBatch):
            entities, batch = _renumbered_facts(batch, self.shard.num_nodes)
        else:
            entities, batch = _renumbered_queries(batch)
        remote = self.shard.gather_rows(entities)
        with self.shard.replaced_by(remote.rows) as rows:
            loss = super()._backward(batch)
        if rows.grad is not None:
            self.shard.scatter_grads(
                remote, rows.grad.to_dense() / world_size()
            )
        return loss

    def _average_tables(self) -> None:
        r"""``scatter_grads`` has already averaged the gradient."""

    def _norm_of_tables(self, values: list[Tensor]) -> Tensor:
        return reduce(super()._norm_of_tables(values) ** 2, 'SUM').sqrt()

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        super().load_state_dict(self.shard.part_of(state))


@torch.no_grad()
def sharded_ranks(shard: Shard, chosen: Answerable) -> Iterator[RankedBatch]:
    r"""Each rank counts the rivals among its own entities, and the first one
    yields the results."""
    # All ranks need the same batch size, though shards may differ by a row.
    size = ranking_size(shard.num_nodes // world_size())
    with evaluation_mode(shard.model):
        for start in tracked(range(0, len(chosen.dataset), size), 'Ranking'):
            rows = range(len(chosen.dataset))[start : start + size]
            answered = to_answered(gather(chosen.dataset, rows))
            scores = _local_scores(shard, answered.queries)
            ranks = _ranks(scores, answered, shard.start)
            if rank() == 0:
                yield RankedBatch(answered, chosen.rows[rows], ranks, {})


def _local_scores(shard: Shard, queries: QueryArrays) -> Tensor:
    plan = make_plan(queries)
    entities = torch.cat(_anchors(plan)).unique()
    plan = _renumbered_plan(plan, entities).to(shard.table.device)
    with shard.replaced_by(shard.gather_rows(entities).rows):
        x = shard.model.execute(plan)
    if getattr(shard.model, 'union', None) != 'softmax':
        return shard.model.score_queries(plan, x, None)
    scores = shard.model.score(x, None)
    totals = torch.stack(gather_objects(scores.logsumexp(1, True).cpu()))
    return mixed_softmaxes(plan, scores, totals.logsumexp(0).to(scores))


def _ranks(
    scores: Tensor, answered: AnsweredQueries, start: int
) -> np.ndarray:
    answers, (count, width) = answered.answers, scores.shape
    row = np.arange(count).repeat(answers.counts)
    column = answers.values.astype(np.int64) - start
    is_local = (column >= 0) & (column < width)
    targets = scores.new_zeros(len(row))
    mask = torch.from_numpy(is_local).to(scores.device)
    targets[mask] = scores[row[is_local], column[is_local]]

    # Every answer gets a further column, with the score that its owner gave.
    place = np.arange(len(row)) - answers.ptr[row]
    further = scores.new_full((count, answers.counts.max()), torch.nan)
    further[row, place] = reduce(targets, 'SUM')
    scores[row[is_local], column[is_local]] = torch.nan
    easy = answered.easy_answers
    is_local = (easy.values >= start) & (easy.values < start + width)
    ranks = filtered_ranks(
        torch.cat([scores, further], dim=1),
        Ragged(width + place, answers.ptr),
        Ragged(easy.values[is_local] - start, offsets(is_local)[easy.ptr]),
    )
    return 1 + reduce(torch.from_numpy(ranks - 1), 'SUM').numpy()


def _anchors(plan: Plan) -> list[Tensor]:
    return [x for stage, _, x in plan.steps() if stage.op == Operator.ANCHOR]


def _renumbered_plan(plan: Plan, entities: Tensor) -> Plan:
    op, arg, ptr = plan.queries
    places = np.searchsorted(entities.numpy(), arg)
    queries = QueryArrays(
        op, np.where(op == Operator.ANCHOR, places, arg), ptr
    )
    plan = plan._replace(data=plan.data.clone(), queries=queries)
    for ids in _anchors(plan):
        ids.copy_(torch.searchsorted(entities, ids))
    return plan


def _renumbered_queries(batch: TrainBatch) -> tuple[Tensor, TrainBatch]:
    named = [batch.positive.flatten(), batch.negative.flatten()]
    entities = torch.cat([*_anchors(batch.plan), *named]).unique()
    return entities, batch._replace(
        plan=_renumbered_plan(batch.plan, entities),
        positive=torch.searchsorted(entities, batch.positive),
        negative=torch.searchsorted(entities, batch.negative),
    )


def _renumbered_facts(
    batch: FactBatch, num_nodes: int
) -> tuple[Tensor, FactBatch]:
    entities = batch.candidates
    if entities is None:
        return torch.arange(num_nodes), batch
    return entities, batch._replace(
        head_index=torch.searchsorted(entities, batch.head_index),
        tail_index=torch.searchsorted(entities, batch.tail_index),
        candidates=torch.arange(len(entities)),
    )
