r"""Tables of labels, and of numbers and dates."""

import csv
from collections.abc import Iterable
from pathlib import Path

from ..query import Attribute
from ._columns import ATTRIBUTES, LABELS
from ._notes import Notes
from ._tables import Table
from ._values import read_values

_NO_VALUE = {'#n/a', 'n/a', 'na', 'nan', 'none', 'null'}


def read_labels(path: Path, notes: Notes) -> dict[str, str]:
    labels: dict[str, str] = {}
    table = Table(path, LABELS, notes)
    for line, (name, label) in table:
        if labels.setdefault(name, label) != label:
            raise table.error(line, f'{name!r} has two labels')
    return labels


def read_attributes(path: Path, notes: Notes) -> list[Attribute]:
    table = Table(path, ATTRIBUTES, notes)
    every = dict(table)
    rows = {n: r for n, r in every.items() if r[2].lower() not in _NO_VALUE}
    notes.dropped['rows with an empty value'] += len(every) - len(rows)
    values = read_values([(line, row[2]) for line, row in rows.items()], table)
    return [
        (name, attribute, value)
        for (name, attribute, _), value in zip(
            rows.values(), values, strict=True
        )
    ]


def write_table(
    path: Path, header: Iterable[str], rows: Iterable[Iterable[object]]
) -> None:
    def inert(cell: object) -> object:
        # A leading tab stops a spreadsheet from running the cell as a
        # formula, and reading strips it.
        is_risky = isinstance(cell, str) and cell.lstrip()[:1] in '=+-@'
        return f'\t{cell}' if is_risky else cell

    with path.open('w', encoding='utf-8', newline='') as file:
        writer = csv.writer(file, 'excel-tab', quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(header)
        writer.writerows(map(inert, row) for row in rows)
