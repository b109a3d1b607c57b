r"""From lines of text to rows of cells."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ._options import SEPARATORS

_LINES_AT_ONCE = 2**14
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def sample_rows(lines: list[str], separator: str) -> list[list[str]]:
    rows = []
    with suppress(csv.Error):  # Reading the whole file will name the line.
        for row in csv.reader(
            lines, delimiter=separator, skipinitialspace=True
        ):
            rows.append([cell.strip() for cell in row])
    return rows


def find_separator(path: Path, lines: list[str], size: int) -> str:
    r"""Returns the one that cuts most lines alike, and into ``size`` cells."""

    def fit(separator: str) -> tuple[int, int]:
        shapes = [
            (len(row), filled)
            for row in sample_rows(lines, separator)
            if (filled := len(row) - row.count('')) > 1
            and (separator == '\t' or '\t' not in ''.join(row))
        ]
        alike = [max(Counter(n).values()) for n in zip(*shapes, strict=True)]
        return max(alike, default=0), sum(n == size for _, n in shapes)

    fits = {separator: fit(separator) for separator in ',;|\t'}
    best, second, *_ = sorted(fits, key=fits.__getitem__, reverse=True)
    if fits[best][0] <= len(lines) / 2 and fit(' ')[1] >= 0.9 * len(lines):
        return ' '
    if fits[best] == fits[second] != (0, 0) and second != '\t':
        raise ValueError(
            f'{path}: both {SEPARATORS[best]} and {SEPARATORS[second]} could '
            f"separate the columns. Say which, as in --separator '{best}', "
            f'or add a header'
        )
    return best


def read_columns(
    path: Path, lines: Iterator[str], separator: str, width: int, quote: str
) -> Iterator[tuple[np.ndarray, list[Any]]]:
    r"""Yields the filled rows in blocks: their line numbers, and Arrow's
    arrays of their stripped cells."""
    done = 0
    while block := list(itertools.islice(lines, _LINES_AT_ONCE)):
        if quote == '"' and (
            columns := _plain_columns(block, separator, width)
        ):
            yield done + 1 + np.arange(len(block)), columns
            done += len(block)
            continue
        numbers, flat, end = [], [], done + len(block)
        rows = _read_cells(
            path, itertools.chain(block, lines), separator, done, quote
        )
        for line, done, row in rows:
            if any(row[width:]):
                raise ValueError(
                    f'{path}, line {line}: this row has more cells than those '
                    f'above. Put quotes around a name that holds the separator'
                )
            if any(row):
                numbers.append(line)
                flat += (row + [''] * width)[:width]
            if done >= end:
                break
        columns = [
            pa.array(flat[i::width], pa.large_string()) for i in range(width)
        ]
        yield np.array(numbers, np.int64), columns


def _plain_columns(
    block: list[str], separator: str, width: int
) -> list[Any] | None:
    r"""Cuts all lines at once, if they are full and quotes hide nothing."""
    if separator == ' ' or max(map(len, block)) > csv.field_size_limit():
        return None
    rows = pc.split_pattern(pa.array(block, pa.large_string()), separator)
    if not (pc.list_value_length(rows).to_numpy() == width).all():
        return None
    columns = [
        pc.utf8_trim_whitespace(pc.list_element(rows, i)) for i in range(width)
    ]
    for place, cells in enumerate(columns if '"' in ''.join(block) else ()):
        quotes = pc.count_substring(cells, '"').to_numpy()
        is_around = pc.and_(
            pc.starts_with(cells, '"'), pc.ends_with(cells, '"')
        )
        if (quotes != 2 * is_around.to_numpy(False)).any():
            return None
        columns[place] = pc.utf8_trim_whitespace(pc.utf8_trim(cells, '"'))
    return columns if pc.min(pc.binary_length(columns[0])).as_py() else None


def _read_cells(
    path: Path, lines: Iterable[str], separator: str, done: int, quote: str
) -> Iterator[tuple[int, int, list[str]]]:
    r"""Yields each row's first and last line number, and its cells."""
    row_lines: list[str] = []

    def remembered(lines: Iterable[str]) -> Iterator[str]:
        for text in lines:
            row_lines.append(text)
            yield text

    reader = csv.reader(
        remembered(lines),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
        quotechar=quote,
    )
    while True:
        line = done + reader.line_num + 1
        row_lines.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = _split_plainly(row_lines, separator, path, line)
        if len(row_lines) > 1 and all(
            text.count(separator) == len(cells) - 1 > 0
            for text in row_lines
            if text.strip()
        ):  # Two stray quotes would swallow the rows between them.
            raise _open_quote(path, line)
        yield line, done + reader.line_num, [*map(str.strip, cells)]


def _split_plainly(
    lines: list[str], separator: str, path: Path, line: int
) -> list[str]:
    r"""For a name such as ``"Weird Al" Yankovic``, written as it stands."""
    if len(lines[0]) > csv.field_size_limit():
        raise ValueError(
            f'{path}, line {line}: a cell is longer than the limit of '
            f'{csv.field_size_limit():,} characters'
        )
    if len(lines) > 1 or lines[0].count('"') % 2 == 1:
        raise _open_quote(path, line)
    cells = [cell.strip() for cell in lines[0].split(separator)]
    return [
        match[1].replace('""', '"') if (match := _QUOTED.fullmatch(c)) else c
        for c in cells
    ]


def _open_quote(path: Path, line: int) -> ValueError:
    return ValueError(
        f'{path}, line {line}: a quote opens here and does not close. If it '
        f'is part of a name, write the name as """like this"'
    )
