r"""Reads tables as a schema says. Every layout of tables comes this way."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...query import (
    FACT_COLUMNS,
    FACT_VALUE_COLUMNS,
    RDF,
    STRING,
    TEXT,
    edge_names,
    is_in,
    stacked,
    value_table,
)
from ._columns import (
    column_values,
    labels_of_nodes,
    owned,
    repeated,
    value_columns,
    without_nulls,
)
from ._keys import check_keys, linked_names, node_names
from ._notes import Notes, how_many
from ._options import Options
from ._roles import FALSE, TRUE
from ._schema import Edges, Link, Misfit, Nodes, Part
from ._sheet import ITEMS, Sheet, without
from ._statements import Facts, Statements


def follow(
    parts: Sequence[Part],
    options: Options,
    notes: Notes,
    are_facts: bool = False,
) -> Statements:
    r"""Two equal rows are two edges, unless the rows ``are_facts`` with
    nothing beside them."""
    for entry, sheet in parts:
        _check_columns(entry, sheet, are_facts)
    reader = _Reader(parts, options, notes)
    for entry, sheet in parts:
        if isinstance(entry, Edges):
            reader.read_edges(
                entry, _true_rows(entry, sheet, notes), are_facts
            )
    for entry, sheet, names in reader.nodes:
        reader.read_nodes(entry, sheet, names)
    for entry, sheet in () if are_facts else parts:
        kind = 'nodes' if isinstance(entry, Nodes) else 'edges'
        earlier = (
            f'{notes.read[sheet.title]} and '
            if sheet.title in notes.read
            else ''
        )
        notes.read[sheet.title] = (
            f'{earlier}{len(sheet.cells):,} {kind}{_roles(entry)}'
        )
    return reader.statements()


def _roles(entry: Nodes | Edges) -> str:
    if isinstance(entry, Nodes):
        roles = {'key': entry.key, 'class': [entry.class_column]}
    else:
        roles = {
            'head': entry.head.column,
            'relation': [entry.relation_column],
            'tail': entry.tail.column,
        }
    return ''.join(
        f'; {role} from {", ".join(map(repr, names))}'
        for role, names in roles.items()
        if any(names)
    )


class _Reader:
    def __init__(
        self, parts: Sequence[Part], options: Options, notes: Notes
    ) -> None:
        self.options, self.notes = options, notes
        self.nodes = [
            (entry, sheet, node_names(entry, sheet))
            for entry, sheet in parts
            if isinstance(entry, Nodes)
        ]
        self.names = pd.concat(
            [pd.Series(dtype=TEXT), *(n for *_, n in self.nodes)]
        )
        self.has_repeats = check_keys(self.nodes, self.names)
        self.facts: list[Facts] = []
        self.values: list[pd.DataFrame] = []
        self.fact_values: list[pd.DataFrame] = []
        self.bare_edges: list[pd.DataFrame] = []
        self.num_edges = 0
        # For each link, how many of its ends are nodes, and one that is not.
        self.loose: list[tuple[int, list[str]]] = []
        self.classes: set[str] = set()
        self.labels: list[tuple[pd.Series, pd.Series]] = []
        self.replaced: list[Any] = []
        self.edge_keys: dict[str, Any] = {}

    def read_edges(self, entry: Edges, sheet: Sheet, are_facts: bool) -> None:
        options, notes = self.options, self.notes
        is_both = np.full(len(sheet.cells), entry.undirected is True)
        if entry.undirected and isinstance(entry.undirected, str):
            is_both = (
                sheet[entry.undirected].str.lower() == 'undirected'
            ).to_numpy(bool)
        head, tail = (self._linked(link, sheet) for link in entry.links)
        relation = repeated(entry.relation or entry.table, len(sheet.cells))
        if entry.relation_column:
            relation = pd.Categorical(sheet[entry.relation_column])
        links = pd.DataFrame({'relation': relation}).join(
            [head.rename('head'), tail.rename('tail')], how='inner'
        )
        if (is_both := is_both[links.index]).any():
            back = links[is_both & (links['head'] != links['tail'])]
            links = pd.concat(
                [links, back.rename(columns={'head': 'tail', 'tail': 'head'})]
            )
        split = entry.split.removesuffix('id')
        self.facts.append(
            Facts(split, *(links[name] for name in FACT_COLUMNS))
        )
        columns = value_columns(entry, sheet)
        if are_facts and not columns:
            return
        links['edge'] = edge_names(1 + self.num_edges + np.arange(len(links)))
        self.num_edges += len(links)
        tables = column_values(entry, sheet, options, notes)
        self.fact_values += [owned(links, table) for table in tables]
        has_values = np.zeros(len(sheet.cells), bool)
        for table in tables:
            has_values[table.index] = True
        self.bare_edges.append(
            links[~has_values[links.index]].assign(
                is_edge=bool(columns and options.known)
            )
        )
        if options.known and entry.key:
            key = [
                end
                for end, link in zip(
                    ('head', 'tail'), entry.links, strict=True
                )
                if {*link.column} <= {*entry.key}
            ]
            named = [columns[name] for name in entry.key if name in columns]
            for name in relation.categories:
                self.edge_keys[name] = key, named, list(columns.values())

    def read_nodes(self, entry: Nodes, sheet: Sheet, names: pd.Series) -> None:
        for relation, link in entry.references.items():
            tails = self._linked(link, sheet, is_optional=True)
            heads = _at(names, tails)
            self.facts.append(
                Facts('train', heads, repeated(relation, len(tails)), tails)
            )
        classes = self._classes(entry, sheet)
        members = _at(names, classes)
        self.facts.append(
            Facts(
                'train', members, repeated(RDF + 'type', len(classes)), classes
            )
        )
        tables = column_values(entry, sheet, self.options, self.notes)
        pa.default_memory_pool().release_unused()
        self.values += [owned(names.to_frame('entity'), t) for t in tables]
        texts = [
            t for t in tables if len(t) and t['datatype'].iloc[0] == STRING
        ]
        self._label(names, labels_of_nodes(entry, sheet, texts, classes))
        if self.options.known and self.options.schema and not entry.merge:
            properties = [
                *value_columns(entry, sheet).values(),
                *entry.references,
            ]
            self.replaced.append((names.tolist(), properties))
        if not self.options.known and entry.class_column and len(classes):
            self._check_strays(sheet, names.drop(classes.index))

    def _label(self, names: pd.Series, labels: pd.Series) -> None:
        if (is_empty := labels == '').any():
            labels = labels[~is_empty]
        self.labels.append((_at(names, labels), labels))

    def _linked(
        self, link: Link, sheet: Sheet, is_optional: bool = False
    ) -> pd.Series:
        names = linked_names(link, sheet, self.nodes, is_optional)
        if link.label:
            self._label(names, sheet[link.label][names.index])
        targets = [n for entry, _, n in self.nodes if entry.prefix == link.to]
        if (
            not targets
            or link.to_column
            or (self.options.schema and not link.to)
        ):
            return names
        ends = pd.Series(names.unique())
        loose = ends[~is_in(ends, pd.concat(targets))]
        if self.options.known:
            loose = loose[[not self.options.knows(name) for name in loose]]
        self.loose.append((len(ends) - len(loose), loose[:1].tolist()))
        if len(loose) > 0:
            self.notes.doubts.append(
                f'In {sheet.title}, {len(loose):,} of the {len(ends):,} nodes '
                f'that {link.column[0]!r} names, such as '
                f'{loose.iloc[0][:60]!r}, '
                f'are in no table of nodes. They are kept, without properties'
            )
        return names

    def _classes(self, entry: Nodes, sheet: Sheet) -> pd.Series:
        cells: Any = pd.Series(repeated('', len(sheet.cells)))
        if entry.class_column:
            cells = sheet[entry.class_column].astype('category')

        def listed(text: str) -> list[str]:
            between = ':' if text.startswith(':') else f'[;|{ITEMS}]'
            names = [entry.kind, *re.split(between, text)]
            return list(dict.fromkeys(filter(None, map(str.strip, names))))

        lists = pd.Series(map(listed, cells.cat.categories), dtype=object)
        kinds = lists.explode().dropna().astype(TEXT)
        is_taken = is_in(kinds, self.names[is_in(self.names, kinds)])
        kinds = kinds.mask(is_taken, kinds + ' (class)')
        self.classes.update(kinds)
        if not entry.class_column and entry.kind:
            return pd.Series(repeated(kinds.iloc[0], len(cells)))
        by_code = kinds.astype('category').rename('class')
        codes = cells.cat.codes.to_frame('code')
        return codes.join(by_code, on='code', how='inner')['class']

    def _check_strays(self, sheet: Sheet, strays: pd.Series) -> None:
        r"""Warns of a node without a label or an edge, which may be a
        total."""
        for _, head, _, tail in self.facts if len(strays) else ():
            strays = strays[~is_in(strays, head) & ~is_in(strays, tail)]
        if len(strays):
            self.notes.doubts.append(
                f'{sheet.title}, {sheet.unit} '
                f'{sheet.cells.index[strays.index[0]]}: '
                f'{strays.iloc[0][:60]!r} has neither a label nor an edge, '
                f'and is '
                f'kept as a node{how_many(len(strays))}'
            )

    def statements(self) -> Statements:
        others = [name for _, names in self.loose for name in names]
        is_unlinked = others and not any(count for count, _ in self.loose)
        if (
            is_unlinked
            and len(self.names)
            and not (self.options.known or self.nodes[0][1].is_exact)
        ):
            raise Misfit(
                f'No edge starts or ends at a node: their ids are like '
                f"{others[0][:60]!r}, and the nodes' like "
                f'{self.names.iloc[0][:60]!r}'
            )
        statements = Statements.of(
            self.facts, [names for *_, names in self.nodes]
        )
        for names, labels in self.labels:
            pairs = zip(names.tolist(), labels.tolist(), strict=True)
            statements.labels.update(pairs)
        statements.replaced = self.replaced
        statements.edge_keys = self.edge_keys
        if self.options.known:
            statements.declared = {*self.names, *self.classes}
            statements.picked = set(statements.labels)
        values = stacked(self.values)
        edges = stacked(self.fact_values, FACT_VALUE_COLUMNS)
        if bare := [table for table in self.bare_edges if len(table)]:
            # If any edge of a relation has values or a parallel, all are
            # listed.
            links = pd.concat(bare)
            is_edge = links['is_edge'] | links.duplicated([*FACT_COLUMNS])
            listed = {
                *edges['relation'].unique(),
                *links['relation'][is_edge].unique(),
            }
            links = links[links['relation'].isin(listed)]
            links = links.assign(
                attribute='', value='', datatype='', language=''
            )
            edges = stacked([edges, links], FACT_VALUE_COLUMNS)
        statements.take_tables(
            value_table(values) if self.has_repeats else values, edges
        )
        return statements


def _at(names: pd.Series, others: pd.Series) -> pd.Series:
    r"""The names of the rows that ``others`` belong to."""
    return names if others.index.equals(names.index) else names[others.index]


def _check_columns(
    entry: Nodes | Edges, sheet: Sheet, are_facts: bool
) -> None:
    named = [
        *entry.key,
        *entry.roles,
        *entry.skip,
        *entry.rename,
        *entry.types,
        *entry.lists,
    ]
    named += [
        n for x in entry.links for n in (*x.column, x.to_column, x.label)
    ]
    if isinstance(entry, Nodes):
        named, needed = named + (entry.label or []), entry.key
    else:
        needed = [
            *entry.head.column,
            *entry.tail.column,
            entry.relation_column,
        ]
    for name in filter(None, named):
        if name not in sheet.names:
            raise ValueError(
                f'{sheet.name} has no column {name!r}, only {sheet.names[:40]}'
            )
    for name in filter(None, needed):
        # In a table of facts, NULL is a name like any other.
        cells = sheet[name] if are_facts else without_nulls(sheet, name)
        if (is_empty := cells == '').any():
            raise sheet.error_at(is_empty.idxmax(), f'its {name!r} is empty')
        if sheet.hints and (is_list := sheet[name].str.contains(ITEMS)).any():
            raise sheet.error_at(is_list.idxmax(), f'its {name!r} is a list')
    for place, name in enumerate(sheet.names):
        if (
            place
            and not name
            and (is_filled := sheet.cells[place] != '').any()
        ):
            raise sheet.error(
                is_filled.idxmax(),
                'this row has a cell that the header has no name for. Put '
                'quotes around a value that holds the separator',
            )


def _true_rows(entry: Edges, sheet: Sheet, notes: Notes) -> Sheet:
    for name, denials in ((entry.truth, FALSE), (entry.negated, TRUE)):
        if name:
            marks = sheet[name].str.lower()
            known = TRUE | FALSE | ({'', 'null'} if denials is TRUE else set())
            if (is_odd := ~marks.isin(known)).any():
                text = marks[is_odd].iloc[0][:60]
                raise sheet.error_at(
                    is_odd.idxmax(), f'{text!r} is not true or false'
                )
            is_false = marks.isin(denials).to_numpy(bool)
            notes.dropped['rows marked as false'] += int(is_false.sum())
            sheet = replace(sheet, cells=without(sheet.cells, is_false))
    return sheet
