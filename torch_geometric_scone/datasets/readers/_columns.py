r"""A table's columns as the values and the labels of its rows."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ...query import BOOLEAN, STRING, TEXT, XSD
from ._notes import Notes
from ._options import Options
from ._roles import word_of
from ._schema import Edges, Nodes
from ._sheet import ANY_DATE, ITEMS, Sheet, as_text
from ._values import Column, typed_columns

# How databases write a missing value when they export a table.
NULLS = ('NULL', r'\N')
_DATATYPES = {
    'text': STRING,
    'integer': XSD + 'integer',
    'number': XSD + 'double',
    'boolean': BOOLEAN,
    'date': ANY_DATE,
}
_NAMES = ('label', 'displayname', 'fullname', 'name', 'title')
_FIRST_NAMES = ('firstname', 'fname', 'first', 'name')
_LAST_NAMES = ('lastname', 'lname', 'last', 'surname')
_NO_LABEL = re.compile('id$|pass|pwd|hash|token|secret|salt')
_LETTER = re.compile(r'[^\W\d_]')
# Fewer distinct cells that look like lists may be a coincidence.
_MIN_LISTS = 2
_MAX_LABEL, _SAMPLE = 80, 100_000


def repeated(text: str, count: int) -> Any:
    return pd.Categorical.from_codes(
        np.zeros(count, np.int8), pd.Index([text])
    )


def without_nulls(sheet: Sheet, name: str) -> pd.Series:
    cells = sheet[name]
    is_null = cells.isin(() if sheet.is_exact else NULLS)
    return cells.mask(is_null, '') if is_null.any() else cells


def value_columns(entry: Nodes | Edges, sheet: Sheet) -> dict[str, str]:
    r"""The attribute of each column that has no other role."""
    others = {'', *entry.roles, *entry.skip}
    return {n: entry.rename.get(n, n) for n in sheet.names if n not in others}


def column_values(
    entry: Nodes | Edges, sheet: Sheet, options: Options, notes: Notes
) -> list[pd.DataFrame]:
    r"""A table for each column, indexed by the places of the sheet's rows."""
    columns = {}
    for name, attribute in value_columns(entry, sheet).items():
        hint = sheet.hints.get(sheet.names.index(name), '')
        between = entry.lists.get(name) or (
            '|' if _is_split(entry, sheet, name, options, notes) else ''
        )
        texts = items(without_nulls(sheet, name), between)
        datatype = _DATATYPES.get(entry.types.get(name, ''), hint)
        if len(texts) > 0:
            columns[name] = Column(attribute, datatype, texts)
    tables = typed_columns(list(columns.values()), sheet, options, notes)
    for (name, column), table in zip(columns.items(), tables, strict=True):
        table['attribute'] = repeated(column.attribute, len(table))
        table['language'] = repeated('', len(table))
        if name in notes.headers.get(entry.table, ()):
            is_text = list(table['datatype'].cat.categories) == [STRING]
            notes.headers[entry.table][name] = is_text
    return tables


def _is_split(
    entry: Nodes | Edges,
    sheet: Sheet,
    name: str,
    options: Options,
    notes: Notes,
) -> bool:
    r"""Whether a cell ``a|b`` is two values, though nothing declares so. An
    update follows what was found when its graph was first read."""
    attribute = entry.rename.get(name, name)
    key = f'{"edges" if isinstance(entry, Edges) else "nodes"} {attribute}'
    if sheet.is_exact:
        return False
    if options.known is not None:
        return key in options.earlier.get('lists', ())
    if name in entry.types or word_of(attribute) in _NAMES:
        return False
    if key not in notes.lists and _holds_lists(sheet[name]):
        notes.lists.add(key)
        notes.read[f'the column {name!r} of {sheet.title}'] = (
            'a cell such as a|b is several values, since such items also '
            'stand alone. Declare it as text to keep them whole'
        )
    return key in notes.lists


def _holds_lists(cells: pd.Series) -> bool:
    r"""Whether most cells with bars list distinct words, of which one is also
    a whole cell."""
    has_bar = cells.str.contains('|', regex=False)
    if not has_bar.any() or cells.str.contains(ITEMS, regex=False).any():
        return False
    alone, joined = set(cells[~has_bar].unique()), cells[has_bar].unique()

    def is_list(cell: str) -> bool:
        parts = [part.strip() for part in cell.split('|')]
        words = {part for part in parts if _LETTER.search(part)}
        return len(words) == len(parts) and not words.isdisjoint(alone)

    count = sum(map(is_list, joined))
    return count >= _MIN_LISTS and 2 * count > len(joined)


def owned(owners: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
    r"""Puts each value beside the columns of its row's owners."""
    if not owners.index.equals(values.index):
        return owners.join(values, how='inner')
    return owners.assign(
        **{str(n): column.array for n, column in values.items()}
    )


def items(cells: pd.Series, between: str = '') -> pd.Series:
    r"""The filled cells, with a row for each item of a list."""
    if (is_empty := cells == '').any():
        cells = cells[~is_empty]
    if between == 'json':
        cells, between = cells.map(_json_items).astype(TEXT), ITEMS
    if between or cells.str.contains(ITEMS, regex=False).any():
        # Gremlin's loaders write a separator within an item as \;
        pattern = rf'{ITEMS}|(?<!\\){re.escape(between or ITEMS)}'
        cells = (
            cells.astype(object)
            .map(re.compile(pattern).split)
            .explode()
            .astype(TEXT)
        )
        cells = cells.str.replace(f'\\{between or ITEMS}', between).str.strip()
        cells = cells[
            (cells != '') & ~cells.reset_index().duplicated().to_numpy()
        ]
    return cells


def _json_items(text: str) -> str:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(text), list):
            return as_text(found)
    return text


def labels_of_nodes(
    entry: Nodes,
    sheet: Sheet,
    texts: Sequence[pd.DataFrame],
    classes: pd.Series,
) -> pd.Series:
    r"""Unless the schema says, a node's name and surname, its title, or else
    the first short text that tells the nodes of its class apart."""
    if entry.label is not None:
        labels = pd.Series('', range(len(sheet.cells)), TEXT)
        for name in entry.label:
            labels = (labels + ' ' + without_nulls(sheet, name)).str.strip()
        return labels
    every = {
        word_of(table['attribute'].iloc[0]): _first_of_row(table['value'])
        for table in texts
    }
    if not entry.class_column:
        return _chosen_labels(every)
    kinds = (
        _first_of_row(classes)
        .astype(TEXT)
        .reindex(range(len(sheet.cells)), fill_value='')
    )
    parts = [
        _chosen_labels(
            {word: x[x.index.isin(rows)] for word, x in every.items()}
        )
        for rows in kinds.groupby(kinds).indices.values()
    ]
    return pd.concat([pd.Series(dtype=TEXT), *parts])


def _chosen_labels(columns: dict[str, pd.Series]) -> pd.Series:
    columns = {word: column for word, column in columns.items() if len(column)}
    first, last = (
        next((columns[word] for word in words if word in columns), None)
        for words in (_FIRST_NAMES, _LAST_NAMES)
    )
    if first is not None and last is not None:
        columns.setdefault('fullname', (first + ' ' + last).dropna())
    size = min(_SAMPLE, max(map(len, columns.values()), default=0))
    distinctive = (
        column
        for word, column in columns.items()
        if not _NO_LABEL.search(word)
        and column.iloc[:_SAMPLE].nunique() >= 0.9 * size
        and column.str.len().mean() <= _MAX_LABEL
    )
    named = [columns[word] for word in _NAMES if word in columns]
    if 'label' in columns and not columns['label'].iloc[:_SAMPLE].is_unique:
        named = named[1:] + named[:1]  # Such as a film's publisher.
    return _first_of_row(
        pd.concat(named or [next(distinctive, pd.Series(dtype=TEXT))])
    )


def _first_of_row(column: pd.Series) -> pd.Series:
    return (
        column
        if column.index.is_unique
        else column[~column.index.duplicated()]
    )
