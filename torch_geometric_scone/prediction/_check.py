r"""Compares a predictor with its model alone, relation by relation."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..graph import Adjacency
from ._examples import quotas
from ._held_out import HeldOutFacts
from ._odds import FactOdds
from ._ranks import RowScorer, fact_ranks, model_scores

_NUM_FACTS = 4000
# A smaller loss of MRR is no reason for a relation to give up its rules.
_MIN_LOSS = 0.005


def check_relations(
    odds: FactOdds,
    held_out: HeldOutFacts,
    names: Sequence[str],
    follow_model: Callable[[Tensor], None],
    effort: float,
) -> list[dict[str, Any]]:
    r"""Lets the relations that rank held-out facts worse than the model
    follow the model, if that does better. Returns a row for each relation
    that has such facts. Its figures leave out the single gaps, which a fact
    between the same two entities may give away."""
    order = np.random.default_rng(0).permutation(len(held_out.facts))
    facts, is_single = held_out.facts[order], held_out.is_single[order]
    quota = 2 * quotas(held_out, 2 * len(names), effort * _NUM_FACTS)
    samples = [
        facts[facts[:, 1] == 2 * i][: int(quota[2 * i])]
        for i in range(len(names))
    ]
    true = np.concatenate([held_out.stated, held_out.facts])
    truth = Adjacency.of(true, odds.index.num_nodes, 2 * len(samples))

    def reciprocal_ranks(
        score: RowScorer, relations: np.ndarray
    ) -> list[np.ndarray]:
        chosen = [samples[i] for i in relations]
        ranks = fact_ranks(
            score, np.concatenate(chosen), truth, odds.device, progress=True
        )
        values = (1 / ranks).mean(axis=1)
        return np.split(values, np.cumsum([len(rows) for rows in chosen])[:-1])

    checked = np.flatnonzero([len(rows) for rows in samples])
    predicted = reciprocal_ranks(odds, checked)
    by_model = reciprocal_ranks(model_scores(odds.predictor.model), checked)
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
        followed = reciprocal_ranks(odds, checked[is_worse])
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
        counts = ~is_single[facts[:, 1] == 2 * i][: len(samples[i])]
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


def _is_loss(gains: np.ndarray) -> bool:
    r"""Whether the mean gain is clearly and notably below zero."""
    if len(gains) < 2:
        return False
    error = gains.std(ddof=1) / np.sqrt(len(gains))
    return gains.mean() < -max(error, _MIN_LOSS)
