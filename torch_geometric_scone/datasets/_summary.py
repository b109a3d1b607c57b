r"""What shows a user that a graph was read as it was meant."""

from typing import Any

import numpy as np

from ..graph import KnowledgeGraph
from ..query import (
    BOOLEAN,
    FACT_COLUMNS,
    RDF,
    RESOURCE,
    STRING,
    TAGGED,
    family,
    split_iri,
    unit_of,
)


def examples(graph: KnowledgeGraph) -> dict[str, list[str]]:
    r"""A head and a tail of each relation, the commonest first."""
    facts = graph.facts['train']
    _, first, counts = np.unique(
        facts[:, 1], return_index=True, return_counts=True
    )
    return {
        graph.relations[r // 2]: [graph.entities[h], graph.entities[t]]
        for h, r, t in facts[first[np.argsort(-counts, kind='stable')]]
    }


def num_edges(graph: KnowledgeGraph) -> int:
    r"""Counts parallel edges apart, and leaves out the classes of nodes."""
    listed = graph.fact_values[[*FACT_COLUMNS, 'edge']].drop_duplicates()
    parallels = int(listed.duplicated([*FACT_COLUMNS]).sum())
    kinds = [
        2 * i for i, name in enumerate(graph.relations) if name == RDF + 'type'
    ]
    return parallels + int(
        np.isin(graph.facts_up_to('test')[:, 1], kinds, invert=True).sum()
    )


def kinds_of_values(graph: KnowledgeGraph) -> dict[str, str]:
    r"""How many values of each kind an attribute has, and one of them."""
    found: dict[str, list[str]] = {}
    for values, of in ((graph.values, ''), (graph.fact_values, ' of edges')):
        kinds = values['datatype'].map(_kind)
        groups: Any = values.groupby(
            [values['attribute'], kinds], observed=True
        )
        for (name, kind), rows in sorted(groups.indices.items()):
            text = values['value'].iloc[rows[0]][:40]
            shown = repr(text) if kind == 'text' else text
            if name:
                found.setdefault(name + of, []).append(
                    f'{kind} ({len(rows):,}), such as {shown}'
                )
    return {name: '; '.join(parts) for name, parts in found.items()}


def _kind(datatype: str) -> str:
    names = {STRING: 'text', TAGGED: 'text', BOOLEAN: 'booleans'}
    if unit := unit_of(datatype):
        return f'numbers in {unit}'
    names[RESOURCE] = 'entities'
    return names.get(datatype) or split_iri(family(datatype) or datatype)[1]


def unseen_names(graph: KnowledgeGraph) -> list[str]:
    r"""Says how many held-out facts no model could have learned about."""
    train, *others = graph.facts.values()
    held_out = np.concatenate(others)
    is_seen = np.zeros(graph.num_nodes, bool)
    is_seen[train[:, ::2]] = True
    is_known = is_seen[held_out[:, ::2]].all(axis=1)
    is_known &= np.isin(held_out[:, 1], train[:, 1])
    if is_known.all():
        return []
    return [
        f'{np.count_nonzero(~is_known):,} of {len(held_out):,} held-out facts '
        f'have names with no training fact, so a model that learns each name '
        f'cannot rank them'
    ]
