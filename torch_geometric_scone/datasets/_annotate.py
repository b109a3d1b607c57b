r"""Gives a graph the labels and values of other files."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from .._files import PathLike
from ..graph import KnowledgeGraph, Named
from ..query import RESOURCE, TEXT, family, joined, measures
from .readers import (
    ATTRIBUTES,
    LABELS,
    Notes,
    Options,
    annotation_file,
    read_attributes,
    read_labels,
    renamed,
)


def annotate(
    graph: Named,
    folder: Path | None,
    labels: PathLike | None,
    attributes: PathLike | None,
    options: Options,
    notes: Notes,
) -> None:
    r"""A given value replaces the entity's others of that attribute."""
    by_label = options.known is not None  # As in all of an update.
    options = options.beside_facts(graph.entity_names)
    if folder is not None:
        labels = labels or annotation_file(folder, 'labels', options)
        attributes = attributes or annotation_file(
            folder, 'attributes', options
        )
    if attributes is not None:
        values = read_attributes(Path(attributes).expanduser(), options, notes)
        if by_label:
            names = _by_label(graph, values['entity'].unique())
            values = values.assign(entity=renamed(values['entity'], names))
        kept = of_known_entities(graph, values, notes)
        if len(kept) == 0:
            raise _of_no_entity(attributes, 'attributes', ATTRIBUTES.expected)
        keys = ['entity', 'attribute']
        is_replaced = are_among(graph.values[keys], kept[keys])
        graph.values = joined([graph.values[~is_replaced], kept])
    if labels is not None:
        given = read_labels(Path(labels).expanduser(), options, notes)
        if by_label:
            names = _by_label(graph, given.keys() - set(graph.relations))
            given = {names.get(n, n): label for n, label in given.items()}
        if add_labels(graph, given, notes) == 0:
            raise _of_no_entity(labels, 'labels', LABELS.expected)


def _by_label(graph: Named, texts: Iterable[str]) -> dict[str, str]:
    names = graph.entity_names
    return {
        text: graph.entities[names.find(text)]
        for text in texts
        if names.knows(text)
    }


def of_known_entities(
    graph: Named, values: pd.DataFrame, notes: Notes
) -> pd.DataFrame:
    r"""Keeps the rows that start with an entity's name or IRI."""
    get = graph.entity_names.get
    ids = {name: get(name) for name in values['entity'].unique().tolist()}
    names = {n: graph.entities[i] for n, i in ids.items() if i is not None}
    kept = values[values['entity'].isin(names)]
    notes.dropped['attributes of unknown entities'] += len(values) - len(kept)
    return kept.assign(entity=renamed(kept['entity'], names))


def add_labels(graph: Named, labels: dict[str, str], notes: Notes) -> int:
    r"""Returns how many name an entity, a relation or an attribute."""
    of_entities, of_relations = dict(graph.labels), dict(graph.relation_labels)
    attributes, count = set(graph.values['attribute'].unique()), 0
    for name, label in labels.items():
        entity = graph.entity_names.get(name)
        relation = graph.relation_names.get(name)
        if entity is not None:
            of_entities[graph.entities[entity]] = label
        elif relation is not None:
            of_relations[graph.relations[relation]] = label
        elif name in attributes:
            of_relations[name] = label
        else:
            notes.dropped['labels of unknown entities'] += 1
            continue
        count += 1
    graph.labels, graph.relation_labels = of_entities, of_relations
    return count


def are_among(rows: pd.DataFrame, others: pd.DataFrame) -> pd.Series:
    others = others.astype(TEXT).drop_duplicates()
    marks = rows.astype(TEXT).merge(others, 'left', indicator=True)['_merge']
    return (marks == 'both').set_axis(rows.index)


def comparable(values: pd.DataFrame) -> pd.DataFrame:
    r"""Spells values so that equal ones agree. As in a FILTER, 5 equals
    5.0."""
    found, values = measures(values), values.astype(TEXT)
    is_measured = pd.notna(found) & (values['datatype'] != RESOURCE).to_numpy(
        bool
    )
    kinds = values.loc[is_measured, 'datatype'].tolist()
    values.loc[is_measured, 'value'] = list(map(str, found[is_measured]))
    values.loc[is_measured, 'datatype'] = [
        ''
        if kind.endswith('gYear') or family(kind) == 'numbers'
        else str(family(kind))
        for kind in kinds
    ]
    return values


def annotations_digest(graph: KnowledgeGraph) -> str:
    r"""Changes with the labels, the values and what is declared or rejected,
    but not with their order."""
    labels = pd.DataFrame(
        [
            *graph.labels.items(),
            *graph.relation_labels.items(),
            *((n, t) for n, each in graph.traits.items() for t in each),
        ],
        columns=[0, 1],
    )
    tables = (
        labels,
        graph.values,
        graph.fact_values.drop(columns='edge'),
        pd.DataFrame(graph.rejected),
    )
    sums = (
        pd.util.hash_pandas_object(t, index=False).to_numpy().sum()
        for t in tables
    )
    return ''.join(f'{each:016x}' for each in sums)


def _of_no_entity(path: PathLike, kind: str, columns: str) -> ValueError:
    return ValueError(
        f'{path} holds no {kind} of entities of this graph. Its columns must '
        f'be {columns}, in that order or under that header'
    )
