r"""From lines of text to rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ._options import SEPARATORS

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


def read_cells(
    path: Path, lines: Iterable[str], separator: str
) -> Iterator[tuple[int, list[str]]]:
    r"""Yields each filled row's first line number and stripped cells."""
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
    )
    while True:
        line = reader.line_num + 1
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
        if any(cells := [*map(str.strip, cells)]):
            yield line, cells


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
