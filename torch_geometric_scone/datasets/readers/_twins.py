r"""Edges that :pyg:`PyG` stores twice, once in each direction.

``ToUndirected`` copies every edge, into an edge type named ``rev_...`` or into
the same one. If a split holds out an edge and not its *twin*, a model reads
the held-out edge off the train facts.
"""

from collections.abc import Mapping

import numpy as np

from ...graph import SPLITS, KnowledgeGraph, inverse_facts
from ._notes import Notes


def mirrors(graph: KnowledgeGraph) -> dict[int, int]:
    r"""Maps each relation whose edges are exactly the reversed ones of an
    earlier relation, or of itself, to that relation."""
    facts = graph.facts_up_to('test')
    if len(facts) == 0:
        return {}
    facts = facts[np.argsort(facts[:, 1], kind='stable')]
    relations, starts = np.unique(facts[:, 1], return_index=True)
    owners: dict[bytes, int] = {}
    found = {}
    for relation, rows in zip(
        relations.tolist(), np.split(facts, starts[1:]), strict=True
    ):
        forward, backward = (
            np.sort(rows[:, a] * graph.num_nodes + rows[:, b]).tobytes()
            for a, b in ((0, 2), (2, 0))
        )
        if forward == backward:
            found[relation] = relation
        elif backward in owners:
            found[relation] = owners.pop(backward)
        else:
            owners[forward] = relation
    return found


def with_twins_held_out(
    graph: KnowledgeGraph, twins: Mapping[int, int], notes: Notes
) -> KnowledgeGraph:
    r"""Moves each fact to the later of its own split and its twin's. ``twins``
    pairs the relations whose facts are each other's reverse."""
    twin_of = np.full(graph.num_relations, -1)
    twin_of[list(twins)], twin_of[list(twins.values())] = (
        list(twins.values()),
        list(twins),
    )
    facts = graph.facts_up_to('test')
    split = np.repeat(range(len(SPLITS)), [*map(len, graph.facts.values())])
    rows = np.flatnonzero(twin_of[facts[:, 1]] >= 0)
    reverse = inverse_facts(facts[rows])
    reverse[:, 1] = twin_of[facts[rows, 1]]
    keys, later = graph.fact_keys(reverse), split.copy()
    for number, name in enumerate(SPLITS):
        has_twin = rows[np.isin(keys, graph.fact_keys(graph.facts[name]))]
        later[has_twin] = np.maximum(later[has_twin], number)
    if (later == split).all():
        return graph
    notes.read['the split'] = 'the reverse of a held-out edge is held out too'
    return graph.with_facts(
        {name: facts[later == number] for number, name in enumerate(SPLITS)}
    )


def without_copies(
    graph: KnowledgeGraph, copies: Mapping[int, int]
) -> KnowledgeGraph:
    r"""Turns each key's facts into inverses of its value's, and drops it."""
    kept = [r for r in range(0, graph.num_relations, 2) if r not in copies]
    new_id = np.zeros(graph.num_relations, np.int64)
    new_id[kept] = 2 * np.arange(len(kept))
    new_id[list(copies)] = new_id[list(copies.values())] + 1
    facts = {split: rows.copy() for split, rows in graph.facts.items()}
    for rows in facts.values():
        rows[:, 1] = new_id[rows[:, 1]]
    names = [graph.relations[relation // 2] for relation in kept]
    return graph.with_facts(facts, relations=names)
