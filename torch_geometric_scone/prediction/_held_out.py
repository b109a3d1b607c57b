r"""The held-out facts that a predictor learns from.

Our splits hold out all facts between two entities together, but real facts
also go missing singly. A *single gap* is a held-out fact whose two entities
stay linked by another fact.
"""

from typing import NamedTuple

import numpy as np

from ..graph import KnowledgeGraph, one_per_pair, pair_sizes

# All facts between two entities are assumed to go missing together this many
# times as often as one of them goes missing alone.
WHOLE_PAIR_WEIGHT = 0.25
# The fit treats this share of the valid facts as stated. A predictor in use
# reads all facts, so it must meet stated ones that its ComplEx has not seen.
_RESTATED = 0.15
_ENOUGH_TO_RESTATE = 200


class HeldOutFacts(NamedTuple):
    r"""``facts`` are true and not among the ``stated``. Each counts as
    ``weight`` facts, which makes up for kinds that are held out too often.
    ``is_single`` marks the single gaps. The test split has none.

    ``unstated_share`` is the share of the true facts that are not stated, and
    ``label_frequency`` the share of those that are among ``facts``.
    """

    stated: np.ndarray
    facts: np.ndarray
    weight: np.ndarray
    is_single: np.ndarray
    unstated_share: float
    label_frequency: float


def num_facts(graph: KnowledgeGraph) -> int:
    return sum(map(len, graph.facts.values()))


def with_single_gaps(graph: KnowledgeGraph, seed: int) -> KnowledgeGraph:
    r"""Moves some train facts that share their two entities with another to
    the valid split, at the rate at which the two held-out splits take pairs.
    """
    if not graph.is_split_by_pair:
        return graph
    train, rows = graph.facts['train'], _single_gaps(graph, seed)
    facts = graph.facts | {
        'train': np.delete(train, rows, axis=0),
        'val': np.concatenate([graph.facts['val'], train[rows]]),
    }
    result = graph.with_facts(facts)
    result.is_split_by_pair = True
    return result


def withheld_facts(graph: KnowledgeGraph, seed: int) -> np.ndarray | None:
    r"""The train facts that :func:`with_single_gaps` moves."""
    if not graph.is_split_by_pair:
        return None
    return graph.facts['train'][_single_gaps(graph, seed)]


def _single_gaps(graph: KnowledgeGraph, seed: int) -> np.ndarray:
    r"""Returns rows of the train facts. Every relation keeps some fact."""
    train = graph.facts['train']
    if graph.withheld is not None:
        withheld = graph.fact_keys(graph.withheld)
        rows = np.flatnonzero(np.isin(graph.fact_keys(train), withheld))
    else:
        rate = 1 - len(train) / num_facts(graph)
        rows = one_per_pair(train, graph.num_nodes, seed)
        sizes = pair_sizes(train, graph.num_nodes)[rows]
        draws = np.random.default_rng((seed, 6)).random(len(rows))
        rows = rows[(sizes > 1) & (draws < rate * sizes)]
    left = np.delete(train, rows, axis=0)
    return rows[np.isin(train[rows, 1], left[:, 1])]


def held_out_facts(
    graph: KnowledgeGraph, missing: float, seed: int
) -> HeldOutFacts:
    r"""Divides the valid facts into stated and held-out ones. Of the test
    facts, only the number is read."""
    train, valid = graph.facts['train'], graph.facts['val']
    is_restated = np.zeros(len(valid), bool)
    if len(valid) >= _ENOUGH_TO_RESTATE:
        # The facts between two entities get the same draw.
        draws = np.random.default_rng((seed, 7)).random(graph.num_nodes)
        is_restated = draws[valid[:, ::2]].sum(axis=1) % 1 < _RESTATED
    stated = np.concatenate([train, valid[is_restated]])
    facts = valid[~is_restated]

    is_single = is_whole = np.zeros(len(facts), bool)
    if graph.is_split_by_pair:
        in_valid = pair_sizes(facts, graph.num_nodes)
        sizes = pair_sizes(np.concatenate([facts, train]), graph.num_nodes)
        is_single, is_whole = sizes[: len(facts)] > in_valid, in_valid > 1
    num_stated = len(stated) + is_single.sum()
    unstated = 1 - num_stated / num_facts(graph) * (1 - missing)
    held_out = held_out_rate(graph, (~is_single).sum()) * (1 - missing)
    weight = np.where(is_whole, WHOLE_PAIR_WEIGHT, 1).astype(np.float32)
    # All single gaps are valid facts, but only half of the other held-out
    # facts are: the rest are test facts.
    weight[is_single] = 0.5
    label_frequency = min(0.9, held_out / unstated)
    return HeldOutFacts(
        stated, facts, weight, is_single, float(unstated), label_frequency
    )


def held_out_rate(graph: KnowledgeGraph, count: int) -> float:
    r"""Divides ``count`` by the number of facts that a split could hold out,
    which leaves out those that are an entity's only fact."""
    ends = graph.facts_up_to('val')[:, ::2]
    is_sole = (np.bincount(ends.ravel())[ends] == 1).any(axis=1)
    return count / max(1, num_facts(graph) - is_sole.sum())
