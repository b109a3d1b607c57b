r"""Compares a predictor with its model alone, relation by relation."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..graph import Adjacency
from ._examples import quotas
from ._gaps import Gaps
from ._odds import FactOdds
from ._ranks import RowScorer, fact_ranks, model_scores

_FACTS = 4000
_LEAST_LOSS = 0.005


def check_relations(
    odds: FactOdds,
    gaps: Gaps,
    names: Sequence[str],
    follow_model: Callable[[Tensor], None],
    effort: float,
) -> list[dict[str, Any]]:
    r"""Lets the relations that rank held-out facts worse than the model
    follow the model, if that does better. Returns a row for each relation
    that has such facts."""
    facts = gaps.facts[np.random.default_rng(0).permutation(len(gaps.facts))]
    quota = 2 * quotas(gaps, 2 * len(names), effort * _FACTS)
    own = [
        facts[facts[:, 1] == 2 * i][: int(quota[2 * i])]
        for i in range(len(names))
    ]
    true = np.concatenate([gaps.stated, gaps.facts])
    truth = Adjacency.of(true, odds.index.num_nodes, 2 * len(own))

    def reciprocal(
        score: RowScorer, relations: np.ndarray
    ) -> list[np.ndarray]:
        chosen = [own[i] for i in relations]
        held_out = np.concatenate(chosen)
        ranks = fact_ranks(score, held_out, truth, odds.device, progress=True)
        values = (1 / ranks).mean(axis=1)
        return np.split(values, np.cumsum([len(rows) for rows in chosen])[:-1])

    checked = np.flatnonzero([len(rows) for rows in own])
    ours = reciprocal(odds, checked)
    alone = reciprocal(model_scores(odds.predictor.model), checked)
    gains = [a - b for a, b in zip(ours, alone, strict=True)]
    is_worse = np.array([_is_loss(gain) for gain in gains])
    # Relations with too few facts to tell by themselves are told together.
    rest = [g for g, worse in zip(gains, is_worse, strict=True) if not worse]
    if rest and np.concatenate(rest).mean() < 0:
        is_worse |= np.array([gain.mean() < 0 for gain in gains])

    follows = torch.zeros(len(names), dtype=torch.bool)
    if is_worse.any():
        follows[checked[is_worse]] = True
        follow_model(follows.to(odds.device))
        plain = reciprocal(odds, checked[is_worse])
        for place, values in zip(np.flatnonzero(is_worse), plain, strict=True):
            if values.mean() > ours[place].mean():
                ours[place] = values
            else:
                follows[checked[place]] = False
        follow_model(follows.to(odds.device))
    return [
        {
            'relation': names[i],
            'facts': len(own[i]),
            'mrr': float(mine.mean()),
            'model_mrr': float(theirs.mean()),
            'follows_model': bool(follows[i]),
        }
        for i, mine, theirs in zip(checked.tolist(), ours, alone, strict=True)
    ]


def _is_loss(gains: np.ndarray) -> bool:
    r"""Whether the mean is below zero by more than its standard error, and by
    enough to be worth giving up the rules for."""
    if len(gains) < 2:
        return False
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    return gains.mean() < -max(error, _LEAST_LOSS)
