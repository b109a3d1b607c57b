r"""Finds the names of an update among a graph's, and appends new ones."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..graph import KnowledgeGraph
from ..query import IRI, Vocabulary, look_alikes, usual_iri
from ..sparql import USUAL_PREFIXES
from ._annotate import are_among
from .readers import (
    EdgeKey,
    Notes,
    Rows,
    Statements,
    WholeTable,
    short_name,
    with_names,
)

_MAX_DOUBTS = 5


class Matched(NamedTuple):
    r"""Statements in the ids and names of the graph."""

    facts: np.ndarray
    named_facts: pd.DataFrame
    values: pd.DataFrame
    fact_values: pd.DataFrame
    labels: dict[str, str]
    is_rdf: bool
    picked: set[str]
    rows: list[Rows]
    edge_keys: dict[str, EdgeKey]
    tables: list[WholeTable]
    traits: dict[str, list[str]]


class _GrowingVocabulary:
    def __init__(
        self, old: Vocabulary, prefixes: dict[str, str], lacks_spellings: bool
    ) -> None:
        self.lacks_spellings = lacks_spellings
        self.prefixes = prefixes
        self.old, self.iris = old, dict(old.iris)
        self.new: dict[str, str] = {}
        self.taken = set(old.names)

    def known(self, name: str, iri: str | None) -> str | None:
        old = self.old
        found = old.get(iri or name)
        if iri and found is not None and old.iri(old.names[found]) != iri:
            # Two IRIs can decode to one name. A graph that did not store its
            # IRIs' spellings adopts this one, and in any other it is new.
            if self.lacks_spellings and old.names[found] not in old.iris:
                self.iris[old.names[found]] = iri
            elif old.namespace:
                found = None
        if (
            iri
            and found is None
            and not old.namespace
            and name not in old.iris
        ):
            found = old.get(name)
        return None if found is None else old.names[found]

    def __call__(self, name: str, iri: str | None = None) -> str:
        r"""Returns the graph's name. ``iri`` is given for a name from RDF."""
        if (found := self.known(name, iri)) is not None:
            return found
        namespace = self.old.namespace
        prefix, colon, local = name.partition(':')
        if iri is None and colon and prefix in self.prefixes:
            expanded = self.prefixes[prefix] + local
            if namespace or expanded in self.old or prefix in USUAL_PREFIXES:
                return self(expanded, expanded)
        if iri is None and namespace and IRI.match(name):
            iri = name
        key = iri or usual_iri(name, namespace)
        if key not in self.new:
            if iri and namespace:
                name = short_name(iri, namespace)
            name = name if name and name not in self.taken else key
            self.new[key] = name
            self.taken.add(name)
            if usual_iri(name, namespace) != key:
                self.iris[name] = key
        return self.new[key]


class NameMatcher:
    r"""Matches statements to a graph, and gives new names the next ids."""

    def __init__(
        self, graph: KnowledgeGraph, edits: Sequence[Statements] = ()
    ) -> None:
        self.graph = graph
        self.declared = {name for each in edits for name in each.declared}
        # The labels that the update gives, for the names that it declares.
        self.new_labels: dict[str, set[str]] = defaultdict(set)
        for each in edits:
            for name in each.labels.keys() & self.declared:
                self.new_labels[each.labels[name]].add(name)
        relations = graph.relation_names
        attributes = set(graph.values['attribute'].unique())
        self.attributes = attributes.difference(relations.names)
        for column in ('relation', 'attribute'):
            attributes.update(filter(None, graph.fact_values[column].unique()))
        properties = [
            *relations.names,
            *sorted(attributes.difference(relations.names)),
        ]
        prefixes = USUAL_PREFIXES | graph.prefixes
        spellings = prefixes, graph.lacks_spellings
        self.entity = _GrowingVocabulary(graph.entity_names, *spellings)
        self.property = _GrowingVocabulary(
            Vocabulary(
                relations.kind,
                properties,
                {},
                relations.namespace,
                relations.iris,
            ),
            *spellings,
        )
        self.entity_ids = {name: i for i, name in enumerate(graph.entities)}
        self.relation_ids = {n: 2 * i for i, n in enumerate(graph.relations)}
        self.rows_of_x: dict[int, Tensor] = {}

    def match(self, given: Statements) -> Matched:
        r"""Prefixes blank nodes with a digest of their file, so that one file
        always means the same nodes. If the graph already states all that the
        file says of them, they are the graph's, and get no prefix."""
        if given.is_rdf:
            self._check_edge_names(given)
        if not (given.is_rdf and any(n[:2] == '_:' for n in given.entities)):
            return self._match(given, '')
        plain = NameMatcher(self.graph)._match(given, '')
        is_blank = np.array([n[:2] == '_:' for n in given.entities])
        rows = np.concatenate([np.empty((0, 3), int), *given.facts.values()])
        facts = plain.facts[is_blank[rows[:, ::2]].any(axis=1)]
        values = plain.values[plain.values['entity'].str.startswith('_:')]
        stated = set(map(tuple, self.graph.facts_up_to('test').tolist()))
        is_stated = stated.issuperset(map(tuple, facts.tolist()))
        is_stated &= bool(are_among(values, self.graph.values).all())
        return self._match(given, '' if is_stated else _digest(given))

    def _match(self, given: Statements, scope: str) -> Matched:
        entities = self._entities(given, scope)
        kinds = [*given.relations, *given.values['attribute'].unique()]
        for column in ('relation', 'attribute'):
            kinds += filter(None, given.fact_values[column].unique())
        properties = {
            name: self.property(name, given.relation_iri(name))
            if given.is_rdf
            else self.property(
                self._relation(name) if name in given.relations else name
            )
            for name in kinds
        }
        relations = [properties[name] for name in given.relations]
        if given.is_doubtful:
            self._check_relations(relations)
            self._check_first_row(given)

        heads = [entities[name] for name in given.entities]
        entity = np.array(
            [self.entity_ids.get(n, -1) for n in heads], np.int64
        )
        for name in relations:
            self.relation_ids.setdefault(name, 2 * len(self.relation_ids))
        relation = np.array(
            [self.relation_ids[n] for n in relations], np.int64
        )
        rows = np.concatenate([np.empty((0, 3), int), *given.facts.values()])
        head, kind, tail = rows[:, 0], rows[:, 1] // 2, rows[:, 2]
        if given.x is not None:
            self.rows_of_x |= dict(zip(entity.tolist(), given.x, strict=True))

        names, links = np.array(heads, object), np.array(relations, object)
        return Matched(
            np.stack([entity[head], relation[kind], entity[tail]], axis=1),
            pd.DataFrame(
                {
                    'head': names[head],
                    'relation': links[kind],
                    'tail': names[tail],
                }
            ),
            with_names(given.values, entities, properties),
            with_names(given.fact_values, entities, properties),
            {}
            if given.is_rdf
            else given.relation_labels
            | {entities.get(n, n): t for n, t in given.labels.items()},
            given.is_rdf,
            {entities[name] for name in given.picked},
            [
                rows._replace(names=[entities[n] for n in rows.names])
                for rows in given.rows
            ],
            {properties.get(n, n): key for n, key in given.edge_keys.items()},
            given.whole_tables,
            given.traits,
        )

    def _check_edge_names(self, given: Statements) -> None:
        r"""RDF tells an edge from an entity only by its ``rdf:reifies``."""
        graph, names = self.graph, self.graph.terms.named_edges
        iris = {
            graph.entity_iri(n) for n in names if n not in graph.entity_names
        }
        for name in given.entities if iris else ():
            if (iri := given.entity_iri(name)) in iris:
                raise ValueError(
                    f'<{iri}> is an edge. Describe it together with its '
                    f'triple, as in :a :r :b ~ <{iri}> {{| :weight 2 |}}'
                )

    def _relation(self, text: str) -> str:
        names = self.graph.relation_names
        if text in self.property.old or not names.knows(text):
            return text
        return names.names[names.find(text)]

    def _entity(self, text: str) -> str:
        r"""As in a query, a label stands for its entity. The key of a row in a
        table of nodes is never a label."""
        names = self.graph.entity_names
        if text in self.declared or text in names:
            return text
        meant = {
            names.names[i] for i in names.aliased(text)
        } | self.new_labels[text]
        if len(meant) > 1:
            raise ValueError(
                f'{text!r} is ambiguous, so use one of these {len(meant):,} '
                f'names: {", ".join(map(repr, sorted(meant)[:20]))}'
            )
        return meant.pop() if meant else text

    def _entities(self, given: Statements, scope: str) -> dict[str, str]:
        linked = {
            given.entities[i]
            for rows in given.facts.values()
            for i in np.unique(rows[:, ::2])
        }
        owners = given.values['entity'].unique().tolist()
        listed = set(given.entities)
        found = {}
        for name in dict.fromkeys([*given.entities, *owners]):
            iri = None
            if given.is_rdf:
                iri = given.entity_iri(name) if name in listed else name
            if iri and iri.startswith('_:'):
                found[name] = self.entity(f'_:{scope}{name[2:]}')
            elif (
                iri
                and name not in linked
                and self.entity.known(name, iri) is None
                and (name not in listed or iri in self.property.old)
            ):
                found[name] = iri  # A property with values is no entity.
                continue
            else:
                found[name] = self.entity(
                    name if iri else self._entity(name), iri
                )
            self.entity_ids.setdefault(found[name], len(self.entity_ids))
        return found

    def _check_relations(self, relations: list[str]) -> None:
        r"""Refuses a table without a header whose relations look wrong."""
        new = [name for name in relations if name not in self.relation_ids]
        for name in self.attributes.intersection(new):
            raise ValueError(
                f'{name!r} is an attribute, not a relation. Start '
                f'a table of values with the header entity, attribute, value'
            )
        odd = [
            name for name in new if name in self.entity.old or name.isdecimal()
        ]
        is_swapped = any(
            n in self.graph.relations for n in self.entity.new.values()
        )
        if new and (is_swapped or 2 * len(odd) > len(relations)):
            raise ValueError(
                f'{(odd or new)[0]!r} would become a relation, so the columns '
                f'may be in another order. Give it, as in --columns '
                f'head,tail,relation or --columns head,relation,tail'
            )

    def _check_first_row(self, given: Statements) -> None:
        first, *rest = given.facts['train'].tolist() or [None]
        if (
            first is None
            or not rest
            or any(row[1] == first[1] for row in rest)
        ):
            return
        head, tail = (given.entities[i] for i in first[::2])
        relation = given.relations[first[1] // 2]
        if not (
            relation in self.property.old
            or head in self.entity.old
            or tail in self.entity.old
        ):
            row = ','.join((head, relation, tail))[:120]
            raise ValueError(
                f'{row!r} could be a header or a fact. If it is a header, '
                f'pass --columns {row!r}, and if it is a fact, --columns '
                f'head,relation,tail'
            )

    def extended(self) -> tuple[list[str], list[str]]:
        return list(self.entity_ids), list(self.relation_ids)

    def iris(self) -> list[dict[str, str]]:
        return [self.entity.iris, self.property.iris]

    def features(self, notes: Notes) -> Tensor | None:
        x = self.graph.x
        new = range(self.graph.num_nodes, len(self.entity_ids))
        if x is None or not new:
            return x
        given = {
            i: r for i, r in self.rows_of_x.items() if r.shape == x[0].shape
        }
        if lacking := sum(i not in given for i in new):
            notes.doubts.append(
                f"{lacking:,} new entities come without the features 'x', and "
                f'get the mean of the others'
            )
        mean = x.mean(dim=0)
        return torch.cat([x, torch.stack([given.get(i, mean) for i in new])])

    def doubts(self, result: KnowledgeGraph) -> list[str]:
        r"""Warns of new names that may be misspellings of old ones."""
        graph, found = self.graph, []
        for old, names in (
            (graph.relation_names, result.relations),
            (graph.entity_names, result.entities),
        ):
            new = set(names[len(old.names) :])
            twins = (
                {b: a for a, b in look_alikes(names) if b in new}
                if new
                else {}
            )
            for name in sorted(new):
                for index in old.aliased(name)[:1]:
                    twins.setdefault(name, old.names[index])
            found += [
                f'The new {old.kind} {name[:80]!r} may be meant for '
                f'{twin[:80]!r}, and counts as another'
                for name, twin in twins.items()
            ]
        if len(found) > _MAX_DOUBTS:
            found[_MAX_DOUBTS:] = [f'{len(found):,} new names are like others']
        for name in result.relations[len(graph.relations) :][:_MAX_DOUBTS]:
            near = graph.relation_names.listed(
                graph.relation_names.nearest(name, 1)
            )
            if near and not any(repr(name) in text for text in found):
                found.append(
                    f'The relation {name[:80]!r} is new, and is not {near}'
                )
        before, after = (
            list(g.values['attribute'].unique()) for g in (graph, result)
        )
        found += [
            f'The new attribute {name!r} may be meant for {twin!r}, and '
            f'counts as another'
            for twin, name in look_alikes(list(dict.fromkeys(before + after)))
            if name not in before
        ]
        # Where tables have given the nodes, a name without a row is a slip.
        has_rows = self.declared or 'nodes' in (
            graph.reading.get('schema') or ()
        )
        loose = [
            n
            for n in result.entities[graph.num_nodes :]
            if n not in self.declared
        ]
        if has_rows and loose:
            found.append(
                f'{len(loose):,} new entities, such as {loose[0][:80]!r}, '
                f'are in no table of nodes, and have no properties'
            )
        lone = np.arange(graph.num_nodes, result.num_nodes)
        lone = np.setdiff1d(lone, result.facts_up_to('test')[:, ::2])
        if len(lone) > 0:
            found.append(
                f'{len(lone):,} new entities, such as '
                f'{result.entities[lone[0]][:80]!r}, are in no fact'
            )
        return found


def _digest(given: Statements) -> str:
    digest = hashlib.sha256(
        repr((given.namespaces, given.entities, given.relations)).encode()
    )
    for rows in given.facts.values():
        digest.update(rows.astype('<i8').tobytes())
    digest.update(
        given.values.to_csv(index=False, lineterminator='\n').encode()
    )
    return digest.hexdigest()[:12]
