r"""Adds to a graph and removes from it, without changing an id."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._files import PathLike
from ..graph import SPLITS, KnowledgeGraph, Triple, pair_keys
from ..query import (
    RDF,
    is_in,
    joined,
)
from ._annotate import annotate, are_among, comparable
from ._declarations import (
    declare,
    lacking_reverses,
    mirrored_graph,
    reject,
    symmetric_relations,
    with_reversed_edges,
    with_reverses,
)
from ._edge_changes import EdgeChanges
from ._edits import Edits, false_facts, listed, options_for, read_edit
from ._label_changes import change_labels, follow_names
from ._matching import Matched, NameMatcher
from ._rejections import rejected_facts, stated_among
from ._row_changes import (
    check_size,
    new_reading,
    removed_rows,
    tables_of_same_origin,
)
from .readers import Notes, Options, Rows

_OWNER = ['entity', 'attribute']


class Update(NamedTuple):
    r"""The arguments of :meth:`Run.update`."""

    add: Edits | None = None
    remove: Edits | None = None
    reject: Edits | None = None
    labels: PathLike | None = None
    attributes: PathLike | None = None


def changed_graph(
    old: KnowledgeGraph, update: Update, options: Options, notes: Notes
) -> tuple[KnowledgeGraph, np.ndarray]:
    r"""Removes first and then adds, so doing it twice changes nothing more.
    Also returns the facts that the update gives as true."""
    lists, (labels, attributes) = [*map(listed, update[:3])], update[3:]
    options = options_for(old, options, [*sum(lists, []), labels, attributes])
    new, gone, false = (
        [
            read_edit(item, options, notes, is_added=edits is lists[0])
            for item in edits
        ]
        for edits in lists
    )
    notes.dropped.pop('rows marked as false', None)  # They are rejected.
    marked = [false_facts(e) for e in new + false if len(e.false_facts) > 0]
    # Of a table that marks its rows, only the false ones are rejected.
    false = [edit for edit in false if len(edit.false_facts) == 0]
    names = NameMatcher(old, new)
    added = [names.match(each) for each in new]
    graph = old.with_facts(old.facts, *names.extended())
    graph.is_split_by_pair = old.is_split_by_pair
    graph.iris = names.iris()
    graph.x = names.features(notes)
    removed = [NameMatcher(old, gone).match(each) for each in gone]
    for each in new:
        graph.prefixes = each.prefixes | graph.prefixes
    # A table that is undirected says nothing of its relation's other edges.
    found = {
        name: traits
        for edit in added
        for name, traits in edit.traits.items()
        if edit.is_rdf or name not in old.relations
    }
    declare(graph, found, options.declare, notes)
    graph = mirrored_graph(graph)
    added, removed = (
        [_both_ways(e, graph) for e in x] for x in (added, removed)
    )
    accepted = np.concatenate(
        [np.empty((0, 3), np.int64), *(e.facts for e in added)]
    )
    rejected = rejected_facts(graph, false, marked, accepted)
    removed += stated_among(graph, rejected)

    same = [
        table for edit in added for table in tables_of_same_origin(old, edit)
    ]
    emptied = {table.kind for table in same if table.names is None}
    gone_rows = removed_rows(old, same, removed)

    edges = EdgeChanges(graph, [*added, *removed], emptied, notes)
    for edit in removed:
        edges.remove(edit)
    for edit in added:
        edges.add(edit)
    stale = _stale_facts(graph, added, removed, gone_rows, edges, notes)
    result = graph.with_facts(_new_facts(graph, added, stale))
    result.is_split_by_pair = old.is_split_by_pair
    result.take_tables(result.values, edges.table(result))
    result.reading |= new_reading(old, added, notes) | {
        'removed': edges.removed
    }
    for table in (t for edit in added for t in edit.tables if t not in same):
        check_size(result, table, notes)
    _check_classes(old, result, added, notes)
    _change_values(result, added, removed, gone_rows, notes)
    change_labels(old, result, added, removed, notes)
    annotate(result, None, labels, attributes, options, notes)
    follow_names(old, result)
    notes.doubts += names.doubts(result)
    reject(result, rejected)
    return result, accepted


def _both_ways(edit: Matched, graph: KnowledgeGraph) -> Matched:
    if not (relations := symmetric_relations(graph)):
        return edit
    back = lacking_reverses(edit.named_facts, relations)
    return edit._replace(
        facts=with_reverses(edit.facts, graph),
        named_facts=pd.concat([edit.named_facts, back]),
        fact_values=with_reversed_edges(edit.fact_values, graph),
    )


def count_changes(old: KnowledgeGraph, new: KnowledgeGraph) -> dict[str, int]:
    r"""Counts the changes of each kind that occurred."""
    counts = Counter(
        {
            'new entities': new.num_nodes - old.num_nodes,
            'new relations': len(new.relations) - len(old.relations),
        }
    )
    for word, a, b in (('added', new, old), ('removed', old, new)):
        keys, other = (new.fact_keys(g.facts_up_to('test')) for g in (a, b))
        counts[f'{word} facts'] = int(np.isin(keys, other, invert=True).sum())
        of_edges = a.fact_values[~are_among(a.fact_values, b.fact_values)]
        counts[f'{word} edges'] = len(
            {*of_edges['edge']} - {*b.fact_values['edge'].unique()}
        )
        counts[f'{word} values'] = int((of_edges['attribute'] != '').sum())
        counts[f'{word} values'] += int((~are_among(a.values, b.values)).sum())
    counts['changed labels'] = sum(
        len({name for name, _ in a.items() ^ b.items()})
        for a, b in (
            (old.labels, new.labels),
            (old.relation_labels, new.relation_labels),
        )
    )
    counts['rejected facts'] = len(
        np.setdiff1d(new.fact_keys(new.rejected), new.fact_keys(old.rejected))
    )
    counts['changed declarations'] = sum(
        old.traits.get(name) != new.traits.get(name) for name in new.relations
    )
    return dict(+counts)


def _stale_facts(
    graph: KnowledgeGraph,
    added: Sequence[Matched],
    removed: Sequence[Matched],
    gone_rows: Rows,
    edges: EdgeChanges,
    notes: Notes,
) -> np.ndarray:
    r"""The keys of the facts that go, unless they are added again: those that
    are removed and keep no edge, and the old references of a row given
    anew."""
    facts, entity = graph.facts_up_to('test'), graph.entity_names.get
    relation = {name: 2 * i for i, name in enumerate(graph.relations)}

    def keys(named: Iterable[Triple]) -> np.ndarray:
        rows = [(entity(h), relation.get(r), entity(t)) for h, r, t in named]
        rows = [row for row in rows if None not in row]
        return graph.fact_keys(np.array(rows, np.int64).reshape(-1, 3))

    gone = [
        tuple(row)
        for each in removed
        for row in each.named_facts.to_numpy(object)
    ]
    if absent := len(gone) - np.isin(keys(gone), graph.fact_keys(facts)).sum():
        notes.doubts.append(
            f'{absent:,} of the {len(gone):,} facts to remove are not stated'
        )
    stale = [keys(f for f in {*gone, *edges.moved} if not edges.has_edges(f))]
    is_emptied = np.isin(
        facts[:, 1], [relation.get(n, -1) for n in edges.emptied]
    )
    stale.append(graph.fact_keys(facts[is_emptied]))
    rows = [rows for each in added for rows in each.rows if rows.is_whole]
    for names, properties, _ in [*rows, gone_rows]:
        is_old = np.isin(
            facts[:, 0], [i for i in map(entity, names) if i is not None]
        )
        is_old &= np.isin(
            facts[:, 1], [relation.get(n, -1) for n in properties]
        )
        stale.append(graph.fact_keys(with_reverses(facts[is_old], graph)))
    return np.concatenate(stale)


def _new_facts(
    graph: KnowledgeGraph, added: Sequence[Matched], stale: np.ndarray
) -> dict[str, np.ndarray]:
    r"""A fact stays in its split. A new one trains, unless it would give away
    a held-out fact between the same two entities."""
    new = np.concatenate(
        [np.empty((0, 3), np.int64), *(m.facts for m in added)]
    )
    new_keys = graph.fact_keys(new)
    gone_keys = np.setdiff1d(stale, new_keys)
    new = new[~np.isin(new_keys, graph.fact_keys(graph.facts_up_to('test')))]

    facts = {}
    for split in reversed(SPLITS):
        rows = graph.facts[split]
        rows = rows[~np.isin(graph.fact_keys(rows), gone_keys)]
        pairs, held = (
            pair_keys(part, graph.num_nodes) for part in (new, rows)
        )
        joins = np.isin(pairs, held) & graph.is_split_by_pair
        joins |= split == 'train'
        facts[split], new = np.concatenate([rows, new[joins]]), new[~joins]
    if len(facts['train']) == 0 < len(graph.facts['train']):
        raise ValueError('The update would leave no training fact')
    return facts


def _change_values(
    graph: KnowledgeGraph,
    added: Sequence[Matched],
    removed: Sequence[Matched],
    gone_rows: Rows,
    notes: Notes,
) -> None:
    values = graph.values
    for each in removed:
        among = are_among if each.is_rdf else _are_equal_to_any
        if absent := int((~among(each.values, values)).sum()):
            notes.doubts.append(
                f'{absent:,} of the {len(each.values):,} values to remove are '
                f'not stated'
            )
        values = values[~among(values, each.values)]
    values = values[~is_in(values['entity'], gone_rows.names)]
    for each in added:
        for names, properties, _ in each.rows:
            is_given = is_in(values['entity'], names) & is_in(
                values['attribute'], properties
            )
            given = values[is_given]
            values = values.drop(
                given.index[~_are_equal_to_any(given, each.values)]
            )
    kept = values
    for each in added:
        new = each.values
        if not each.is_rdf:
            new = new[~_are_equal_to_any(new, values)]
        elif graph.lacks_spellings:
            values = values[~_are_equal_to_any(values, new)]
        values = joined([values, new])
    graph.values = values

    is_single = ~kept.duplicated(_OWNER, keep=False)
    single = is_single.groupby(kept['attribute'], observed=True).all()
    doubled = values[values.duplicated(_OWNER)]
    doubled = doubled[doubled['attribute'].isin(single.index[single])]
    if len(doubled) > 0:
        entity, attribute = doubled[_OWNER].iloc[0]
        notes.doubts.append(
            f'{entity!r} now has several values of {attribute!r}. To replace '
            f'a value, remove the old one, or pass the table as --attributes'
        )


def _are_equal_to_any(rows: pd.DataFrame, others: pd.DataFrame) -> pd.Series:
    near = rows[are_among(rows[_OWNER], others[_OWNER])]
    others = others[are_among(others[_OWNER], near[_OWNER])]
    is_equal = are_among(comparable(near), comparable(others))
    return is_equal.reindex(rows.index, fill_value=False)


def _check_classes(
    old: KnowledgeGraph,
    new: KnowledgeGraph,
    added: Sequence[Matched],
    notes: Notes,
) -> None:
    r"""A node that gains a class may be another with the same id. Its row must
    not overwrite the old node's values."""
    if RDF + 'type' not in old.relations or any(old.namespaces):
        return
    relation = old.relation_id(RDF + 'type')
    before, after = (
        {(h, t) for h, _, t in facts[facts[:, 1] == relation].tolist()}
        for facts in (old.facts_up_to('test'), new.facts_up_to('test'))
    )
    classes, names = dict(before & after), new.entities
    restated = {
        (h, t) for e in added for h, r, t in e.facts.tolist() if r == relation
    }
    confirmed = {node for node, _ in before & restated}
    rows = {n for edit in added for each in edit.rows for n in each.names}
    doubts = []
    for node, gained in sorted(after - before):
        if node not in classes or node in confirmed:
            continue
        doubts.append(
            f'{names[node]!r} is a {names[classes[node]]!r}, and now a '
            f'{names[gained]!r} too. If these are two nodes, they need two ids'
        )
        if names[node] in rows:
            raise ValueError(
                f'{doubts[-1]}. If not, give its row both classes'
            )
    notes.doubts += doubts[:1]
