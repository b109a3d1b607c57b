r"""Compares a predictor with its model alone, relation by relation."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .._budgets import Budget, until
from .._progress import tracked
from ..graph import Adjacency
from ._examples import relation_shares
from ._held_out import HeldOutFacts
from ._odds import FactOdds
from ._paths import chunks
from ._ranks import with_inverses
from ._targets import scores_of

_NUM_FACTS, _MIN_FACTS_A_RELATION = 4000, 8
# The time is checked after so many facts, which are sorted by relation.
_FACTS_A_ROUND = 200
# A smaller loss of MRR is no reason for a relation to give up its rules.
_MIN_LOSS = 0.005


def check_relations(
    odds: FactOdds,
    held_out: HeldOutFacts,
    names: Sequence[str],
    follow_model: Callable[[Tensor], None],
    effort: float,
    budget: Budget,
) -> list[dict[str, Any]]:
    r"""Lets the relations that rank held-out facts worse than the model
    follow the model, if that does better. Returns a row for each relation
    that has such facts. Its figures leave out the single gaps, which a fact
    between the same two entities may give away."""
    relations = held_out.facts[:, 1] // 2
    order = _in_turns(relations, odds.slots.kinds.num_facts[::2], effort)
    hidden = Adjacency.of(held_out.facts, odds.index.num_nodes, 2 * len(names))
    starts = range(0, len(order), _FACTS_A_ROUND)
    found = np.concatenate(
        [
            _reciprocal_ranks(
                odds, held_out.facts[order[at : at + _FACTS_A_ROUND]], hidden
            )
            for at in until(budget.deadline(0.7), tracked(starts, 'Checking'))
        ]
    )
    order = order[: len(found)]
    facts, is_single = held_out.facts[order], held_out.is_single[order]
    by_relation = pd.Series(order).groupby(facts[:, 1] // 2).indices
    checked, samples = np.array([*by_relation]), [*by_relation.values()]
    predicted, by_model = ([x[rows] for rows in samples] for x in found.T)
    gains = [a - b for a, b in zip(predicted, by_model, strict=True)]
    is_worse = np.array([_is_loss(gain) for gain in gains])
    # A loss can be too noisy to show in any one relation, so the remaining
    # relations are also tested together.
    rest = [g for g, worse in zip(gains, is_worse, strict=True) if not worse]
    if rest and np.concatenate(rest).mean() < 0:
        is_worse |= np.array([gain.mean() < 0 for gain in gains])

    follows = torch.zeros(len(names), dtype=torch.bool)
    if is_worse.any():
        follows[checked[is_worse]] = True
        follow_model(follows.to(odds.device))
        again = [samples[place] for place in np.flatnonzero(is_worse)]
        ranks = _reciprocal_ranks(odds, facts[np.concatenate(again)], hidden)
        followed = np.split(ranks[:, 0], np.cumsum([*map(len, again)])[:-1])
        for place, values in zip(
            np.flatnonzero(is_worse), followed, strict=True
        ):
            if values.mean() > predicted[place].mean():
                predicted[place] = values
            else:
                follows[checked[place]] = False
        follow_model(follows.to(odds.device))
    rows = []
    for row, i in enumerate(checked.tolist()):
        counts = ~is_single[samples[row]]
        mrr, model_mrr = (
            float(values[row][counts].mean()) if counts.any() else None
            for values in (predicted, by_model)
        )
        rows.append(
            {
                'relation': names[i],
                'facts': int(counts.sum()),
                'mrr': mrr,
                'model_mrr': model_mrr,
                'follows_model': bool(follows[i]),
            }
        )
    return rows


def _in_turns(
    relations: np.ndarray, num_facts: np.ndarray, effort: float
) -> np.ndarray:
    r"""Chooses facts by their relations, in an order in which each relation
    has its share of those up to any point."""
    order = np.random.default_rng(0).permutation(len(relations))
    relations = relations[order]
    quota = effort * _NUM_FACTS * relation_shares(num_facts)
    quota = quota.clip(min=_MIN_FACTS_A_RELATION)[relations]
    turn = pd.Series(order).groupby(relations).cumcount().to_numpy() / quota
    return order[np.argsort(turn, stable=True)[: (turn < 1).sum()]]


@torch.no_grad()
def _reciprocal_ranks(
    odds: FactOdds, facts: np.ndarray, hidden: Adjacency
) -> np.ndarray:
    r"""Returns for each fact the mean over its two ends, by the predictor and
    by its model. The rivals are the targets that the predictor scores, without
    the stated and the ``hidden`` ones. An end that is no candidate has 0."""
    facts, size = with_inverses(facts), odds.index.num_nodes
    order, ranks = np.argsort(facts[:, 1]), np.full((len(facts), 2), np.inf)
    entities = odds.predictor.model.node_emb.weight
    for chunk in chunks(len(facts), odds.row_size):
        slots, answer = facts[order[chunk], :2], facts[order[chunk], 2]
        rows = odds.linear_odds(slots)
        starts = size * np.arange(len(slots))
        true = [
            start + hidden.tails(*slot)
            for start, slot in zip(starts, slots, strict=True)
        ]
        true.append(rows.firings.cell[rows.firings.stated])
        filtered = rows.targets.locate(np.concatenate(true))[1]
        found, cells = rows.targets.locate(starts + answer)
        by_model = scores_of(
            rows.queries[:, 0].contiguous(), entities, rows.targets
        )
        for column, table in enumerate((odds.refined(rows)[0], by_model)):
            scores = table.cpu().numpy()
            own = scores.flat[cells][:, None]
            scores.flat[filtered] = np.nan
            scores = scores[found]
            halves = (scores > own).sum(axis=1) + (scores >= own).sum(axis=1)
            ranks[order[chunk][found], column] = 1 + halves / 2
    return (1 / ranks).reshape(2, -1, 2).mean(axis=0)


def _is_loss(gains: np.ndarray) -> bool:
    r"""Whether the mean gain is clearly and notably below zero."""
    if len(gains) < 2:
        return False
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    return gains.mean() < -max(error, _MIN_LOSS)
