r"""What people and their schemas declare of a graph's relations."""

from collections.abc import Collection, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from ..graph import KnowledgeGraph
from ..query import (
    FACT_COLUMNS,
    FACT_VALUE_COLUMNS,
    SINGLE_VALUED,
    SYMMETRIC,
    TEXT,
    TRAITS,
    edge_names,
    last_edge_number,
    stacked,
)
from ._annotate import are_among
from .readers import Notes

Declarations: TypeAlias = Mapping[str, str | Sequence[str]]

_NONE = 'none'
_SWAPPED = {'head': 'tail', 'tail': 'head'}


def listed_traits(given: Declarations | None) -> dict[str, list[str]]:
    return {
        name: each.split(',') if isinstance(each, str) else list(each)
        for name, each in (given or {}).items()
    }


def declare(
    graph: KnowledgeGraph,
    found: Mapping[str, Sequence[str]],
    given: Declarations | None,
    notes: Notes,
) -> None:
    r"""Adds the traits that files have ``found`` and a user has ``given``.
    Files may speak of properties that are in no fact, and cannot bring back
    what a user has withdrawn."""
    traits = {name: set(each) for name, each in graph.traits.items()}
    withdrawn = set(graph.reading.get('withdrawn', ()))
    for name, each in found.items():
        number = graph.relation_names.get(name)
        if number is not None and graph.relations[number] not in withdrawn:
            traits.setdefault(graph.relations[number], set()).update(each)
    for name, listed in listed_traits(given).items():
        name = graph.relations[graph.relation_id(name) // 2]
        for trait in listed:
            if trait not in (*TRAITS, _NONE):
                raise ValueError(
                    f'A relation can be declared {", ".join(TRAITS)} or '
                    f'{_NONE} (got {trait!r} for {name!r})'
                )
            withdrawn |= {name} if trait == _NONE else set()
            traits[name] = (
                set() if trait == _NONE else {*traits.get(name, ()), trait}
            )
        if SINGLE_VALUED in traits.get(name, ()):
            counts = graph.adjacency('test').counts(graph.relation_id(name))
            if several := int((counts > 1).sum()):
                notes.doubts.append(
                    f'{name!r} is declared single-valued, but {several:,} of '
                    f'its heads have several tails. scone audit lists them'
                )
    graph.reading['withdrawn'] = sorted(withdrawn)
    graph.traits = {
        name: sorted(each) for name, each in traits.items() if each
    }


def symmetric_relations(graph: KnowledgeGraph) -> list[str]:
    return [
        name for name, traits in graph.traits.items() if SYMMETRIC in traits
    ]


def with_reverses(facts: np.ndarray, graph: KnowledgeGraph) -> np.ndarray:
    r"""Adds the reverse of each fact of a symmetric relation."""
    ids = [graph.relation_id(name) for name in symmetric_relations(graph)]
    return np.concatenate([facts, facts[np.isin(facts[:, 1], ids), ::-1]])


def lacking_reverses(
    table: pd.DataFrame, relations: Collection[str]
) -> pd.DataFrame:
    r"""The rows of these relations with their ends swapped, unless the table
    has that fact too."""
    rows = table[table['relation'].isin(relations)]
    back = rows.rename(columns=_SWAPPED)[list(table.columns)]
    return back[~are_among(back[[*FACT_COLUMNS]], rows[[*FACT_COLUMNS]])]


def with_reversed_edges(
    edges: pd.DataFrame, graph: KnowledgeGraph
) -> pd.DataFrame:
    r"""An edge of a symmetric relation has its properties in both directions,
    except in RDF, where it has a name and stands for one triple."""
    back = lacking_reverses(edges, symmetric_relations(graph))
    if any(graph.namespaces) or len(back) == 0:
        return edges
    numbers = 1 + last_edge_number(edges) + back['edge'].factorize()[0]
    back = back.astype(TEXT).assign(edge=edge_names(numbers))
    return stacked([edges, back], FACT_VALUE_COLUMNS)


def mirrored_graph(graph: KnowledgeGraph) -> KnowledgeGraph:
    r"""States the facts of symmetric relations in both directions. A fact and
    its reverse go to the earlier of their splits."""
    if not symmetric_relations(graph):
        return graph
    result = graph.with_facts(
        {
            split: with_reverses(rows, graph)
            for split, rows in graph.facts.items()
        }
    )
    result.is_split_by_pair = graph.is_split_by_pair
    result.take_tables(
        graph.values, with_reversed_edges(graph.fact_values, graph)
    )
    return result


def known_ids(graph: KnowledgeGraph, facts: pd.DataFrame) -> np.ndarray:
    r"""The ids of those facts whose three names the graph has."""
    names = graph.entities, graph.relations, graph.entities
    ids = np.column_stack(
        [
            pd.Index(known).get_indexer(pd.Index(facts[column].astype(str)))
            for known, column in zip(names, FACT_COLUMNS, strict=True)
        ]
    )
    return ids[(ids >= 0).all(axis=1)] * [1, 2, 1]


def reject(graph: KnowledgeGraph, facts: np.ndarray) -> None:
    r"""Adds to the graph's rejected facts, none of which may be stated."""
    facts = with_reverses(np.concatenate([graph.rejected, facts]), graph)
    if len(facts) > 0:
        graph.rejected = facts[~graph.adjacency('test').are_stated(facts)]
