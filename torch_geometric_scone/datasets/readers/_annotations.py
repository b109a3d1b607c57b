r"""Tables of labels and of values."""

from pathlib import Path

import numpy as np
import pandas as pd

from ...query import STRING, TAGGED, XSD, value_table
from ._columns import NULLS, items
from ._follow import follow
from ._notes import Notes
from ._options import Options
from ._roles import ATTRIBUTES, LABELS, TRIPLES, word_of
from ._schema import Nodes, Part
from ._sheet import ANY_NUMBER, NO_NUMBER, Sheet, read_sheet
from ._statements import best_labels
from ._table import arrange, find_header, headed, header_of, widest_row
from ._values import Column, is_measure, typed_columns

_KGTK_TEXT = r"'(.*)'@([A-Za-z0-9-]+)"


def read_labels(path: Path, options: Options, notes: Notes) -> dict[str, str]:
    return labels_of(read_sheet(path, options, len(LABELS.words)), notes)


def labels_of(sheet: Sheet, notes: Notes) -> dict[str, str]:
    if {'node1', 'label', 'node2'} <= set(map(word_of, header_of(sheet))):
        table = arrange(sheet, TRIPLES, notes)
        table.report(notes)
        names, kinds, texts = map(table.column, TRIPLES.words)
        texts = texts.where(
            texts.str.fullmatch(_KGTK_TEXT), "'" + texts + "'@en"
        )
        labels = best_labels(kgtk_values(names, kinds, texts)[1], ['label'])
        notes.dropped['rows beside the labels'] += len(names) - len(labels)
        return labels
    table, labels = arrange(sheet, LABELS, notes), {}
    table.report(notes)
    columns = (table.column(role).tolist() for role in LABELS.words)
    for line, name, label in zip(
        table.sheet.cells.index, *columns, strict=True
    ):
        if labels.setdefault(name, label) != label:
            raise sheet.error(line, f'{name!r} has two labels')
    return labels


def kgtk_values(
    names: pd.Series, kinds: pd.Series, tails: pd.Series
) -> tuple[np.ndarray, pd.DataFrame]:
    r"""Marks and reads the rows whose tail is text, as in ``'kiln'@en``."""
    is_text = tails.str.fullmatch(_KGTK_TEXT).to_numpy(bool)
    parts = tails[is_text].str.extract(_KGTK_TEXT)
    columns = {
        'entity': names[is_text],
        'attribute': kinds[is_text],
        'value': parts[0].str.replace(r'\\(.)', r'\1', regex=True),
        'language': parts[1],
    }
    return is_text, value_table(pd.DataFrame(columns).assign(datatype=TAGGED))


def read_attributes(
    path: Path, options: Options, notes: Notes
) -> pd.DataFrame:
    return attributes_of(read_sheet(path, options), options, notes)


def attributes_of(
    sheet: Sheet, options: Options, notes: Notes
) -> pd.DataFrame:
    r"""Reads a row for each value, or a column for each attribute."""
    if _is_wide(sheet, options):
        return _wide_values(sheet, options, notes)
    table = arrange(sheet, ATTRIBUTES, notes)
    more = {word_of(name): place for place, name in table.others.items()}
    more = {
        role: more[role] for role in ('datatype', 'language') if role in more
    }
    table = table._replace(places=table.places | more)
    table.report(notes)
    rows = pd.DataFrame({role: table.column(role) for role in table.places})
    for role in {'datatype', 'language'} - more.keys():
        rows[role] = ''
    kinds = rows['datatype'].str.replace('^xsd:', XSD, regex=True)
    kinds = kinds.replace(['string', 'text'], STRING)
    kinds = kinds.where(kinds.str.contains(':'), '')
    rows['datatype'] = kinds.mask(
        kinds.eq('') & rows['language'].ne(''), TAGGED
    )
    if sheet.hints and sheet.hints[table.places['value']] != NO_NUMBER:
        rows['datatype'] = rows['datatype'].replace('', ANY_NUMBER)
    rows = rows.reset_index(drop=True)
    rows = rows[~rows['value'].isin(NULLS) | (rows['datatype'] == STRING)]
    groups = rows.groupby(['attribute', 'datatype'], sort=False)['value']
    columns = [
        Column(str(name), str(kind), items(texts) if sheet.hints else texts)
        for (name, kind), texts in groups
    ]
    if not (tables := typed_columns(columns, table.sheet, options, notes)):
        return value_table()
    typed = pd.concat(tables).sort_index(kind='stable')
    return value_table(typed.join(rows[['entity', 'attribute', 'language']]))


def _is_wide(sheet: Sheet, options: Options) -> bool:
    header = header_of(sheet)
    places = [place for place, name in enumerate(header) if name]
    if len(places) == 2 and ATTRIBUTES.find(header).keys() >= {
        'entity',
        'attribute',
    }:
        raise ValueError(f'{sheet.name} lacks the column for the values')
    if sheet.header is None:
        rows = sheet.cells.iloc[1 + widest_row(sheet) :]
        if find_header(sheet, ATTRIBUTES):
            return False
        if rows.empty:
            return len(places) > len(ATTRIBUTES.words)
        recurs = any(header[i] in rows[i][:200].tolist() for i in places)
        if recurs or options.knows(header[places[0]]):
            return False
        is_row = len(places) <= 3 and not LABELS.find(header)
        if is_row and is_measure(header[places[-1]]):
            return False
    elif ATTRIBUTES.are_in(header) or ATTRIBUTES.guess(header):
        return False
    else:
        rows = sheet.cells
    if len(places) != len(ATTRIBUTES.words):
        return True
    names, second = rows[places[0]], rows[places[1]][:200].tolist()
    if 2 * sum(map(is_measure, filter(None, second))) >= len(second):
        return True
    if 'entity' in ATTRIBUTES.find(header) and names.is_unique:
        return True
    raise ValueError(
        f'{sheet.name} starts with {header}, and could have a row for each '
        f'value or a column for each attribute. Give it the header '
        f"{ATTRIBUTES.expected}, or name its first column 'entity' and give "
        f'each entity one row'
    )


def _wide_values(sheet: Sheet, options: Options, notes: Notes) -> pd.DataFrame:
    sheet = headed(sheet, notes)
    names = sheet.names
    usual = ATTRIBUTES.find(names).get(
        'entity', names.index(next(filter(None, names)))
    )
    key = max(
        [usual, *range(len(names))],
        key=lambda i: sum(
            map(options.knows, map(str, sheet.cells[i].iloc[:200]))
        ),
    )
    names[key] = names[key] or 'entity'  # As pandas writes its index.
    entry = Nodes.bare(names[key], label=[], merge=True)
    values = follow([Part(entry, sheet)], options, notes).values
    notes.read[sheet.title] = (
        f'{sheet.how}; entity from {names[key]!r}, and an attribute from each '
        f'other column'
    )
    return values
