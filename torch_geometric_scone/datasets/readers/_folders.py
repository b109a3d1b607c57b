r"""The tables in a folder, and the files that must not stay unread there."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from ._cells import find_separator, sample_rows
from ._database import is_sqlite
from ._layouts import marked_roles
from ._notes import Notes
from ._options import Options
from ._rdf import RDF_SUFFIXES
from ._roles import ENDS, without_letters
from ._sheet import (
    BOOK_SUFFIXES,
    TABLE_SUFFIXES,
    Sheet,
    Tables,
    read_sheet,
    read_workbook,
)
from ._table import header_of
from ._text import first_lines, suffix_of, unpacked_name

_HEADER = re.compile(r'[-_.]?headers?$', re.IGNORECASE)
_NUMBERED = re.compile(r'[-_. ]*(part)?[-_. ]*\(?\d+\)?$', re.IGNORECASE)
_OF_TABLES = re.compile(
    r'nodes?|vertices|edges?|rel(ationship)?s?', re.IGNORECASE
)
_OF_GRAPHS = {*RDF_SUFFIXES, '.graphml'} - {'.xml'}


def _files(folder: Path) -> Iterator[Path]:
    r"""Those of a folder and of its subfolders, but for hidden ones and
    runs."""
    for path in sorted([*folder.glob('*'), *folder.glob('*/*')]):
        is_hidden = any(
            p.startswith(('.', '~$')) for p in path.relative_to(folder).parts
        )
        is_in_run = (
            path.parent != folder and (path.parent / 'run.json').exists()
        )
        if path.is_file() and not (is_hidden or is_in_run):
            yield path


def folder_tables(
    folder: Path,
    beside: Collection[Path | None],
    options: Options,
    notes: Notes,
) -> tuple[Tables, set[str]]:
    r"""Also returns the tables that are optional: as a rule, a .txt or a .json
    holds notes, a .jsonl may hold questions, and a subfolder anything."""
    paths = [
        p
        for p in _files(folder)
        if suffix_of(p) in TABLE_SUFFIXES and p not in beside
    ]
    stems = {p: unpacked_name(p).stem for p in paths}
    counts = Counter(stems.values())
    tables: Tables = {}
    optional, taken = set(), list(beside)
    is_flat = any(
        p.parent == folder and suffix_of(p) not in ('.txt', '.json')
        for p in paths
    )
    for path in paths:
        name = stems[path]
        if counts[name] > 1:
            name = path.relative_to(folder).as_posix()
        is_near = (
            path.parent == folder
            or not is_flat
            or _OF_TABLES.fullmatch(path.parent.name)
        )
        is_notes = suffix_of(path) in ('.txt', '.json') and not _may_be_graph(
            path, options
        )
        is_notes |= suffix_of(path) == '.jsonl' and '"question"' in ''.join(
            first_lines(path, options.encoding, 1)
        )
        if is_near and not is_notes:
            taken.append(path)
            notes.seen.add(path.relative_to(folder).parts[0])
        else:
            optional.add(name)
        # Neo4j may keep a header in a file of its own, or in the first part.
        others = [p for p in paths if p.parent == path.parent and p != path]
        headers = [
            p
            for p in others
            if _HEADER.search(stems[p])
            and stems[path].startswith(_HEADER.sub('', stems[p]))
        ]
        firsts = [
            p
            for p in others
            if _NUMBERED.sub('', stems[p]) == _NUMBERED.sub('', stems[path])
        ]
        if suffix_of(path) in BOOK_SUFFIXES and name not in optional:
            sheets = read_workbook(path)
            for title, sheet in sheets.items():
                tables[name + f'-{title}' * (len(sheets) > 1)] = partial(
                    replace, sheet
                )
        elif headers and not _HEADER.search(stems[path]):
            header = max(headers, key=lambda p: len(stems[p]))
            tables[name] = cache(partial(_below, header, path, options))
        elif firsts and firsts[0] < path:
            tables[name] = cache(
                partial(_below, firsts[0], path, options, True)
            )
        elif not (
            _HEADER.search(stems[path])
            and len(first_lines(path, options.encoding, 2)) == 1
        ):
            tables[name] = cache(partial(read_sheet, path, options))
    if not options.schema:
        check_unread(folder, taken, options)
    return tables, optional


def _below(
    first: Path, path: Path, options: Options, may_have_own: bool = False
) -> Sheet:
    r"""Reads a part of a table under the header of another file."""
    top = read_sheet(first, options)
    options = replace(options, separator=top.separator)
    header, sheet = header_of(top), read_sheet(path, options)
    own = header_of(sheet)
    if sheet.header is not None or (
        may_have_own and (marked_roles(own) or {*own} & {*header} - {''})
    ):
        return sheet
    if any(re.fullmatch("'.*'", cell) for cell in own):  # As BioCypher quotes.
        sheet = read_sheet(path, options, quote="'")
    width = max(len(header), sheet.cells.shape[1])
    cells = sheet.cells.reindex(columns=range(width), fill_value='')
    header = header + [''] * (width - len(header))
    cells = cells.astype(sheet.cells.dtypes[0])
    return replace(
        sheet, cells=cells.iloc[int(own == header) :], header=header
    )


def check_unread(
    folder: Path, read: Collection[Path | None], options: Options
) -> None:
    r"""Refuses a file that could add nodes or edges, unless it is of false
    ones."""
    stems = {unpacked_name(path).stem for path in read if path}
    for path in _files(folder):
        stem = unpacked_name(path).stem
        is_part = (
            _NUMBERED.sub('', stem) in stems - {stem} and path.parent == folder
        )
        if path in read or re.search('(?i)negative|false', stem):
            continue
        is_table = suffix_of(path) in TABLE_SUFFIXES and (
            is_part or _may_be_graph(path, options)
        )
        if is_table or suffix_of(path) in _OF_GRAPHS or is_sqlite(path):
            raise ValueError(
                f'{path} could change the graph, and would not be read. Move '
                f'it '
                f'out of {folder}, merge it into the other files, or name the '
                f'one file to read'
            )


def _may_be_graph(path: Path, options: Options) -> bool:
    r"""Whether a table is named, or starts, as one of nodes or edges does."""
    if _OF_TABLES.fullmatch(_NUMBERED.sub('', unpacked_name(path).stem)):
        return True
    with suppress(ValueError):
        lines = (
            first_lines(path, options.encoding, 3)
            if suffix_of(path) in ('.csv', '.tsv', '.txt')
            else []
        )
        for header in sample_rows(
            lines[:1], find_separator(path, lines, 3).strip(' ') or '\t'
        ):
            return bool(marked_roles(header)) or ENDS.are_in(
                without_letters(header)
            )
    return False
