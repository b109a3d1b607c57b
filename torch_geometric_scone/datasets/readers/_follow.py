r"""Reads tables as a schema says. Every layout of tables comes this way."""

import re
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from ...query import (
    FACT_COLUMNS,
    RDF,
    SINGLE_VALUED,
    STRING,
    SYMMETRIC,
    TEXT,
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
from ._edges import EdgeReader
from ._keys import NodeNames, names_at
from ._notes import Notes, how_many
from ._options import Options
from ._schema import Edges, Nodes, Part
from ._sheet import ITEMS, Sheet
from ._statements import Facts, Rows, Statements, WholeTable


def follow(
    parts: Sequence[Part], options: Options, notes: Notes
) -> Statements:
    for entry, sheet in parts:
        _check_columns(entry, sheet)
    names = NodeNames(parts, options, notes)
    edges, nodes = EdgeReader(names), _NodeReader(names)
    for entry, sheet in parts:
        if isinstance(entry, Edges):
            edges.read(entry, sheet)
    for entry, sheet, of_rows in names.tables:
        nodes.read(entry, sheet, of_rows, edges.facts)
    names.check_links()

    found = Statements.of(
        edges.facts + nodes.facts, [of_rows for *_, of_rows in names.tables]
    )
    found.traits = {
        n: [SYMMETRIC] for n, is_so in edges.is_undirected.items() if is_so
    }
    found.traits |= {
        name: [SINGLE_VALUED]
        for name, is_so in nodes.is_single.items()
        if is_so and name not in edges.is_undirected
    }
    if edges.false:
        found.false_facts = pd.concat(edges.false)[[*FACT_COLUMNS]]
    values = stacked(nodes.values)
    found.take_tables(
        value_table(values) if names.has_repeats else values, edges.table()
    )
    for labels, is_picked in names.labels:
        found.labels.update(
            zip(labels.index.tolist(), labels.tolist(), strict=True)
        )
        if is_picked and options.known:
            found.picked.update(labels.index)
    exact = [(entry, sheet) for entry, sheet in parts if sheet.is_exact]
    notes.origins = {entry.kind: notes.origin for entry, _ in exact}
    if options.known:
        found.declared = {*names.every, *nodes.classes}
        found.rows, found.edge_keys = nodes.rows, edges.keys
        rows = {id(entry): each.tolist() for entry, _, each in names.tables}
        found.whole_tables = [
            WholeTable(
                notes.origin,
                entry.kind,
                rows.get(id(entry)),
                len(sheet.cells),
                bool(entry.key),
            )
            for entry, sheet in exact
        ]
    return found


class _NodeReader:
    def __init__(self, names: NodeNames) -> None:
        self.names, self.options, self.notes = (
            names,
            names.options,
            names.notes,
        )
        self.facts: list[Facts] = []
        self.values: list[pd.DataFrame] = []
        self.classes: set[str] = set()
        self.rows: list[Rows] = []
        # For each reference, whether it leads to one row at most.
        self.is_single: dict[str, bool] = {}

    def read(
        self, entry: Nodes, sheet: Sheet, names: pd.Series, edges: list[Facts]
    ) -> None:
        options, classes = self.options, self._classes(entry, sheet)
        tails = {
            relation: self.names.linked(link, sheet, is_optional=True)
            for relation, link in entry.references.items()
        }
        for relation, ends in tails.items():
            is_single = ends.index.is_unique and not entry.merge
            self.is_single[relation] = (
                self.is_single.get(relation, True) and is_single
            )
        for relation, ends in [*tails.items(), (RDF + 'type', classes)]:
            relations = repeated(relation, len(ends))
            self.facts.append(
                Facts('train', names_at(names, ends), relations, ends)
            )
        tables = column_values(entry, sheet, options, self.notes)
        pa.default_memory_pool().release_unused()
        self.values += [owned(names.to_frame('entity'), t) for t in tables]
        texts = [t for t in tables if (t['datatype'].iloc[:1] == STRING).any()]
        labels = labels_of_nodes(entry, sheet, texts, classes)
        self.names.label(names, labels, is_picked=entry.label is None)
        if options.known and options.schema and not entry.merge:
            given = [*value_columns(entry, sheet).values(), *entry.references]
            given += [RDF + 'type'] if entry.class_column else []
            self.rows.append(Rows(names.tolist(), given))
        elif options.known and not entry.merge:
            # Nodes of several classes share a table, so a gap says nothing.
            self.rows += [
                Rows(names[t.index].tolist(), [t['attribute'].iloc[0]], False)
                for t in tables
                if len(t) > 0
            ]
        elif not options.known and entry.class_column and len(classes):
            self._check_strays(sheet, names.drop(classes.index), edges)

    def _classes(self, entry: Nodes, sheet: Sheet) -> pd.Series:
        r"""A row for each class of each node. APOC writes them as :A:B."""
        cells = pd.Series(repeated('', len(sheet.cells)))
        if entry.class_column:
            cells = sheet[entry.class_column]
        coded = pd.Categorical(cells)

        def listed(text: str) -> list[str]:
            between = ':' if text.startswith(':') else f'[;|{ITEMS}]'
            names = map(str.strip, [entry.kind, *re.split(between, text)])
            return list(dict.fromkeys(filter(None, names)))

        lists = pd.Series(map(listed, coded.categories), dtype=object)
        kinds, every = lists.explode().dropna().astype(TEXT), self.names.every
        is_taken = is_in(kinds, every[is_in(every, kinds)])
        kinds = kinds.mask(is_taken, kinds + ' (class)')
        self.classes.update(kinds)
        if entry.kind and not entry.class_column:
            return pd.Series(repeated(kinds.iloc[0], len(cells)))
        by_code = kinds.astype('category').rename('class')
        codes = pd.DataFrame({'code': coded.codes})
        return codes.join(by_code, on='code', how='inner')['class']

    def _check_strays(
        self, sheet: Sheet, strays: pd.Series, edges: list[Facts]
    ) -> None:
        r"""A node without a label or an edge may be a table's total."""
        for _, head, _, tail in edges:
            if len(strays) > 0:
                strays = strays[~is_in(strays, head) & ~is_in(strays, tail)]
        if len(strays) > 0:
            self.notes.doubts.append(
                f'{sheet.place(strays.index[0])}: {strays.iloc[0][:60]!r} has '
                f'neither a label nor an edge, and is kept as a '
                f'node{how_many(len(strays))}'
            )


def _check_columns(entry: Nodes | Edges, sheet: Sheet) -> None:
    for name in entry.columns:
        if name not in sheet.names:
            raise ValueError(
                f'{sheet.name} has no column {name!r}, only {sheet.names[:40]}'
            )
    for name, space in entry.needed.items():
        # Without a space, NULL is a name like any other.
        cells = without_nulls(sheet, name) if space else sheet[name]
        if (is_empty := cells == '').any():
            raise sheet.error_at(is_empty.idxmax(), f'its {name!r} is empty')
        if sheet.hints and (is_list := cells.str.contains(ITEMS)).any():
            raise sheet.error_at(is_list.idxmax(), f'its {name!r} is a list')
    for place, name in enumerate(sheet.names[1:], 1):
        if not name and (is_filled := sheet.cells[place] != '').any():
            raise sheet.error(
                is_filled.idxmax(),
                'this row has a cell that the header has no name for. Put '
                'quotes around a value that holds the separator',
            )
