r"""Picks the reader for a file or a folder."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from ._annotations import attributes_of, labels_of
from ._database import is_sqlite
from ._earlier import earlier_tables
from ._facts import read_facts
from ._folders import check_unread, folder_tables
from ._inductive import inductive_files
from ._layouts import first_of, marked_roles
from ._networks import read_graphml
from ._notes import Notes
from ._numbered import numbered_layout, read_numbered
from ._options import Options
from ._proposal import is_key, propose
from ._rdf import RDF_SUFFIXES, rdf_syntax, read_rdf
from ._roles import (
    ATTRIBUTES,
    ENDS,
    LABELS,
    REMARKS,
    TRIPLES,
    without_letters,
    word_of,
)
from ._schema import NeedsSchema
from ._sheet import (
    ANY_NUMBER,
    BOOK_SUFFIXES,
    TABLE_SUFFIXES,
    Sheet,
    read_sheet,
    read_workbook,
    tables_of,
)
from ._statements import Statements
from ._table import column_items, headed, header_of, is_ordered, widest_row
from ._tables import read_database, read_tables
from ._text import suffix_of, unpacked_name
from ._values import is_measure

_OTHER_SUFFIXES = re.compile(
    r'\.(7z|gexf|gml|hdt|npy|npz|ods|pickle|pkl|pt|rar|tar|tgz|xls|zip|zst)'
)
_SPLIT_STEMS = {
    'train': ('train',),
    'val': ('valid', 'val', 'dev'),
    'test': ('test',),
}
_WHOLE_STEMS = ('facts', 'triples', 'graph')
_FOLDER_SUFFIXES = tuple(
    s for s in TABLE_SUFFIXES if s not in ('.txt', '.json')
)
_FACT_SUFFIXES = (*TABLE_SUFFIXES, *RDF_SUFFIXES, '.graphml')
_FIRST_SUFFIXES = ('.csv', '.tsv', '.txt', '.nt', '.ttl')


def read_path(
    path: Path, options: Options, notes: Notes, inference: bool = False
) -> Statements:
    r"""Reads a file, or a folder without its labels and attributes. Of an
    inductive benchmark's two graphs, ``inference`` chooses the second."""
    if is_sqlite(path):
        return read_database(path, options, notes)
    if suffix_of(path) in BOOK_SUFFIXES:
        return read_sheets(read_workbook(path), options, notes)
    if not path.is_dir():
        return _read_files({'train': path}, options, notes)
    files = {} if options.schema else split_files(path)
    if not options.schema and (graphs := inductive_files(path)):
        files, others = reversed(graphs) if inference else graphs
        role = (
            'the graph to train on'
            if inference
            else 'the inference graph, which only --graph reads'
        )
        for file in others.values():
            notes.read[file.name] = f'part of {role}'
        return _read_files(files, options, notes)
    if not options.schema and 'train' not in files:
        if layout := numbered_layout(path):
            return read_numbered(path, layout, options, notes)
        whole = _named_file(path, _WHOLE_STEMS, _FACT_SUFFIXES)
        files = {'train': whole} if whole else {}
    beside = [
        annotation_file(path, kind, options)
        for kind in ('labels', 'attributes')
    ]
    if files:
        check_unread(path, [*files.values(), *beside], options)
        return _read_files(files, options, notes)
    tables, optional = folder_tables(path, beside, options, notes)
    if not tables.keys() - optional and not options.schema:
        raise FileNotFoundError(
            f'{path} has no train.txt or other train file, no file named '
            f'facts, and no tables. If its facts are in one file, name that '
            f'file'
        )
    return read_tables(tables, options, notes, optional)


def read_sheets(
    sheets: Mapping[str, Sheet], options: Options, notes: Notes
) -> Statements:
    r"""Reads a workbook, or a dictionary of frames."""
    for name in filter(REMARKS.match, sheets):
        if (
            len(sheets) > 1
            and not options.schema
            and not any(header_of(sheets[name])[1:])
        ):
            notes.unread.append(f'the sheet {name!r}')
            sheets = {n: sheet for n, sheet in sheets.items() if n != name}
    splits = {
        split: sheet
        for split, stems in _SPLIT_STEMS.items()
        for name, sheet in sheets.items()
        if name.lower() in stems
    }
    if len(sheets) == 1:
        ((name, sheet),) = sheets.items()
        return read_any_sheet(sheet, options, notes, name)
    if len(splits) == len(sheets) and 'train' in splits and not options.schema:
        return read_facts(splits, options, notes)
    return read_tables(tables_of(sheets), options, notes)


def split_files(folder: Path) -> dict[str, Path]:
    # Beside train.txt, a test.jsonl is more likely to hold questions.
    has_first = _named_file(folder, ['train'], _FIRST_SUFFIXES) or (
        _named_file(folder, _WHOLE_STEMS, _FIRST_SUFFIXES)
        and _named_file(folder, ['train'], ['.jsonl'])
    )
    suffixes = _FIRST_SUFFIXES if has_first else _FACT_SUFFIXES
    return {
        split: path
        for split, stems in _SPLIT_STEMS.items()
        if (path := _named_file(folder, stems, suffixes))
    }


def annotation_file(folder: Path, kind: str, options: Options) -> Path | None:
    r"""A folder's table of ``"labels"`` or ``"attributes"``."""
    path = _named_file(folder, [kind], _FOLDER_SUFFIXES + ('.txt',))
    if path is None and kind == 'labels':
        path = _named_file(folder, ['names'], _FOLDER_SUFFIXES)
        header = header_of(read_sheet(path, options, 2)) if path else []
        return path if 'node1' in header or LABELS.are_in(header) else None
    return path


def note_unread(
    folder: Path, notes: Notes, read: Collection[str] = ()
) -> None:
    notes.unread += [
        f'the {"folder" if path.is_dir() else "file"} {path.name}'
        for path in sorted(folder.iterdir())
        if path.name not in {*notes.read, *notes.seen, *read}
        and not path.name.startswith('.')
        and path.suffix != '.toml'
    ]


def check_format(path: Path) -> None:
    if _OTHER_SUFFIXES.fullmatch(suffix := suffix_of(path)):
        raise ValueError(
            f'{path}: {suffix} files are not read. Save it as CSV, TSV, '
            f'Parquet, JSON lines or RDF, or unpack it if it is an archive'
        )


def _named_file(
    folder: Path, stems: Collection[str], suffixes: Collection[str]
) -> Path | None:
    found = [
        path
        for path in sorted(folder.iterdir())
        if unpacked_name(path).stem.lower() in stems
        and suffix_of(path) in suffixes
    ]
    if len(found) > 1:
        raise ValueError(
            f'{folder} has both {found[0].name} and {found[1].name}: keep one'
        )
    return found[0] if found else None


def _read_files(
    files: Mapping[str, Path], options: Options, notes: Notes
) -> Statements:
    path = files['train']
    check_format(path)
    if suffix_of(path) == '.graphml' and len(files) == 1:
        return read_graphml(path, options, notes)
    is_told = options.columns is not None or options.separator is not None
    are_rdf = {
        (not is_told or suffix_of(file) in RDF_SUFFIXES)
        and bool(rdf_syntax(file))
        for file in files.values()
    }
    if len(are_rdf) > 1:
        raise ValueError(f'{path.parent} mixes tables and RDF')
    if are_rdf.pop():
        if is_told or options.schema:
            raise ValueError(f'{path} is RDF, which has no columns to name')
        return read_rdf(files, notes)
    sheets = {
        split: read_sheet(file, options) for split, file in files.items()
    }
    if len(sheets) == 1:
        name = unpacked_name(path).stem
        return read_any_sheet(sheets.pop('train'), options, notes, name)
    return read_facts(sheets, options, notes)


def read_any_sheet(
    sheet: Sheet, options: Options, notes: Notes, name: str = 'table'
) -> Statements:
    r"""For a known graph, a header may also announce values or labels."""
    header = [cell for cell in header_of(sheet) if cell]
    if options.columns is None and _fits_earlier_columns(header, options):
        options = replace(options, columns=options.earlier['columns'])
    if options.columns is not None or not header:
        return read_facts({'train': sheet}, options, notes)
    if (
        options.schema
        or marked_roles(header)
        or earlier_tables({name: header}, options)
    ):
        return read_tables(tables_of({name: sheet}), options, notes)
    places = TRIPLES.find(without_letters(header))
    is_facts = TRIPLES.are_in(header) or ENDS.words.keys() <= places.keys()
    if options.known and not is_facts:
        statements, first = Statements.of([]), word_of(header[0])
        if len(header) == len(LABELS.words) and LABELS.are_in(header):
            statements.labels = labels_of(sheet, notes)
            return statements
        is_wide = first == 'entity' and not TRIPLES.guess(header)
        if ATTRIBUTES.are_in(header) or is_wide:
            statements.values = attributes_of(sheet, options, notes)
            statements.entities = statements.values['entity'].unique().tolist()
            return statements
        if first in ('id', 'nodeid'):  # Its name says nothing of its nodes.
            return read_tables(tables_of({'nodes': sheet}), options, notes)
    elif not (is_facts or TRIPLES.guess(header)) and _lists_things(
        sheet, header
    ):
        raise NeedsSchema(
            f'{sheet.name} starts with {header[:20]}, which names no head, '
            f'relation and tail. If its rows are facts, say which is which, '
            f'as in --columns head=NAME,relation=NAME,tail=NAME',
            propose({name: headed(sheet, Notes())}),
        )
    return read_facts({'train': sheet}, options, notes)


def _fits_earlier_columns(header: list[str], options: Options) -> bool:
    r"""Columns by name must be there. Those by place yield to a header."""
    items = column_items(options.earlier.get('columns') or ())
    names = [] if is_ordered(items) else [i.rpartition('=')[2] for i in items]
    if names := [word_of(name) for name in names if not name.isdecimal()]:
        return {*names} <= {*map(word_of, header)}
    has_own = ENDS.are_in(header) or ATTRIBUTES.find(header[:1]).keys() == {
        'entity'
    }
    return 0 < len(items) <= len(header) and not (
        has_own or marked_roles(header)
    )


def _lists_things(sheet: Sheet, header: list[str]) -> bool:
    r"""Whether a table surely has a header, and is no table of facts."""
    if any(map(is_measure, header)) or len(set(header)) < len(header):
        return False
    key = first_of('id name title', header)
    if sheet.header is not None:
        is_typed = key and ANY_NUMBER in sheet.hints.values()
        return len(header) != len(TRIPLES.words) or bool(
            is_typed and is_key(sheet, [key])
        )
    rows = sheet.cells.iloc[1 + widest_row(sheet) :].iloc[:200]
    has_numbers = any(
        any(cells) and all(map(is_measure, filter(None, cells)))
        for cells in (column.tolist() for _, column in rows.items())
    )
    is_wide = len(header) > len(TRIPLES.words) and len(rows) > 1
    return bool(key or has_numbers or is_wide) and not rows.isin(header).any(
        axis=None
    )
