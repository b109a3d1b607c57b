r"""A graph's names as the terms of RDF, and what each property leads to."""

import re
from collections.abc import Callable
from functools import cached_property
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd
from pyoxigraph import NamedNode

from .._numerals import plain_number
from ..query import (
    LABEL_PROPERTIES,
    REIFIES,
    RESOURCE,
    STRING,
    TAGGED,
    XSD,
    Named,
    Text,
    Vocabulary,
    family,
    safe_iri,
    text_levels,
)

LABEL = f'<{LABEL_PROPERTIES[0]}>'
REIFYING = f'<{REIFIES}>'
# A query can name neither a blank node nor an IRI that is not valid, so the
# store holds an IRI in their place. RDF calls this skolemization.
STAND_IN = '<urn:scone:term:'

# The kinds of things that a variable can hold. Any other kind is a datatype.
ENTITY, PROPERTY, TEXT, TAGGED_TEXT = 'entity', 'property', 'text', 'tagged'
INTEGER, FRACTION, TRIPLE = 'integer', 'fraction', 'triple'
# These two are followed by what tells their kinds apart. Oxigraph compares
# dates only if they have one datatype, and all or none of them have a zone.
# A unit is a number that it does not read as one, as under a graph's datatype.
DATE, UNIT = 'date ', 'unit '
IRREGULAR_DATE = DATE + 'irregular'

_ISO_DATE = re.compile(
    r'-?\d{4,}(-\d\d)?(-\d\d)?(T\d\d:\d\d:\d\d(?:\.\d+)?)?(Z|[+-]\d\d:\d\d)?'
)
# Oxigraph reads whole numbers of 64 bits, and decimals of 18 places.
_LONG = re.compile(r'\d{20}|\.\d{19}')
_DATE_TYPES = ('gYear', 'gYearMonth', 'date', 'dateTime')


def kind_of(text: str, tag: str) -> str:
    r"""The kind of a literal, given its datatype or its ``@`` and language."""
    if tag in ('', STRING):
        return TEXT
    if tag == RESOURCE:
        return ENTITY
    if tag == TAGGED or tag.startswith('@'):
        return TAGGED_TEXT
    if family(tag) == 'numbers':
        is_whole = not tag.endswith(('decimal', 'double', 'float'))
        if not tag.endswith(('double', 'float')) and _LONG.search(text):
            return UNIT + tag
        return INTEGER if is_whole else FRACTION
    if family(tag) == 'dates':
        if (match := _ISO_DATE.fullmatch(text)) is None:
            return IRREGULAR_DATE
        *fields, zone = match.groups()
        name = _DATE_TYPES[sum(field is not None for field in fields)]
        if tag != XSD + name:
            return IRREGULAR_DATE
        return DATE + name + (' with a zone' if zone else '')
    is_unit = family(tag) is not None and plain_number(text.strip())
    return UNIT + tag if is_unit else tag


def iri_term(iri: str) -> str:
    r"""An IRI or a blank node, as N-Triples writes it."""
    if not iri.startswith('_:'):
        return f'<{safe_iri(iri)}>'
    is_plain = iri.isascii() and iri[2:].isalnum()
    return iri if is_plain else f'_:{iri.encode().hex()}'


def store_term(iri: str) -> str:
    r"""Like :func:`iri_term`, with a stand-in where a query needs one."""
    term = iri_term(iri)
    try:
        NamedNode(term[1:-1] if term[0] == '<' else '')
    except ValueError:
        return _stand_in(term)
    return term


def _stand_in(term: str) -> str:
    return f'{STAND_IN}{quote(term, safe="", errors="replace")}>'


def parts_of_triple(term: str) -> list[str]:
    r"""The three terms within a triple term, or none."""
    return term[4:-4].split(' ', 2) if term.startswith('<<( ') else []


def original_term(term: str) -> str:
    if parts := parts_of_triple(term):
        return f'<<( {" ".join(map(original_term, parts))} )>>'
    is_stand_in = term.startswith(STAND_IN)
    return unquote(term[len(STAND_IN) : -1]) if is_stand_in else term


class _EntityTerms(dict[int, str]):
    r"""Makes a term when it is first needed, since most queries on a large
    graph meet few of its entities."""

    def __init__(self, names: Vocabulary, term: Callable[[str], str]) -> None:
        self.names, self.term = names, term
        self.ids: dict[str, int] = {}

    def __missing__(self, index: int) -> str:
        term = self[index] = self.term(self.names.iri(self.names.names[index]))
        self.ids[term] = index
        return term


class GraphTerms:
    r"""``entities`` maps ids to terms. A *property* is a relation, an
    attribute, or both, and ``properties`` maps its name to its term.

    ``edge_properties`` does so for the properties of edges. If entities have
    one of that name too, the store gives that of edges a term of its own, so
    that the prices of products are not mixed with the prices on orders.
    """

    def __init__(
        self, graph: Named, term: Callable[[str], str] = store_term
    ) -> None:
        self.graph, self.term = graph, term
        self.entities = _EntityTerms(graph.entity_names, term)
        relations, attributes = graph.relation_names, graph.values['attribute']
        of_nodes, edges = (
            [*graph.relations, *attributes.unique()],
            graph.fact_values,
        )
        of_edges = list(filter(None, edges['attribute'].unique()))
        if len(edges) > 0:
            of_edges.append(REIFIES)
        names = [*of_nodes, *edges['relation'].unique(), *of_edges]
        names = list(dict.fromkeys(names))
        self.vocabulary = Vocabulary(
            'relation',
            names,
            relations.labels,
            relations.namespace,
            relations.iris,
        )
        self.properties = {n: term(graph.relation_iri(n)) for n in names}
        self.property_names = {t: n for n, t in self.properties.items()}
        self.edge_properties = {n: self.properties[n] for n in of_edges}
        if term is store_term:
            shared = {*of_nodes, LABEL_PROPERTIES[0]} - {REIFIES}
            for name in filter(shared.__contains__, of_edges):
                self.edge_properties[name] = _stand_in(self.properties[name])
                self.property_names[self.edge_properties[name]] = name
        self.relation_ids = {
            self.properties[n]: 2 * i for i, n in enumerate(graph.relations)
        }
        self._kinds: dict[str, frozenset[str]] = {}
        self._texts: dict[str, set[str]] = {}

    def entity_id(self, term: str) -> int | None:
        found = self.entities.ids.get(term)
        if found is None and term.startswith('<'):
            found = self.graph.entity_names.get(term[1:-1])
            if found is not None and self.entities[found] != term:
                return None
        return found

    def is_property(self, term: str) -> bool:
        r"""Whether a term is a property, and not an entity as well."""
        return term in self.property_names and self.entity_id(term) is None

    @cached_property
    def other_nodes(self) -> list[str] | None:
        r"""The properties that a label or a value makes nodes of the store,
        or ``None`` if it has only entities for nodes, and no literal."""
        graph = self.graph
        if graph.values.empty and not (graph.labels or graph.relation_labels):
            return None
        owners = graph.values['entity'].drop(graph.entity_values.index)
        described = set(map(self.term, owners.unique()))
        return [
            name
            for name, term in self.properties.items()
            if (name in graph.relation_labels or term in described)
            and self.is_property(term)
        ]

    @cached_property
    def has_stand_ins(self) -> bool:
        if self.edge_properties:
            return True
        terms = [self.entities[i] for i in range(len(self.graph.entities))]
        terms += self.property_names
        return any(term.startswith(STAND_IN) for term in terms)

    @cached_property
    def value_rows(self) -> dict[str, np.ndarray]:
        r"""The rows of each attribute's term in the graph's values."""
        rows = self.graph.values.groupby('attribute', observed=True).indices
        return {
            self.properties[str(n)]: np.asarray(r) for n, r in rows.items()
        }

    @cached_property
    def edge_rows(self) -> dict[str, np.ndarray]:
        r"""Likewise for the values of edges."""
        edges = self.graph.fact_values
        rows = edges.groupby('attribute', observed=True).indices
        return {
            self.edge_properties[str(name)]: np.asarray(places)
            for name, places in rows.items()
            if name
        }

    def values(self, term: str) -> pd.DataFrame:
        if term in self.edge_rows and term not in self.value_rows:
            return self.graph.fact_values.iloc[self.edge_rows[term]]
        return self.graph.values.iloc[self.value_rows.get(term, [])]

    def edge(self, name: str) -> str:
        return self.term(self.graph.entity_iri(name))

    @cached_property
    def named_edges(self) -> set[str]:
        r"""The edges that have a name of their own."""
        edges = self.graph.fact_values['edge']
        return set(edges[~edges.str.startswith('_:')].unique())

    def kinds(self, term: str) -> frozenset[str]:
        r"""The kinds of things that a property leads to."""
        if term not in self.property_names and term != LABEL:
            return frozenset()
        if term not in self._kinds:
            self._kinds[term] = frozenset(self._find_kinds(term))
        return self._kinds[term]

    def _find_kinds(self, term: str) -> set[str]:
        kinds = {ENTITY} if term in self.relation_ids else set()
        if term == LABEL and (self.graph.labels or self.graph.relation_labels):
            kinds.add(TEXT)
        if term == REIFYING:
            kinds.add(TRIPLE)
        if term not in self.value_rows and term not in self.edge_rows:
            return kinds
        for key, rows in self.values(term).groupby('datatype', observed=True):
            datatype, texts = str(key), rows['value']
            if family(datatype) in (None, RESOURCE):
                texts = texts[:1]
            # Texts that differ only in their digits are of one kind.
            forms = texts.str.replace(r'\d', '1', regex=True).unique()
            kinds.update(kind_of(form, datatype) for form in forms)
        return kinds

    def texts(self, term: str) -> set[str]:
        r"""The :attr:`Text.level` of each text that a property leads to."""
        if not self.kinds(term) & {TEXT, TAGGED_TEXT}:
            return set()
        if term not in self._texts:
            rows = self.values(term)
            levels = set(text_levels(rows).tolist())
            if term == LABEL:
                labels = {
                    *self.graph.labels.values(),
                    *self.graph.relation_labels.values(),
                }
                for other in map(iri_term, LABEL_PROPERTIES):
                    labels.difference_update(
                        self.values(other)['value'].tolist()
                    )
                levels.update(Text(label).level for label in labels)
            self._texts[term] = levels
        return self._texts[term]
