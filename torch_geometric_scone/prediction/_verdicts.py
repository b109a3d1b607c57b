r"""Refits a predictor's probabilities to facts that people have judged."""

import numpy as np
import torch

from .._log import logger
from ..graph import KnowledgeGraph
from ._held_out import with_single_gaps
from ._predictor import Predictor, fading
from ._probabilities import Probabilities
from ._verdict_model import VerdictModel

_MAX_VERDICTS = 50_000
# Accepted facts that outnumber their probabilities' sum this many times were
# not picked from the predictions.
_SURPRISE = 2


@torch.no_grad()
def learn_verdicts(
    predictor: Predictor,
    graph: KnowledgeGraph,
    accepted: np.ndarray,
    rejected: np.ndarray,
    seed: int,
) -> None:
    r"""Takes the graph from before the verdicts. Only those count that the
    predictor could have predicted: not a fact with a new name, or one that its
    ComplEx knows by heart."""
    facts = np.concatenate([accepted, rejected])
    label = np.arange(len(facts)) < len(accepted)
    sizes = graph.num_nodes, graph.num_relations, graph.num_nodes
    rows = np.flatnonzero((facts < sizes).all(axis=1))
    keys, first = np.unique(graph.fact_keys(facts[rows]), return_index=True)
    seen = np.concatenate(
        [with_single_gaps(graph, seed).facts['train'], graph.rejected]
    )
    rows = rows[first[~np.isin(keys, graph.fact_keys(seen))]]
    rows = np.random.default_rng(seed).permutation(rows)[:_MAX_VERDICTS]
    if label[rows].all():
        return
    facts, label, keys = facts[rows], label[rows], graph.fact_keys(facts[rows])
    without = graph.with_facts(
        {
            split: each[~np.isin(graph.fact_keys(each), keys)]
            for split, each in graph.facts.items()
        }
    )
    earlier, predictor.verdicts = predictor.verdicts, None
    probabilities = Probabilities(predictor, without)
    facts = probabilities.in_functional_direction(facts)
    x, chance = probabilities.odds.inputs(facts).cpu(), probabilities.of(facts)
    is_chosen = label.sum() > _SURPRISE * (1 + chance.sum())
    verdicts = {
        'x': x,
        'relation': torch.from_numpy(facts[:, 1] // 2),
        'target': torch.tensor(facts[:, 2]),
        'fading': fading(x[:, 0]),
        'label': torch.tensor(label).float(),
        'log_odds': torch.tensor(chance).float().logit(1e-7),
        'chosen': torch.full([len(x)], float(is_chosen)),
    }
    spread = predictor._fact_network.spread.cpu().clone()
    predictor.verdicts = VerdictModel.fitted(verdicts, spread, earlier)
    count = len(predictor.verdicts.tensors['label'])
    logger.info(f'The probabilities are refitted to {count:,} verdicts.')
