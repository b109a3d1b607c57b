r"""What a graph holds, for someone who is about to ask it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd

from .._frames import records
from ..graph import KnowledgeGraph
from ..query import CLASS_RELATIONS, RDF, family, split_iri
from ..sparql import USUAL_PREFIXES, spell
from ._types import Json

_MAX_LISTED, _MAX_PER_RELATION, _MAX_SHOWN = 200, 50, 100
# So many of a property's facts show which classes it joins.
_SAMPLED, _MAX_CLASSES = 50, 3
_MAX_SORTED, _MAX_EXAMPLE = 20_000, 60
_LOCAL_NAME = re.compile(r'\w([\w.-]*\w)?', re.ASCII)


def schema(graph: KnowledgeGraph) -> Json:
    r"""The commonest classes, relations and attributes, each with a query."""
    facts = graph.facts_up_to('test')
    facts = facts[np.argsort(facts[:, 1], kind='stable')]
    groups = np.split(facts, np.flatnonzero(np.diff(facts[:, 1])) + 1)
    groups = sorted(filter(len, groups), key=len, reverse=True)
    typing = [
        g for g in groups if graph.relations[g[0, 1] // 2] in CLASS_RELATIONS
    ]
    return {
        'num_entities': graph.num_nodes,
        'num_facts': len(facts),
        'num_values': len(graph.values),
        'classes': _classes(graph, typing[0]) if typing else [],
        'relations': [_relation(graph, g) for g in groups[:_MAX_LISTED]],
        'attributes': _attributes(graph) + _edge_properties(graph),
        'prefixes': graph.prefixes,
    }


def _classes(graph: KnowledgeGraph, facts: np.ndarray) -> list[Json]:
    verb, classes = _verb(graph, graph.relations[facts[0, 1] // 2]), []
    tails, counts = np.unique(facts[:, 2], return_counts=True)
    for at in np.argsort(-counts, kind='stable')[:_MAX_LISTED]:
        named = _named(graph, tails[at])
        query = f'SELECT ?x WHERE {{\n  ?x {verb} {named["term"]}\n}}'
        if counts[at] > _MAX_SHOWN:
            query += f' LIMIT {_MAX_SHOWN}'
        classes.append(named | {'count': int(counts[at]), 'query': query})
    return classes


def _relation(graph: KnowledgeGraph, facts: np.ndarray) -> Json:
    name = graph.relations[facts[0, 1] // 2]
    # The example is of a well-connected entity whose list is not long.
    _, first, counts = np.unique(facts[:, 0], True, return_counts=True)
    degree = graph.adjacency('test').degree[facts[first, 0]]
    best = first[np.where(counts <= _MAX_SHOWN, degree, 0).argmax()]
    head, tail = (_named(graph, end) for end in facts[best, ::2])
    pattern = f'{head["term"]} {_verb(graph, name)} ?x'
    return _property(graph, name, len(facts)) | {
        'query': f'SELECT ?x WHERE {{\n  {pattern}\n}}',
        'example': [head, tail],
        'num_heads': len(first),
        'from': _usual_classes(graph, [facts[best, 0], *_spread(facts[:, 0])]),
        'to': _usual_classes(graph, [facts[best, 2], *_spread(facts[:, 2])]),
    }


def _attributes(graph: KnowledgeGraph) -> list[Json]:
    groups = graph.entity_values.groupby('attribute', observed=True)
    attributes = []
    for key in groups.size().nlargest(_MAX_LISTED).index:
        name, rows = str(key), groups.get_group(key)
        pattern = f'?x {_verb(graph, name)} ?value'
        owners = map(graph.entity_id, _spread(rows['entity'].to_numpy()))
        attributes.append(
            _attribute(graph, name, rows, '?x', pattern)
            | {'from': _usual_classes(graph, owners)}
        )
    return attributes


def _edge_properties(graph: KnowledgeGraph) -> list[Json]:
    values = graph.fact_values[graph.fact_values['attribute'] != '']
    groups = values.groupby(['relation', 'attribute'], observed=True)
    properties = []
    for relation, name in groups.size().nlargest(_MAX_LISTED).index:
        rows = groups.get_group((relation, name))
        verb, term = _verb(graph, relation), _verb(graph, name)
        pattern = f'?x {verb} ?y {{| {term} ?value |}}'
        found = _attribute(graph, name, rows, '?x ?y', pattern)
        owner = graph.relation_labels.get(relation, relation)
        label = f'{found["label"]} of {owner}'
        properties.append(
            found | {'label': label, 'from': [], 'pattern': pattern}
        )
    return properties


def _attribute(
    graph: KnowledgeGraph,
    name: str,
    rows: pd.DataFrame,
    owners: str,
    pattern: str,
) -> Json:
    kind = family(rows['datatype'].iloc[0]) or 'text'
    order = '' if kind == 'text' else 'ORDER BY DESC(?value) '
    return _property(graph, name, len(rows)) | {
        'query': f'SELECT {owners} ?value WHERE {{\n  {pattern}\n}} '
        f'{order}LIMIT 20',
        'holds': kind,
        'example': str(rows['value'].iloc[0])[:_MAX_EXAMPLE],
    }


def _spread(items: np.ndarray) -> np.ndarray:
    return items[:: 1 + len(items) // _SAMPLED]


def _usual_classes(
    graph: KnowledgeGraph, entities: Iterable[int]
) -> list[Json]:
    index = graph.adjacency('test')
    typing = [
        graph.relation_id(name)
        for name in CLASS_RELATIONS
        if name in graph.relation_names
    ]
    counts = Counter(
        int(kind)
        for entity in entities
        for relation in typing
        for kind in index.tails(entity, relation)
    )
    return [_named(graph, i) for i, _ in counts.most_common(_MAX_CLASSES)]


def classed(graph: KnowledgeGraph, index: int) -> Json:
    r"""An entity with its classes, which tell it from others of its name."""
    classes = [kind['label'] for kind in _usual_classes(graph, [index])]
    return _named(graph, index) | {'classes': classes}


def values_with(graph: KnowledgeGraph, text: str, top: int) -> list[Json]:
    r"""The shortest values that hold a text, each with its count."""
    values = graph.entity_values
    found = values[values['value'].str.contains(text, False, regex=False)]
    counts = Counter(zip(found['attribute'], found['value'], strict=True))
    return [
        {
            'attribute': _verb(graph, attribute),
            'value': value,
            'count': counts[attribute, value],
        }
        for attribute, value in sorted(counts, key=lambda k: len(k[1]))[:top]
    ]


def entity(graph: KnowledgeGraph, name: str) -> Json:
    index, entity_id = graph.adjacency('test'), graph.entity_id(name)
    facts = []
    for slot in range(*index.node_ptr[entity_id : entity_id + 2]):
        relation = int(index.relation[slot])
        others = _in_order(graph, index.tails(entity_id, relation))
        facts.append(
            _property(graph, graph.relations[relation // 2], len(others))
            | {
                'incoming': relation % 2 == 1,
                'entities': [
                    _named(graph, i) for i in others[:_MAX_PER_RELATION]
                ],
            }
        )
    values = graph.values[graph.values['entity'] == graph.entities[entity_id]]
    listed = records(values.drop(columns='entity'))
    return _named(graph, entity_id) | {'facts': facts, 'values': listed}


def neighbours(
    graph: KnowledgeGraph,
    name: str,
    relation: str,
    incoming: bool,
    skip: int,
    top: int,
) -> list[Json]:
    r"""Continues one of the lists of :func:`entity`."""
    slot = graph.entity_id(name), graph.relation_id(relation) + incoming
    others = _in_order(graph, graph.adjacency('test').tails(*slot))
    return [_named(graph, i) for i in others[skip : skip + top]]


def statuses(
    graph: KnowledgeGraph, facts: Sequence[Sequence[str]]
) -> list[str]:
    r"""Takes exact names. A fact with another name is unstated."""
    ids, known = [], []
    for at, (head, relation, tail) in enumerate(facts):
        source, target = map(graph.entity_names.get, (head, tail))
        if None not in (source, target) and relation in graph.relation_names:
            ids.append([source, graph.relation_id(relation), target])
            known.append(at)
    rows = np.array(ids, np.int64).reshape(-1, 3)
    found = np.full(len(facts), 'unstated')
    found[known] = np.select(
        [graph.adjacency('test').are_stated(rows), graph.are_rejected(rows)],
        ['stated', 'rejected'],
        'unstated',
    )
    return list(found.tolist())


def _in_order(graph: KnowledgeGraph, ids: np.ndarray) -> Any:
    if len(ids) > _MAX_SORTED:
        return ids
    return sorted(ids, key=lambda i: graph.entity_names.label(i).casefold())


def _verb(graph: KnowledgeGraph, name: str) -> str:
    if name == RDF + 'type':
        return 'a'
    return _term(graph, name, graph.relation_names.iri(name))


def _term(graph: KnowledgeGraph, name: str, iri: str) -> str:
    r"""A name as one would write it, with a prefix of the graph's file."""
    namespace, local = split_iri(iri)
    if _LOCAL_NAME.fullmatch(local):
        for prefix, known in (graph.prefixes | USUAL_PREFIXES).items():
            if prefix and known == namespace:
                return f'{prefix}:{local}'
    return spell(name)


def name_of(graph: KnowledgeGraph, text: str, is_relation: bool) -> str:
    r"""Also takes a name as the term that this module gives for it."""
    names = graph.relation_names if is_relation else graph.entity_names
    prefix, colon, local = text.partition(':')
    if is_relation and text == 'a':
        prefix, colon, local = 'rdf', ':', 'type'
    namespaces = graph.prefixes | USUAL_PREFIXES | {'': ''}
    if names.knows(text) or not colon or prefix not in namespaces:
        return text
    return namespaces[prefix] + local if prefix else unquote(local)


def _named(graph: KnowledgeGraph, index: int) -> Json:
    name = graph.entities[index]
    return {
        'name': name,
        'label': graph.labels.get(name, name),
        'term': _term(graph, name, graph.entity_names.iri(name)),
    }


def _property(graph: KnowledgeGraph, name: str, count: int) -> Json:
    return {
        'name': name,
        'label': graph.relation_labels.get(name, name),
        'term': _verb(graph, name),
        'count': int(count),
    }
