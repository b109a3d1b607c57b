r"""Adds, changes and removes single edges, of which a fact may have
several."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256

import numpy as np
import pandas as pd

from ..graph import KnowledgeGraph, Triple
from ..query import (
    FACT_COLUMNS,
    FACT_VALUE_COLUMNS,
    TEXT,
    edge_names,
    is_in,
    last_edge_number,
    stacked,
)
from ._annotate import are_among, comparable
from ._matching import Matched
from .readers import Notes

_FACT = list(FACT_COLUMNS)
_VALUE = ['attribute', 'value', 'datatype', 'language']

Value = tuple[str, ...]


@dataclass(eq=False)
class _Edge:
    r"""``values`` maps each one's comparable form to its spelling."""

    name: str
    fact: Triple
    values: dict[Value, Value] = field(default_factory=dict)

    def key(self, ends: Sequence[str], attributes: Sequence[str]) -> object:
        named = dict(zip(FACT_COLUMNS, self.fact, strict=True))
        own = frozenset(v for v in self.values if v[0] in attributes)
        return *(named[part] for part in ('relation', *ends)), own

    @property
    def digest(self) -> str:
        text = repr((self.fact, sorted(self.values)))
        return sha256(text.encode()).hexdigest()[:16]


def _edges(table: pd.DataFrame) -> list[_Edge]:
    found: dict[object, _Edge] = {}
    columns = table[['edge', *_FACT]], comparable(table)[_VALUE], table[_VALUE]
    rows = (each.to_numpy(object).tolist() for each in columns)
    for (name, *fact), form, spelling in zip(*rows, strict=True):
        edge = found.setdefault((name, *fact), _Edge(name, tuple(fact)))
        if form[0]:
            edge.values[tuple(form)] = tuple(spelling)
    return list(found.values())


class EdgeChanges:
    r"""An edge is known by its name in RDF, by its table's key, or else by its
    fact and values. Only those that an update may touch become objects. The
    ``emptied`` relations keep only the edges that the update gives."""

    def __init__(
        self,
        graph: KnowledgeGraph,
        edits: Sequence[Matched],
        emptied: set[str],
        notes: Notes,
    ) -> None:
        self.graph, self.notes, table = graph, notes, graph.fact_values
        self.relations = {
            r for e in edits for r in e.named_facts['relation'].unique()
        }
        self.emptied, is_near = emptied, table['relation'].isin(emptied)
        for each in edits if len(table) else ():
            is_near |= is_in(table['head'], each.named_facts['head'])
            is_near |= is_in(table['head'], each.fact_values['head'])
            for relation, (ends, *_) in each.edge_keys.items():
                is_near |= (table['relation'] == relation) & (
                    'head' not in ends
                )
        self.others = table[~is_near]
        self.by_fact: dict[Triple, list[_Edge]] = defaultdict(list)
        for edge in _edges(table[is_near]):
            self.by_fact[edge.fact].append(edge)
        self.last = last_edge_number(table)
        # The facts whose edge has moved to other ends.
        self.moved: set[Triple] = set()
        # Repeating an update must not take a second of two equal edges.
        self.just_removed = Counter(graph.reading.get('removed', ()))
        self.removed: list[str] = []

    def _keyed(self, edit: Matched) -> dict[object, list[_Edge]]:
        found = defaultdict(list)
        for edges in self.by_fact.values() if edit.edge_keys else ():
            for edge in edges:
                found[self._key(edge, edit)].append(edge)
        return found

    @staticmethod
    def _key(edge: _Edge, edit: Matched) -> object:
        r"""Nothing, if the edge lacks a part of its table's key."""
        key = edit.edge_keys.get(edge.fact[1])
        if key is None or not {v[0] for v in edge.values}.issuperset(
            key.attributes
        ):
            return None
        return edge.key(key.ends, key.attributes)

    def _is_named(self, edge: _Edge) -> bool:
        return edge.name[:2] != '_:' or edge.name in self.graph.entity_names

    def remove(self, edit: Matched) -> None:
        r"""A row with values takes one edge that has them. A bare fact takes
        all of its edges."""
        given, keyed, absent = _edges(edit.fact_values), self._keyed(edit), 0
        facts = map(tuple, edit.named_facts[_FACT].to_numpy(object).tolist())
        for fact in set(facts) - {edge.fact for edge in given}:
            self.by_fact.pop(fact, None)
        # The most exact rows choose first.
        for edge in sorted(given, key=lambda e: -len(e.values)):
            self.removed.append(edge.digest)
            self.just_removed[edge.digest] -= 1
            found = stated = self.by_fact[edge.fact]
            if self._is_named(edge):
                found = [e for e in stated if e.name == edge.name]
            elif (key := self._key(edge, edit)) is not None:
                found = [e for e in keyed[key] if e in stated]
            else:
                found = [
                    e for e in stated if e.values.keys() == edge.values.keys()
                ] or [
                    e
                    for e in stated
                    if edge.values and e.values.keys() > edge.values.keys()
                ]
            if len({e.digest for e in found}) > 1:
                raise ValueError(
                    f'{len(found):,} different edges fit {_shown(edge)}. Give '
                    f'more of their properties, or none to remove them all'
                )
            if found and self.just_removed[edge.digest] >= 0:
                self.notes.doubts.append(
                    f'The last update has removed {_shown(edge)}. To remove '
                    f'an equal edge too, list it once more'
                )
            elif found:
                stated.remove(found[-1])
            else:
                absent += bool(stated)
        if absent:
            self.notes.doubts.append(
                f'{absent:,} of the {len(given):,} edges to remove are not '
                f'stated'
            )

    def add(self, edit: Matched) -> None:
        r"""An edge that is stated already is not added again."""
        new = _edges(edit.fact_values)
        if 'files' not in self.graph.reading:
            self._drop_merged(new)
        keyed, count = self._keyed(edit), 0
        stated = Counter(
            e.digest for edges in self.by_fact.values() for e in edges
        )
        for edge in new:
            edges, key = self.by_fact[edge.fact], self._key(edge, edit)
            if self._is_named(edge):
                old = [e for e in edges if e.name == edge.name]
                given: Sequence[str] = ()
            elif stated[edge.digest] > 0:
                stated[edge.digest] -= 1
                count += key is None and not self.removed
                continue
            else:
                old = keyed[key] if key is not None else []
                given = edit.edge_keys[edge.fact[1]].given if old else ()
            if old:
                before = old.pop()
                self.by_fact[before.fact].remove(before)
                self.moved.add(before.fact)
                stated[before.digest] -= 1
                kept = {
                    v: s
                    for v, s in before.values.items()
                    if v[0] not in given or v in edge.values
                }
                edge.name, edge.values = before.name, edge.values | kept
            elif not self._is_named(edge):
                self.last += 1
                edge.name = f'_:e{self.last}'
            edges.append(edge)
        for fact, edges in self.by_fact.items() if edit.tables else ():
            for edge in edges[::-1] if fact[1] in self.emptied else ():
                if stated[edge.digest] > 0:
                    stated[edge.digest] -= 1
                    edges.remove(edge)
        if count and not edit.tables:
            self.notes.read['the edges'] = (
                f'{count:,} are stated already, with the same values. An '
                f'equal edge needs an id or a time of its own'
            )

    def _drop_merged(self, new: Sequence[_Edge]) -> None:
        r"""Format 2 made one edge of parallel ones. It yields to those."""
        given = defaultdict(list)
        for edge in new:
            given[edge.fact].append(edge.values.keys())
        for fact, values in given.items():
            if (
                len(values) > 1
                and len(stated := self.by_fact[fact]) == 1
                and stated[0].values.keys() == set().union(*values)
            ):
                stated.clear()

    def has_edges(self, fact: Triple) -> bool:
        return bool(self.by_fact.get(fact))

    def table(self, graph: KnowledgeGraph) -> pd.DataFrame:
        r"""Outside of RDF, if any fact of a relation has its edges listed,
        then all have."""
        rows = [
            (*edge.fact, *value, edge.name)
            for edges in self.by_fact.values()
            for edge in edges
            for value in edge.values.values() or [('',) * len(_VALUE)]
        ]
        changed = pd.DataFrame(rows, columns=FACT_VALUE_COLUMNS, dtype=TEXT)
        table = stacked([self.others, changed], FACT_VALUE_COLUMNS)
        listed = self.relations.intersection(
            table['relation'].unique(), graph.relations
        )
        if any(graph.namespaces) or not listed:
            return table
        facts = graph.facts_up_to('test')
        ids = [graph.relation_id(name) for name in listed]
        head, relation, tail = facts[np.isin(facts[:, 1], ids)].T
        names, relations = (
            pd.array(x, TEXT) for x in (graph.entities, graph.relations)
        )
        bare = pd.DataFrame(
            {
                'head': names[head],
                'relation': relations[relation // 2],
                'tail': names[tail],
            }
        )
        bare = bare[~are_among(bare, table[_FACT])].assign(
            **dict.fromkeys(_VALUE, '')
        )
        bare['edge'] = edge_names(1 + self.last + np.arange(len(bare)))
        return stacked([table, bare], FACT_VALUE_COLUMNS)


def _shown(edge: _Edge) -> str:
    values = ', '.join(
        f'{name} {text}' for name, text, *_ in edge.values.values()
    )
    text = '{} -{}-> {}'.format(*edge.fact)
    return repr(f'{text} with {values}' if values else text)[:200]
