r"""Tables as people save them: finds the separator, title and header."""

import csv
import itertools
import operator
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ._cells import read_cells, read_lines
from ._columns import Columns
from ._notes import Notes

SEPARATORS = {'\t': 'tabs', ',': 'commas', ';': 'semicolons', '|': 'bars'}
_SAMPLE_LINES = 200
_MAX_TITLE_ROWS = 20


class Layout(NamedTuple):
    r"""``places`` holds each role's column. ``fit`` says how well the layout
    explains the first lines."""

    separator: str
    places: list[int]
    header: list[str] | None
    num_titles: int
    fit: tuple[bool, int]


class Table:
    r"""Iterates over line numbers and the cells of each role."""

    def __init__(self, path: Path, columns: Columns, notes: Notes) -> None:
        self.path, self.columns, self.notes = path, columns, notes
        with closing(read_lines(path)) as lines:
            sample = itertools.islice(filter(str.strip, lines), _SAMPLE_LINES)
            self.layout = self._best_layout([text[:9999] for text in sample])
        notes.read[path.name] = self._describe()

    def __iter__(self) -> Iterator[tuple[int, tuple[str, ...]]]:
        separator, places, header, num_titles, _ = self.layout
        rows = read_cells(self.path, separator)
        for line, cells in itertools.islice(rows, num_titles):
            if len(_filled(cells)) == len(places):
                raise self.error(
                    line,
                    'this could be a title or data, since a header follows. '
                    'Delete it, or move the header to the top',
                )
            self.notes.dropped['title rows'] += 1

        # A cell outside the header's columns means that a row has shifted.
        allowed = {*places, *_filled(header or []), *([0] if header else [])}
        width, pick = 1 + max(allowed), operator.itemgetter(*places)
        is_solid = len(allowed) == width
        names = header and pick(header)
        for line, cells in rows:
            if not (is_solid and len(cells) == width):
                if not allowed.issuperset(_filled(cells)):
                    raise self._misfit(line, cells)
                cells += [''] * (width - len(cells))
            picked = pick(cells)
            if picked == names:
                continue
            if all(picked):
                yield line, picked
            elif self.columns.may_lack_value and all(picked[:-1]):
                role = list(self.columns.roles)[-1]
                self.notes.dropped[f'rows with an empty {role}'] += 1
            else:
                raise self._misfit(line, cells)

    def error(self, line: int, cause: str) -> ValueError:
        return ValueError(f'{self.path}, line {line}: {cause}')

    def _misfit(self, line: int, cells: list[str]) -> ValueError:
        separator, places, header, *_ = self.layout
        count, text = len(_filled(cells)), separator.join(cells)
        advice = 'Fill in or delete the row'
        if count > len(places):
            advice = 'Put quotes around a name that holds the separator'
            if header is None:
                advice += f', or add a header: {self.columns.expected}'
        elif count == 1 and self.layout.fit == (False, 0):
            advice = 'Separate them by tabs, commas or semicolons'
        elif self.layout.fit == (False, 0):
            advice = 'The table seems to lack a column'
        return self.error(
            line,
            f'expected {self.columns.expected}, separated by '
            f'{SEPARATORS[separator]}, but found {count} filled '
            f'cell{"s" * (count != 1)} in {text.rstrip(separator)[:80]!r}. '
            f'{advice}',
        )

    def _best_layout(self, sample: list[str]) -> Layout:
        layouts = [_layout(sample, s, self.columns) for s in SEPARATORS]
        best, second, *_ = sorted(layouts, key=lambda x: x.fit, reverse=True)
        if not any(best.fit):  # The commonest gives the clearest message.
            text = ''.join(sample)
            return max(layouts, key=lambda x: text.count(x.separator))
        if best.fit == second.fit and best.separator != '\t':
            line, _ = next(
                row
                for row in read_cells(self.path, best.separator)
                if len(_filled(row[1])) >= len(best.places)
            )
            raise self.error(
                line,
                f'both {SEPARATORS[best.separator]} and '
                f'{SEPARATORS[second.separator]} could separate the columns. '
                f'Add a header: {self.columns.expected}',
            )
        return best

    def _describe(self) -> str:
        separator, places, header, *_ = self.layout
        text = f'separated by {SEPARATORS[separator]}; '
        if header is None:
            return f'{text}no header, so {self.columns.expected}'
        return text + self.columns.describe(header, places)


def _filled(cells: list[str]) -> tuple[int, ...]:
    return tuple(place for place, cell in enumerate(cells) if cell)


def _layout(sample: list[str], separator: str, columns: Columns) -> Layout:
    reader = csv.reader(sample, delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                rows.append(stripped)
    except csv.Error:  # Reading the whole file will name the line.
        pass
    size = len(columns.roles)
    patterns = Counter(p for p in map(_filled, rows) if len(p) == size)

    for number, row in enumerate(rows[: _MAX_TITLE_ROWS + 1]):
        if places := _header_places(row, rows, columns):
            fit = (True, patterns.total())
            return Layout(separator, places, row, number, fit)
    if not patterns:
        return Layout(separator, list(range(size)), None, 0, (False, 0))
    # With no header to go by, only a lone cell is taken for a title.
    titles = itertools.takewhile(lambda row: len(_filled(row)) == 1, rows)
    num_titles = min(len(list(titles)), _MAX_TITLE_ROWS)
    ((common, count),) = patterns.most_common(1)
    return Layout(separator, list(common), None, num_titles, (False, count))


def _header_places(
    row: list[str], rows: list[list[str]], columns: Columns
) -> list[int] | None:
    found = [place for place in columns.find(row) if place is not None]
    is_whole = len(found) == len(columns.roles)
    is_first = not any(
        len(_filled(other)) >= len(columns.roles)
        for other in rows[: rows.index(row)]
    )
    if is_whole and is_first:
        return found
    # Facts can be about heads and sources too, but their names recur.
    others = {cell for other in rows if other != row for cell in other}
    if others.intersection(filter(None, row)):
        return None
    return found if is_whole else columns.guess(row) if is_first else None
