r"""Keeps labels and the values that they were made of in step through an
update."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..graph import KnowledgeGraph
from ..query import (
    CLASS_RELATIONS,
    LABEL_PROPERTIES,
    STRING,
    TAGGED,
    TEXT,
    joined,
)
from ._annotate import add_labels, are_among
from ._matching import Matched
from .readers import Notes, best_labels

_OWNER = ['entity', 'attribute']
_EXAMPLES = 20


def change_labels(
    old: KnowledgeGraph,
    graph: KnowledgeGraph,
    added: Sequence[Matched],
    removed: Sequence[Matched],
    notes: Notes,
) -> None:
    for each in removed:
        rows = {n: graph.labels.get(n, '') for r in each.rows for n in r.names}
        graph.labels = _without(graph.labels, each.labels | rows)
        graph.relation_labels = _without(graph.relation_labels, each.labels)
    # A label that was picked among a node's values replaces no other.
    picked = {n: each.labels[n] for each in added for n in each.picked}
    picked |= _as_in_class(old, graph, added)
    add_labels(
        graph,
        {n: t for n, t in picked.items() if t and n not in graph.labels},
        notes,
    )
    for each in added:
        given = {n: t for n, t in each.labels.items() if n not in each.picked}
        add_labels(graph, given, notes)

    touched = joined(each.values for each in (*added, *removed))
    by_iri = _by_iri(graph, touched)
    properties = [by_iri[iri] for iri in LABEL_PROPERTIES if iri in by_iri]
    owners = set(touched['entity'][touched['attribute'].isin(properties)])
    if owners:
        of_owners = graph.values[graph.values['entity'].isin(owners)]
        graph.labels = {
            n: t for n, t in graph.labels.items() if n not in owners
        }
        graph.relation_labels = {
            name: text
            for name, text in graph.relation_labels.items()
            if graph.relation_iri(name) not in owners
        }
        best = best_labels(of_owners, properties).items()
        add_labels(graph, {by_iri.get(n, n): text for n, text in best}, notes)


def _by_iri(graph: KnowledgeGraph, others: pd.DataFrame) -> dict[str, str]:
    names = {
        *others['attribute'].unique(),
        *graph.values['attribute'].unique(),
    }
    return {graph.relation_iri(name): name for name in names}


def _as_in_class(
    old: KnowledgeGraph, new: KnowledgeGraph, added: Sequence[Matched]
) -> dict[str, str]:
    r"""Labels the nodes that are given values by the attributes that label the
    old nodes of their class. If those have no labels, these get none."""
    owners = {
        n for e in added if not e.is_rdf for n in e.values['entity'].unique()
    }
    ids = [
        i
        for i in map(new.entity_names.get, owners - old.labels.keys())
        if i is not None
    ]
    kinds = [
        2 * new.relations.index(r)
        for r in CLASS_RELATIONS
        if r in new.relations
    ]
    before, after = (g.facts_up_to('test') for g in (old, new))
    before = before[np.isin(before[:, 1], kinds) & ~np.isin(before[:, 0], ids)]
    after = after[np.isin(after[:, 1], kinds) & np.isin(after[:, 0], ids)]
    labels: dict[str, str] = {}
    for kind in np.intersect1d(before[:, 2], after[:, 2]):
        members, nodes = (
            [new.entities[i] for i in f[f[:, 2] == kind, 0]]
            for f in (before, after)
        )
        examples = [
            *itertools.islice(filter(old.labels.get, members), _EXAMPLES)
        ]
        votes = [
            attributes
            for name, texts in _texts(old, examples).items()
            for size in (1, 2)
            for attributes in itertools.permutations(
                [a for a in texts if texts[a] in old.labels[name]], size
            )
            if ' '.join(texts[a] for a in attributes) == old.labels[name]
        ]
        chosen = max(votes, key=votes.count, default=())
        for name, texts in (
            _texts(new, nodes).items() if chosen or not examples else ()
        ):
            label = ' '.join(texts[a] for a in chosen if a in texts)
            labels[name] = labels.get(name) or label
    return labels


def _texts(
    graph: KnowledgeGraph, names: list[str]
) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    values = graph.values[graph.values['entity'].isin(names)]
    for name, attribute, text, *_ in values.to_numpy(object):
        found.setdefault(name, {}).setdefault(attribute, text)
    return found


def follow_names(old: KnowledgeGraph, new: KnowledgeGraph) -> None:
    r"""A label that was made of a value follows that value's replacement, and
    one of RDF's labels follows the label that replaces it."""
    gone, added = (
        a.values[~are_among(a.values, b.values)].astype(TEXT)
        for a, b in ((old, new), (new, old))
    )
    gone = gone[gone['datatype'].isin([STRING, TAGGED])]
    pairs = gone.merge(added, on=_OWNER)[['entity', 'value_x', 'value_y']]
    texts, labels = _texts(old, pairs['entity'].tolist()), dict(new.labels)
    for name, before, after in pairs.to_numpy():
        if (label := old.labels.get(name)) != new.labels.get(name):
            continue
        # A label is one value, or two, such as a name and a surname.
        others = texts[name].values()
        if label == before:
            labels[name] = after
        elif any(label == f'{before} {other}' for other in others):
            labels[name] = after + labels[name].removeprefix(before)
        elif any(label == f'{other} {before}' for other in others):
            labels[name] = labels[name].removesuffix(before) + after
    new.labels = labels

    values, by_iri = new.values, _by_iri(new, new.values)
    rows = values[
        values['attribute'].isin([*map(by_iri.get, LABEL_PROPERTIES)])
    ]
    earlier, now = (
        rows['entity']
        .map(
            {g.relation_iri(n): t for n, t in g.relation_labels.items()}
            | g.labels
        )
        .astype(TEXT)
        .fillna('')
        for g in (old, new)
    )
    is_stated = rows['entity'].isin(rows['entity'][rows['value'] == now])
    is_replaced = (rows['value'] == earlier) & (now != '') & ~is_stated
    if is_replaced.any():
        new_texts = (
            now[is_replaced].reindex(values.index).fillna(values['value'])
        )
        new.values = values.assign(value=new_texts)


def _without(labels: dict[str, str], gone: dict[str, str]) -> dict[str, str]:
    return {
        name: text for name, text in labels.items() if gone.get(name) != text
    }
