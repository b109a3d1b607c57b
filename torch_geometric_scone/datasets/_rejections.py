r"""The facts that an update gives as false."""

from collections.abc import Sequence

import numpy as np

from ..graph import KnowledgeGraph
from ._declarations import known_ids, with_reverses
from ._matching import Matched, NameMatcher
from .readers import Statements


def rejected_facts(
    graph: KnowledgeGraph,
    listed: Sequence[Statements],
    marked: Sequence[Statements],
    accepted: np.ndarray,
) -> np.ndarray:
    r"""A fact that is ``listed`` as false must be clear. A row that is
    ``marked`` so is passed over if it has a new name, or if another row
    states it."""
    found = [np.empty((0, 3), np.int64)]
    for edit in [*listed, *marked]:
        named = NameMatcher(graph, [edit]).match(edit).named_facts
        facts = with_reverses(known_ids(graph, named), graph)
        is_added = np.isin(graph.fact_keys(facts), graph.fact_keys(accepted))
        found.append(facts[~is_added])
        if edit not in listed:
            continue
        # Looking up an unknown name raises an error with the nearest ones.
        for name in {*named['head'], *named['tail']}.difference(
            graph.entities
        ):
            graph.entity_id(name)
        for name in {*named['relation']}.difference(graph.relations):
            graph.relation_id(name)
        if is_added.any():
            head, relation, tail = facts[is_added][0]
            text = (
                f'{graph.entities[head]} {graph.relations[relation // 2]} '
                f'{graph.entities[tail]}'
            )
            raise ValueError(f'{text[:200]!r} is both added and rejected')
    return np.concatenate(found)


def stated_among(graph: KnowledgeGraph, facts: np.ndarray) -> list[Matched]:
    r"""An edit that has those of the facts that the graph states."""
    if len(facts) == 0:
        return []
    rows = facts[graph.adjacency('test').are_stated(facts)]
    return [NameMatcher(graph).match(Statements.among(graph, rows))]
