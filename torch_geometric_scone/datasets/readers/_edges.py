r"""Reads tables of edges, and keeps parallel ones apart."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...query import FACT_COLUMNS, FACT_VALUE_COLUMNS, edge_names, stacked
from ._columns import column_values, owned, repeated, value_columns
from ._keys import NodeNames
from ._roles import FALSE, TRUE
from ._schema import Edges
from ._sheet import Sheet, without
from ._statements import EdgeKey, Facts


class EdgeReader:
    r"""If any edge of a relation has values or a parallel, all of its edges
    are ``listed``, even those that are ``bare``."""

    def __init__(self, names: NodeNames) -> None:
        self.names, self.options = names, names.options
        self.facts: list[Facts] = []
        self.values: list[pd.DataFrame] = []
        self.false: list[pd.DataFrame] = []
        # For each relation, whether all of its rows are undirected.
        self.is_undirected: dict[str, bool] = {}
        self.bare: list[pd.DataFrame] = []
        self.listed: set[str] = set()
        self.keys: dict[str, EdgeKey] = {}
        self.count = 0

    def read(self, entry: Edges, sheet: Sheet) -> None:
        if (is_false := _false_rows(entry, sheet)).any():
            self.names.notes.dropped['rows marked as false'] += int(
                is_false.sum()
            )
            # Held-out false rows would flatter a ranking.
            if entry.split == 'train':
                self.false.append(
                    self._links(
                        entry, replace(sheet, cells=sheet.cells[is_false])
                    )
                )
            sheet = replace(sheet, cells=without(sheet.cells, is_false))
        links, columns = self._links(entry, sheet), value_columns(entry, sheet)
        split = 'val' if entry.split == 'valid' else entry.split
        self.facts.append(Facts(split, *(links[n] for n in FACT_COLUMNS)))
        if entry.is_facts and not columns:
            return
        links['edge'] = edge_names(1 + self.count + np.arange(len(links)))
        self.count += len(links)
        is_bare = np.ones(len(sheet.cells), bool)
        for table in column_values(
            entry, sheet, self.options, self.names.notes
        ):
            self.values.append(owned(links, table))
            is_bare[table.index] = False
        self.bare.append(links[is_bare[links.index]])
        # In an update, a row with empty cells is one edge, and not its fact.
        if self.options.known and columns:
            self.listed.update(links['relation'].unique())
        if self.options.known and entry.key:
            self.keys |= dict.fromkeys(
                links['relation'].unique(), _key(entry, columns)
            )

    def _links(self, entry: Edges, sheet: Sheet) -> pd.DataFrame:
        relation = repeated(entry.kind, len(sheet.cells))
        if entry.relation_column:
            relation = pd.Categorical(sheet[entry.relation_column])
        ends: list[pd.DataFrame | pd.Series] = [
            self.names.linked(link, sheet).rename(end)
            for end, link in (('head', entry.head), ('tail', entry.tail))
        ]
        links = pd.DataFrame({'relation': relation}).join(ends, how='inner')
        is_both = np.full(len(links), bool(entry.undirected))
        if isinstance(entry.undirected, str):
            marks = sheet[entry.undirected].str.lower()[links.index]
            is_both = (marks == 'undirected').to_numpy(bool)
        directed = set(links['relation'][~is_both].unique())
        for name in links['relation'].unique():
            self.is_undirected[name] = (
                self.is_undirected.get(name, True) and name not in directed
            )
        if not is_both.any():
            return links
        back = links[is_both & (links['head'] != links['tail'])]
        return pd.concat(
            [links, back.rename(columns={'head': 'tail', 'tail': 'head'})]
        )

    def table(self) -> pd.DataFrame:
        edges = stacked(self.values, FACT_VALUE_COLUMNS)
        if not (tables := [table for table in self.bare if len(table)]):
            return edges
        bare = pd.concat(tables)
        parallels = bare['relation'][bare.duplicated([*FACT_COLUMNS])]
        listed = self.listed.union(
            edges['relation'].unique(), parallels.unique()
        )
        bare = bare[bare['relation'].isin(listed)]
        bare = bare.assign(attribute='', value='', datatype='', language='')
        return stacked([edges, bare], FACT_VALUE_COLUMNS)


def _key(entry: Edges, columns: dict[str, str]) -> EdgeKey:
    r"""Both ends stand in for a column of the key that is only part of one."""
    links = {'head': entry.head.column, 'tail': entry.tail.column}
    ends = [end for end, names in links.items() if {*names} <= {*entry.key}]
    covered = {*columns, entry.relation_column}.union(
        *map(links.__getitem__, ends)
    )
    if not covered.issuperset(entry.key):
        ends = list(links)
    if skipped := [name for name in entry.key if name in entry.skip]:
        raise ValueError(
            f'The edges of {entry.table!r} cannot be told apart, since their '
            f'key {skipped} is skipped'
        )
    return EdgeKey(
        ends,
        [columns[n] for n in entry.key if n in columns],
        list(columns.values()),
    )


def _false_rows(entry: Edges, sheet: Sheet) -> np.ndarray:
    is_false = np.zeros(len(sheet.cells), bool)
    for name, denials in ((entry.truth, FALSE), (entry.negated, TRUE)):
        if name:
            marks = sheet[name].str.lower()
            known = TRUE | FALSE | ({'', 'null'} if denials is TRUE else set())
            if (is_odd := ~marks.isin(known) & ~is_false).any():
                text = marks[is_odd].iloc[0][:60]
                raise sheet.error_at(
                    is_odd.idxmax(), f'{text!r} is not true or false'
                )
            is_false |= marks.isin(denials).to_numpy(bool)
    return is_false
