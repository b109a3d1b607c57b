r"""A table's cells as text, from CSV and its kin, JSON, Parquet, Excel or
pandas."""

import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, partial
from numbers import Number
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from ..._extras import import_extra
from ...query import TEXT
from ._cells import find_separator, read_columns, sample_rows
from ._options import SEPARATORS, Options
from ._text import first_lines, opened, read_table_lines, suffix_of

JSON_SUFFIXES = ('.json', '.jsonl', '.ndjson')
PARQUET_SUFFIXES = ('.parquet', '.pq')
BOOK_SUFFIXES = ('.xlsx', '.xlsm')
TABLE_SUFFIXES = (
    '.csv',
    '.tsv',
    '.txt',
    *JSON_SUFFIXES,
    *PARQUET_SUFFIXES,
    *BOOK_SUFFIXES,
)
FRAME = 'DataFrame'
# Separates the items of a cell that holds a list.
ITEMS = '\x1f'
# What is known of a column's values, short of their datatype.
ANY_NUMBER, NO_NUMBER, ANY_DATE = 'any number', 'no number', 'any date'

_SAMPLE_LINES = 200
_OF_APOC = {'type', 'id', 'labels', 'properties'}
# A rule under a header, or the fence of a block in Markdown.
_RULE = re.compile(r'[-=:+| ]*(--|==)[-=:+| ]*|```\w*')


@dataclass
class Sheet:
    r"""The ``cells`` are stripped, and indexed by line or row. A file of text
    has a ``separator``, and its header is still among the cells. The others
    give ``hints`` of their columns' types. A database ``is_exact``: no text in
    it stands for a missing value."""

    name: str
    cells: pd.DataFrame
    header: list[str] | None = None
    separator: str | None = None
    hints: dict[int, str] = field(default_factory=dict)
    unit: str = 'line'
    is_exact: bool = False
    quote: str = '"'

    @cached_property
    def names(self) -> list[str]:
        r"""The header, with a number after a name that is repeated."""
        names, seen = [], Counter[str]()
        for name in self.header or ():
            seen[name] += bool(name)
            names.append(f'{name} ({seen[name]})' if seen[name] > 1 else name)
        return names

    def __getitem__(self, name: str) -> pd.Series:
        r"""A column, indexed by the places of the rows."""
        return self.cells[self.names.index(name)].reset_index(drop=True)

    @property
    def title(self) -> str:
        return Path(self.name).name

    @property
    def how(self) -> str:
        if self.separator is None:
            return 'named columns'
        marks = SEPARATORS.get(self.separator, repr(self.separator))
        return f'separated by {marks}'

    def first_rows(self, count: int) -> list[list[str]]:
        return self.cells.iloc[:count].to_numpy(object).tolist()

    def below(self, number: int) -> 'Sheet':
        r"""Takes a row for the header, also wherever it is repeated."""
        header = self.cells.iloc[number].tolist()
        cells = self.cells.iloc[number + 1 :]
        is_again = np.logical_and.reduce(
            [
                (cells[i] == name).to_numpy(bool)
                for i, name in enumerate(header)
                if name
            ]
        )
        return replace(self, cells=without(cells, is_again), header=header)

    def error(self, line: object, cause: str) -> ValueError:
        return ValueError(f'{self.name}, {self.unit} {line}: {cause}')

    def place(self, row: Any) -> str:
        return f'{self.title}, {self.unit} {self.cells.index[row]}'

    def error_at(self, place: Any, cause: str) -> ValueError:
        return self.error(self.cells.index[place], cause)


# By each table's name, what reads it.
Tables = dict[str, Callable[[], Sheet]]


def tables_of(sheets: Mapping[str, Sheet]) -> Tables:
    return {name: partial(replace, sheet) for name, sheet in sheets.items()}


def without(cells: pd.DataFrame, is_gone: np.ndarray) -> pd.DataFrame:
    return cells[~is_gone] if is_gone.any() else cells


def filled(cells: pd.DataFrame) -> np.ndarray:
    return (cells != '').to_numpy(bool)


def read_sheet(
    path: Path, options: Options, size: int = 3, quote: str = '"'
) -> Sheet:
    r"""``size`` is the usual number of columns."""
    suffix = suffix_of(path)
    if suffix in PARQUET_SUFFIXES:
        return _read_parquet(path)
    if suffix in BOOK_SUFFIXES:
        if len(sheets := read_workbook(path)) != 1:
            raise ValueError(
                f'{path} must have one sheet, and has {len(sheets)}'
            )
        return replace(sheets.popitem()[1], name=str(path))
    sample = first_lines(path, options.encoding, _SAMPLE_LINES)
    lines = read_table_lines(path, options.encoding)
    start = ''.join(sample[:2]).lstrip()
    if suffix in JSON_SUFFIXES or re.match(r'\{\s*"[^"]*"\s*:', start):
        return _read_json(path, lines, bool(re.match(r'\[\s*[{[]', start)))

    earlier = (options.earlier.get('separator') or '').strip(' ')
    fits = earlier and all(text.count(earlier) > 1 for text in sample[-3:])
    separator = options.separator or (
        earlier if fits else find_separator(path, sample, size)
    )
    width = max([size, *map(len, sample_rows(sample, separator))])
    blocks = list(read_columns(path, lines, separator, width, quote))
    columns = (
        pa.chunked_array([block[i] for _, block in blocks], pa.large_string())
        for i in range(width)
    )
    cells = pd.DataFrame(
        dict(enumerate(map(pd.arrays.ArrowStringArray, columns))),
        np.concatenate([np.empty(0, int), *(at for at, _ in blocks)]),
        copy=False,
    )
    is_rule = np.zeros(len(cells), bool)
    for ends in (slice(_SAMPLE_LINES), slice(-1, None)):
        is_rule[ends] = [*map(_is_rule, cells.iloc[ends].to_numpy(object))]
    return Sheet(
        str(path), without(cells, is_rule), separator=separator, quote=quote
    )


def _is_rule(row: Any) -> bool:
    return all(map(_RULE.fullmatch, filter(None, row)))


def frame_sheet(frame: pd.DataFrame, name: str = FRAME) -> Sheet:
    header = [str(column).strip() for column in frame.columns]
    read = [column_text(column) for _, column in frame.items()]
    cells = pd.DataFrame(
        {i: x.array for i, (x, _) in enumerate(read)}, frame.index
    )
    cells = without(cells, filled(cells).sum(axis=1) == 0)
    hints = {place: hint for place, (_, hint) in enumerate(read)}
    return Sheet(name, cells, header, hints=hints, unit='row')


def column_text(cells: Any) -> tuple[pd.Series, str]:
    r"""Python's or pandas' values as text, and whether they were numbers."""
    array = pa.nulls(0)
    with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        array = pa.array(cells, from_pandas=True)
    kind, hint = array.type, ANY_NUMBER
    if pa.types.is_floating(kind):
        is_whole = pc.and_(
            pc.equal(pc.floor(array), array), pc.less(pc.abs(array), 1e16)
        )
        whole = pc.if_else(is_whole, array, None).cast(pa.int64(), safe=False)
        array = pc.coalesce(whole.cast(pa.string()), array.cast(pa.string()))
    elif kind in (pa.string(), pa.large_string()):
        hint = NO_NUMBER
    elif not pa.types.is_integer(kind):
        values = list(cells)
        are_numbers = (
            isinstance(v, Number) and not isinstance(v, bool) and v == v
            for v in values
        )
        hint = ANY_NUMBER if any(are_numbers) else ''
        array = pa.array(map(as_text, values), pa.large_string())
    array = pc.utf8_trim_whitespace(
        array.cast(pa.large_string()).fill_null('')
    )
    texts = pd.Series(pd.arrays.ArrowStringArray(array))
    if not pc.all(pc.string_is_ascii(array)).as_py():
        texts = texts.map(partial(unicodedata.normalize, 'NFC')).astype(TEXT)
    return texts, hint


def as_text(value: Any) -> str:
    if isinstance(value, list | tuple | set | np.ndarray):
        return ITEMS.join(filter(None, map(as_text, value)))
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes | memoryview):
        return rf'\x{value.hex()}'
    if pd.isna(value):
        return ''
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    return value.isoformat() if isinstance(value, date) else str(value)


def read_workbook(path: Path) -> dict[str, Sheet]:
    r"""The sheets that hold anything. Their headers are still among the
    cells."""
    import_extra('openpyxl', 'excel')
    with opened(path) as file:
        content = io.BytesIO(file.read())
    options: Any = {'header': None, 'dtype': object, 'na_filter': False}
    read: Any = partial(pd.read_excel, content, engine='openpyxl', **options)
    try:
        frames = read(None)
    except (BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise ValueError(f'{path} is not a whole workbook: {error}') from error
    sheets = {}
    for name, frame in frames.items():
        wide = frame.reindex(columns=range(max(3, frame.shape[1])))
        sheet = frame_sheet(wide.set_axis(frame.index + 1), f'{path}[{name}]')
        # Text in a sheet may be a number that was typed as text.
        hints = {
            i: h if h == ANY_NUMBER else '' for i, h in sheet.hints.items()
        }
        # A column of formulas is empty until a spreadsheet has computed it.
        if 1 in filled(sheet.cells).sum(axis=0) and len(sheet.cells) > 1:
            typed = read(name, engine_kwargs={'data_only': False}).astype(str)
            is_formula = typed.map(lambda text: text.startswith('='))
            if (is_formula & (frame == '')).any(axis=None):
                raise ValueError(
                    f'{sheet.name} has formulas without their results. Open '
                    f'it in a spreadsheet, and save it'
                )
        if len(sheet.cells) > 0:
            sheets[name] = replace(sheet, header=None, hints=hints)
    return sheets


def _read_parquet(path: Path) -> Sheet:
    with opened(path) as file:
        content = pa.BufferReader(file.read())
    try:
        table = parquet.ParquetFile(content).read()
    except (OSError, pa.ArrowException) as error:
        raise ValueError(
            f'{path} is not a whole Parquet file: {error}'
        ) from error
    kept = [n for n in table.column_names if not n.startswith('__index_level')]
    frame = table.select(kept).to_pandas(
        integer_object_nulls=True, ignore_metadata=True
    )
    frame.index += 1
    return frame_sheet(frame, str(path))


def _read_json(path: Path, lines: Iterator[str], is_one_list: bool) -> Sheet:
    def parsed(text: str, line: int) -> Any:
        try:
            record = json.loads(text)
        except json.JSONDecodeError as error:
            at, cause = line + error.lineno - 1, error.msg
            at = at if is_one_list else line
        except RecursionError:
            at, cause = line, 'it nests too deeply'
        else:
            return record
        raise ValueError(
            f'{path}, line {at}: expected one JSON object on each line, or '
            f'one list of them ({cause})'
        )

    if is_one_list:
        records = dict(enumerate(parsed(''.join(lines), 1), 1))
    else:
        numbered = enumerate(lines, 1)
        records = {n: parsed(text, n) for n, text in numbered if text.strip()}
    unit = 'row' if is_one_list else 'line'
    for number, record in records.items():
        if isinstance(record, list):
            records[number] = dict(enumerate(record))
        elif not isinstance(record, dict):
            raise ValueError(
                f'{path}, {unit} {number}: expected a JSON object'
            )
        else:
            records[number] = _flattened(record)
    frame = pd.DataFrame(list(records.values()), list(records), dtype=object)
    return replace(frame_sheet(frame, str(path)), unit=unit)


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    r"""Lifts a node's or an edge's ``properties``, which APOC nests."""
    properties = record.get('properties')
    properties = properties if isinstance(properties, dict) else {}
    if record.get('type') == 'node' and record.keys() <= _OF_APOC:
        return {
            '_id': record.get('id'),
            '_labels': record.get('labels'),
        } | properties
    ends = record.get('start'), record.get('end')
    if record.get('type') == 'relationship' and all(
        isinstance(e, dict) for e in ends
    ):
        start, end = (record[key].get('id') for key in ('start', 'end'))
        return {
            '_start': start,
            '_end': end,
            '_type': record.get('label'),
        } | properties
    if properties and not properties.keys() & record.keys():
        return {
            k: v for k, v in record.items() if k != 'properties'
        } | properties
    return record
