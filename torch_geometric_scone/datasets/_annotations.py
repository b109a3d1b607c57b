r"""Tables of labels, and of numbers and dates."""

import csv
import math
import re
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from ..graph._graph import Attribute
from ._columns import ATTRIBUTES, LABELS
from ._notes import Notes
from ._tables import Table

_DATE = re.compile(r'(-?\d{4})[-/](\d\d?)(?:[-/](\d\d?)(.*))?', re.ASCII)
_NUMBER = (
    r"[+-]?(?:(?:\d+|[1-9]\d?\d?(?:[{group} '\xa0\u202f]\d\d\d)+)"
    r'(?:[{point}]\d*)?|[{point}]\d+)(?:[eE][+-]?\d+)?'
)
_NUMBERS = {
    point: re.compile(_NUMBER.format(point=point, group=group), re.ASCII)
    for point, group in ('.,', ',.')
}


def read_labels(path: Path, notes: Notes) -> dict[str, str]:
    labels: dict[str, str] = {}
    table = Table(path, LABELS, notes)
    for line, (name, label) in table:
        if labels.setdefault(name, label) != label:
            raise table.error(line, f'{name!r} has two labels')
    return labels


def read_attributes(path: Path, notes: Notes) -> list[Attribute]:
    r"""All numbers of a file must agree on one decimal mark."""
    table = Table(path, ATTRIBUTES, notes)
    rows = [(line, cells, parse_date(cells[2])) for line, cells in table]
    numbers = [(line, cells[2]) for line, cells, date in rows if not date]
    point = _decimal_mark(numbers, table)
    return [
        (name, attribute, date or parse_number(text, point))
        for _, (name, attribute, text), date in rows
    ]


def _decimal_mark(numbers: list[tuple[int, str]], table: Table) -> str:
    marks, doubtful = ['.', ','], None
    for line, text in numbers:
        values = {mark: parse_number(text, mark) for mark in marks}
        marks = [mark for mark in marks if math.isfinite(values[mark])]
        if not marks:
            raise table.error(
                line,
                f'{text[:60]!r} is not a date such as 1912-06-23, or a number '
                f'such as 1234.5 with the decimal mark of the lines above',
            )
        # A point is taken as decimal, unless semicolons hint otherwise.
        may_mislead = ',' in text or table.layout.separator == ';'
        if may_mislead and len({values[mark] for mark in marks}) > 1:
            doubtful = doubtful or (line, text)
    if doubtful and len(marks) > 1:
        raise table.error(
            doubtful[0],
            f'the mark in {doubtful[1]!r} could stand for decimals or for '
            f'thousands. Write it as 1234 or as 1.2340',
        )
    return marks[0]


def parse_number(text: str, point: str = '.') -> float:
    r"""Returns NaN for anything but a number."""
    text = text.replace('\u2212', '-')
    if not _NUMBERS[point].fullmatch(text):
        return math.nan
    return float(re.sub(f'[^0-9eE+{point}-]', '', text).replace(',', '.'))


def parse_date(text: str) -> str | None:
    r"""Returns a year-first date in ISO form, without a time of midnight."""
    match = _DATE.fullmatch(text)
    if match is None:
        return None
    year, month, day, time = match.groups('')
    if re.fullmatch(r'Z|[+-]\d\d:\d\d', time):  # XSD dates may name a zone.
        time = ''
    try:  # In a stand-in year, since `datetime` knows none before 1.
        stand_in = f'{2000 + int(year) % 400}-{month:0>2}-{day or 1:0>2}'
        moment = datetime.fromisoformat(stand_in + time)
    except ValueError:
        return None
    is_midnight = moment.time() == datetime.min.time()
    length = len('-MM-DD' if day else '-MM') if is_midnight else None
    return year + moment.isoformat()[4:][:length]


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
