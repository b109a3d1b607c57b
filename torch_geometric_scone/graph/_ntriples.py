r"""A graph as the lines of N-Triples."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ..query import FACT_COLUMNS, LABEL_PROPERTIES, RESOURCE, STRING, Text
from ..sparql import LABEL, REIFYING, GraphTerms, iri_term
from ._graph import SPLITS, KnowledgeGraph


class NTriples:
    r"""``terms`` are by default those that the graph's file wrote."""

    def __init__(
        self, graph: KnowledgeGraph, terms: GraphTerms | None = None
    ) -> None:
        self.graph, self.terms = graph, terms or GraphTerms(graph, iri_term)

    def lines(
        self, split: str = 'test', only: Collection[str] | None = None
    ) -> Iterator[str]:
        r"""The facts, values, labels and edges, or those of ``only`` some
        properties. One property's lines come in the same order either way."""
        terms, facts = self.terms, self.graph.facts_up_to(split)
        values = self.graph.values
        if only is not None:
            ids = [terms.relation_ids.get(term, -1) for term in only]
            facts = facts[np.isin(facts[:, 1], ids)]
            values = values.iloc[_rows(terms.value_rows, only)]
        yield from self.fact_lines(facts)
        for owner, attribute, text in self._literals(values):
            yield f'{owner} {attribute} {text.literal} .\n'
        if only is None or LABEL in only:
            yield from self._label_lines()
        yield from self._edge_lines(split, only)

    def fact_lines(self, facts: np.ndarray) -> Iterator[str]:
        entities, properties = self.terms.entities, self.terms.properties
        relations = [properties[name] for name in self.graph.relations]
        for start in range(0, len(facts), 2**16):
            for h, r, t in facts[start : start + 2**16].tolist():
                yield f'{entities[h]} {relations[r // 2]} {entities[t]} .\n'

    def _edge_lines(
        self, split: str, only: Collection[str] | None
    ) -> Iterator[str]:
        r"""As in RDF 1.2, an edge *reifies* its fact, and has the values."""
        terms, edges = self.terms, self.graph.fact_values
        node = cache(lambda name: self._entity(name) or name)
        held = self._held_out(split) if len(edges) else set()
        if only is None or REIFYING in only:
            links = edges[['edge', *FACT_COLUMNS]].drop_duplicates()
            links = _without(links, held)
            for edge, head, relation, tail in _tuples(links):
                fact = node(head), terms.properties[relation], node(tail)
                triple = f'<<( {" ".join(fact)} )>>'
                yield f'{terms.edge(edge)} {REIFYING} {triple} .\n'
        wanted = terms.edge_rows if only is None else only
        edges = edges.iloc[_rows(terms.edge_rows, wanted)]
        edges = _without(edges, held)
        columns = ['edge', 'attribute', 'value', 'datatype', 'language']
        for edge, attribute, text, datatype, tag in _tuples(edges[columns]):
            is_node = datatype == RESOURCE
            end = node(text) if is_node else _text(text, datatype, tag).literal
            name = terms.edge_properties[attribute]
            yield f'{terms.edge(edge)} {name} {end} .\n'

    def _held_out(self, split: str) -> set[tuple[str, str, str]]:
        r"""The facts of the later splits."""
        graph = self.graph
        return {
            (graph.entities[h], graph.relations[r // 2], graph.entities[t])
            for later in SPLITS[1 + SPLITS.index(split) :]
            for h, r, t in graph.facts[later].tolist()
        }

    def _literals(
        self, values: pd.DataFrame
    ) -> Iterator[tuple[str, str, Text]]:
        for name, attribute, text, datatype, tag in _tuples(values):
            owner = self._entity(name) or self.terms.term(name)
            yield (
                owner,
                self.terms.properties[attribute],
                _text(text, datatype, tag),
            )

    def _entity(self, name: str) -> str | None:
        index = self.graph.entity_names.get(name)
        return None if index is None else self.terms.entities[index]

    def _label_lines(self) -> Iterator[str]:
        r"""A label that no value gives becomes an ``rdfs:label``."""
        graph, terms = self.graph, self.terms
        labels = {
            (term, text)
            for term_of, given in (
                (self._entity, graph.labels),
                (terms.properties.get, graph.relation_labels),
            )
            for name, text in given.items()
            if (term := term_of(name)) is not None
        }
        for attribute in map(iri_term, LABEL_PROPERTIES):
            values = self._literals(terms.values(attribute))
            labels -= {(owner, text.text) for owner, _, text in values}
        for term, text in sorted(labels):
            yield f'{term} {LABEL} {Text(text).literal} .\n'


def _without(
    edges: pd.DataFrame, facts: set[tuple[str, str, str]]
) -> pd.DataFrame:
    if not facts:
        return edges
    rows = _tuples(edges[[*FACT_COLUMNS]])
    return edges[np.array([row not in facts for row in rows], bool)]


def _rows(rows: Mapping[str, np.ndarray], terms: Iterable[str]) -> np.ndarray:
    parts = [rows[term] for term in terms if term in rows]
    return np.concatenate([np.empty(0, int), *parts])


def _tuples(table: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    for start in range(0, len(table), 2**16):
        part = table.iloc[start : start + 2**16]
        yield from zip(*(c.tolist() for _, c in part.items()), strict=True)


def _text(text: str, datatype: str, tag: str) -> Text:
    return Text(
        text, f'@{tag}' if tag else '' if datatype == STRING else datatype
    )
