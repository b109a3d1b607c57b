r"""From a file to text, and from text to rows of cells."""

import csv
import gzip
import re
import unicodedata
import zlib
from collections.abc import Generator, Iterable, Iterator
from functools import partial
from pathlib import Path

_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def suffix_of(path: Path) -> str:
    r"""The suffix that tells a file's format, whether gzipped or not."""
    return Path(path.name.lower().removesuffix('.gz')).suffix


def read_lines(path: Path) -> Generator[str, None, None]:
    opener = gzip.open if path.suffix.lower() == '.gz' else open
    try:
        with opener(path, 'rt', encoding='utf-8-sig', newline='') as file:
            # An accent has two encodings; keep one.
            yield from map(partial(unicodedata.normalize, 'NFC'), file)
    except UnicodeDecodeError as error:
        raise ValueError(
            f'{path} is not UTF-8 text: save it with that encoding, which '
            f'spreadsheets call "CSV UTF-8"'
        ) from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(
            f'{path} is not a whole gzip file: {error}'
        ) from error


def read_cells(path: Path, separator: str) -> Iterator[tuple[int, list[str]]]:
    r"""Yields each filled row's first line number and stripped cells."""
    row_lines: list[str] = []

    def remembered(lines: Iterable[str]) -> Iterator[str]:
        for text in lines:
            row_lines.append(text)
            yield text

    reader = csv.reader(
        remembered(read_lines(path)),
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
