r"""The tables in a folder, and the files that must not stay unread there."""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from ._cells import find_separator, sample_rows
from ._database import is_sqlite
from ._layouts import marked_roles, plain_roles
from ._notes import Notes
from ._options import Options
from ._rdf import RDF_SUFFIXES
from ._sheet import (
    BOOK_SUFFIXES,
    TABLE_SUFFIXES,
    Sheet,
    Tables,
    read_sheet,
    read_workbook,
    tables_of,
)
from ._table import header_of
from ._text import first_lines, suffix_of, unpacked_name

_HEADER = re.compile(r'[-_.]?headers?$', re.IGNORECASE)
_NUMBERED = re.compile(r'[-_. ]*(part)?[-_. ]*\(?\d+\)?$', re.IGNORECASE)
_OF_TABLES = re.compile(
    r'nodes?|vertices|edges?|rel(ationship)?s?', re.IGNORECASE
)
_OF_GRAPHS = {*RDF_SUFFIXES, '.graphml'} - {'.xml'}
_OF_NOTES = ('.txt', '.json')


def _files(folder: Path) -> list[Path]:
    r"""Those of a folder and its subfolders, unless hidden or within a run."""
    return [
        path
        for path in sorted([*folder.glob('*'), *folder.glob('*/*')])
        if path.is_file()
        and not re.search(
            r'(^|/)(\.|~\$)', path.relative_to(folder).as_posix()
        )
        and (path.parent == folder or not (path.parent / 'run.json').exists())
    ]


def _stem(path: Path) -> str:
    return unpacked_name(path).stem


def folder_tables(
    folder: Path,
    beside: Collection[Path | None],
    options: Options,
    notes: Notes,
) -> tuple[Tables, set[str]]:
    r"""Also returns the tables that are optional: beside others, a .txt or a
    .json holds notes as a rule, and a subfolder anything."""
    paths = [
        p
        for p in _files(folder)
        if suffix_of(p) in TABLE_SUFFIXES and p not in beside
    ]
    usual = [p for p in paths if not _holds_notes(p, options)]
    if not usual and len(paths) > 1:  # GTFS's tables all end in .txt.
        usual = paths
    if any(path.parent == folder for path in usual):
        usual = [
            p
            for p in usual
            if p.parent == folder or _OF_TABLES.fullmatch(p.parent.name)
        ]
    notes.seen.update(path.relative_to(folder).parts[0] for path in usual)
    if not options.schema:
        check_unread(folder, [*beside, *usual], options)

    tables: Tables = {}
    optional, counts = set(), Counter(map(_stem, paths))
    for path in paths:
        name = _stem(path)
        if counts[name] > 1:
            name = path.relative_to(folder).as_posix()
        if path not in usual:
            optional.add(name)
        elif (
            suffix_of(path) in BOOK_SUFFIXES
            and len(sheets := read_workbook(path)) > 1
        ):
            tables |= tables_of({f'{name}-{n}': s for n, s in sheets.items()})
            continue
        elif (
            _HEADER.search(name)
            and len(first_lines(path, options.encoding, 2)) == 1
        ):
            continue
        tables[name] = cache(partial(_read_part, path, paths, options))
    return tables, optional


def _holds_notes(path: Path, options: Options) -> bool:
    if suffix_of(path) == '.jsonl':
        return '"question"' in ''.join(first_lines(path, options.encoding, 1))
    return suffix_of(path) in _OF_NOTES and not _may_be_graph(path, options)


def _read_part(path: Path, paths: list[Path], options: Options) -> Sheet:
    r"""A header may be in a file of its own, or in the first numbered part."""
    stem, near = _stem(path), [p for p in paths if p.parent == path.parent]
    owners = {
        _HEADER.sub('', _stem(p)): p for p in near if _HEADER.search(_stem(p))
    }
    starts = [start for start in owners if stem.startswith(start)]
    first = next(
        p
        for p in near
        if _NUMBERED.sub('', _stem(p)) == _NUMBERED.sub('', stem)
    )
    if starts:
        first = owners[max(starts, key=len)]
    if first == path:
        return read_sheet(path, options)
    top = read_sheet(first, options)
    options = replace(options, earlier={'separator': top.separator})
    sheet = read_sheet(path, options)
    header, own = header_of(top), header_of(sheet)
    is_standard = [
        bool(marked_roles(h) or plain_roles(stem, h)) for h in (header, own)
    ]
    lacks_header = own != header and (starts or is_standard == [True, False])
    if sheet.header is not None or not lacks_header:
        return sheet
    if any(re.fullmatch("'.*'", cell) for cell in own):  # As BioCypher quotes.
        sheet = read_sheet(path, options, quote="'")
    width = max(len(header), sheet.cells.shape[1])
    cells = sheet.cells.reindex(columns=range(width), fill_value='')
    header = header + [''] * (width - len(header))
    return replace(
        sheet, cells=cells.astype(sheet.cells.dtypes[0]), header=header
    )


def check_unread(
    folder: Path, read: Collection[Path | None], options: Options
) -> None:
    r"""Refuses a file that could add nodes or edges, other than false ones."""
    stems = {_stem(path) for path in read if path}
    for path in _files(folder):
        if path in read or re.search(
            '(?i)negative|false', stem := _stem(path)
        ):
            continue
        is_part = path.parent == folder and _NUMBERED.sub(
            '', stem
        ) in stems - {stem}
        is_table = suffix_of(path) in TABLE_SUFFIXES and (
            is_part or _may_be_graph(path, options)
        )
        if is_table or suffix_of(path) in _OF_GRAPHS or is_sqlite(path):
            raise ValueError(
                f'{path} could change the graph, and would not be read. Move '
                f'it out of {folder}, merge it into the other files, or name '
                f'the one file to read'
            )


def _may_be_graph(path: Path, options: Options) -> bool:
    r"""Whether a table is named, or starts, as one of nodes or edges does."""
    if _OF_TABLES.fullmatch(_NUMBERED.sub('', _stem(path))):
        return True
    if suffix_of(path) in ('.csv', '.tsv', '.txt'):
        with suppress(ValueError):
            lines = first_lines(path, options.encoding, 3)
            separator = find_separator(path, lines, 3).replace(' ', '\t')
            rows = sample_rows(lines[:1], separator)
            return any(
                marked_roles(r) or 'head' in plain_roles('', r) for r in rows
            )
    return False
