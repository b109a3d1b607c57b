r"""Refits a predictor's probabilities to facts that people have judged."""

import numpy as np
import torch
from torch import Tensor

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
    old: KnowledgeGraph,
    new: KnowledgeGraph,
    accepted: np.ndarray,
    seed: int,
) -> None:
    r"""Takes the graphs before and after an update that has added the
    ``accepted`` facts. An earlier verdict follows its fact's latest one."""
    before, after = (new.fact_keys(graph.rejected) for graph in (old, new))
    if np.array_equal(before, after):
        return
    earlier, predictor.verdicts = predictor.verdicts, None
    parts = [earlier.verdicts] if earlier else []
    rejected = new.rejected[~np.isin(after, before)]
    facts = _instructive(old, np.concatenate([rejected, accepted]), seed)
    if earlier is not None:
        known = new.fact_keys(earlier.verdicts['fact'].numpy())
        facts = facts[~np.isin(new.fact_keys(facts), known)]
    if (is_false := np.isin(new.fact_keys(facts), after)).any():
        parts.append(_described(predictor, old, facts, int((~is_false).sum())))
    if not parts:
        return
    verdicts = {
        name: torch.cat([part[name] for part in parts]) for name in parts[0]
    }
    is_true = ~np.isin(new.fact_keys(verdicts['fact'].numpy()), after)
    spread = predictor._fact_network.spread.cpu().clone()
    predictor.verdicts = VerdictModel.fitted(
        verdicts, torch.tensor(is_true).float(), spread
    )
    logger.info(
        f'The probabilities are refitted to the verdicts ({len(is_true):,}).'
    )


def _instructive(
    graph: KnowledgeGraph, facts: np.ndarray, seed: int
) -> np.ndarray:
    r"""Leaves out the facts with a new name, those that the ComplEx knows by
    heart, and the test facts, which an evaluation will ask for."""
    sizes = graph.num_nodes, graph.num_relations, graph.num_nodes
    facts = np.unique(facts[(facts < sizes).all(axis=1)], axis=0)
    seen = [with_single_gaps(graph, seed).facts['train'], graph.facts['test']]
    facts = facts[
        ~np.isin(graph.fact_keys(facts), graph.fact_keys(np.concatenate(seen)))
    ]
    return np.random.default_rng(seed).permutation(facts)[:_MAX_VERDICTS]


def _described(
    predictor: Predictor,
    graph: KnowledgeGraph,
    facts: np.ndarray,
    num_accepted: int,
) -> dict[str, Tensor]:
    keys = graph.fact_keys(facts)
    without = graph.with_facts(
        {
            split: each[~np.isin(graph.fact_keys(each), keys)]
            for split, each in graph.facts.items()
        }
    )
    without.rejected = facts[:0]
    probabilities = Probabilities(predictor, without)
    directed = probabilities.in_functional_direction(facts)
    x, chance = (
        probabilities.odds.inputs(directed).cpu(),
        probabilities.of(facts),
    )
    is_chosen = num_accepted > _SURPRISE * (1 + chance.sum())
    return {
        'fact': torch.tensor(facts),
        'x': x,
        'target': torch.tensor(directed[:, 2]),
        'fading': fading(x[:, 0]),
        'log_odds': torch.tensor(chance).float().logit(1e-7),
        'chosen': torch.full([len(x)], float(is_chosen)),
    }
