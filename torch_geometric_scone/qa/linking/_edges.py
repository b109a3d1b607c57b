r"""Turns edges into entities, so that a question can be about their
properties as it is about those of any entity."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...graph import KnowledgeGraph
from ...query import RESOURCE

HEAD, TAIL = 'head', 'tail'
_KEY = ['head', 'relation', 'tail', 'edge']


class EdgePart(NamedTuple):
    r"""An end of the edges of a relation, or one of their properties."""

    relation: str
    name: str
    is_end: bool = False

    @property
    def key(self) -> str:
        return (
            f'{self.relation} {"end" if self.is_end else "with"} {self.name}'
        )


def with_edge_entities(
    graph: KnowledgeGraph,
) -> tuple[KnowledgeGraph, dict[str, EdgePart]]:
    r"""Returns a graph with a further entity for each edge, and what its new
    relations and attributes stand for, by their names. The ids of the other
    entities and relations stay."""
    rows = graph.fact_values.astype(object)
    edges = rows[_KEY].drop_duplicates(ignore_index=True)
    if edges.empty:
        return graph, {}
    entities, relations = pd.Index(graph.entities), pd.Index(graph.relations)
    facts = np.column_stack(
        [
            entities.get_indexer(pd.Index(edges['head'])),
            2 * relations.get_indexer(pd.Index(edges['relation'])),
            entities.get_indexer(pd.Index(edges['tail'])),
        ]
    )
    kept = np.flatnonzero(facts.min(axis=1) >= 0)
    kept = kept[graph.adjacency('test').are_stated(facts[kept])]
    edges, facts = edges.iloc[kept], facts[kept]
    names = [f'_:edge {at}' for at in range(len(edges))]
    used, kind = np.unique(facts[:, 1] // 2, return_inverse=True)
    ends = [
        EdgePart(graph.relations[r], end, True)
        for r in used
        for end in (HEAD, TAIL)
    ]
    ids = graph.num_nodes + np.arange(len(edges))
    first = graph.num_relations + 4 * kind
    links = [
        graph.facts_up_to('test'),
        np.column_stack([ids, first, facts[:, 0]]),
        np.column_stack([ids, first + 2, facts[:, 2]]),
    ]
    view = graph.with_facts(
        {'train': np.concatenate(links)},
        graph.entities + names,
        graph.relations + [end.key for end in ends],
    )
    rows = rows[(rows['attribute'] != '') & (rows['datatype'] != RESOURCE)]
    rows = rows.merge(edges.assign(entity=names), on=_KEY)
    properties = list(map(EdgePart, rows['relation'], rows['attribute']))
    rows['attribute'] = [part.key for part in properties]
    view.values = pd.concat([graph.values, rows[graph.values.columns]])
    parts = {part.key: part for part in dict.fromkeys(ends + properties)}
    return view, parts
