r"""Picks the reader for a file or a folder."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from ._annotations import attributes_of, header_of, labels_of
from ._facts import read_facts
from ._inductive import inductive_files
from ._notes import Notes
from ._numbered import numbered_layout, read_numbered
from ._options import Options
from ._parts import Part, marked_places, parts_of
from ._property_graph import read_property_graph
from ._rdf import RDF_SUFFIXES, rdf_syntax, read_rdf
from ._roles import ATTRIBUTES, LABELS, TRIPLES, word_of
from ._sheet import TABLE_SUFFIXES, Sheet, read_sheet
from ._statements import Statements
from ._text import suffix_of, unpacked_name

_OTHER_SUFFIXES = re.compile(
    r'\.(7z|gexf|gml|graphml|hdt|npy|npz|ods|pickle|pkl|pt|rar|tar|tgz|xlsx?'
    r'|zip|zst)'
)
_SPLIT_STEMS = {
    'train': ('train',),
    'val': ('valid', 'val', 'dev'),
    'test': ('test',),
}
# A .txt or .json beside other tables holds notes, as a rule.
_FOLDER_SUFFIXES = tuple(
    s for s in TABLE_SUFFIXES if s not in ('.txt', '.json')
)
_HEADER_FILE = re.compile(r'[-_.]?headers?$', re.IGNORECASE)
_FACT_SUFFIXES = (*TABLE_SUFFIXES, *RDF_SUFFIXES)
_FIRST_SUFFIXES = ('.csv', '.tsv', '.txt', '.nt', '.ttl')


def read_path(
    path: Path, options: Options, notes: Notes, inference: bool = False
) -> Statements:
    r"""Reads a file, or a folder without its labels and attributes. Of an
    inductive benchmark's two graphs, ``inference`` chooses the second."""
    if not path.is_dir():
        return _read_files({'train': path}, options, notes)
    if graphs := inductive_files(path):
        files, others = reversed(graphs) if inference else graphs
        role = (
            'the graph to train on'
            if inference
            else 'the inference graph, which only --graph reads'
        )
        for file in others.values():
            notes.read[file.name] = f'part of {role}'
        return _read_files(files, options, notes)
    files = split_files(path)
    if 'train' in files:
        return _read_files(files, options, notes)
    if layout := numbered_layout(path):
        return read_numbered(path, layout, options, notes)
    if whole := _named_file(
        path, ('facts', 'triples', 'graph'), _FACT_SUFFIXES
    ):
        return _read_files({'train': whole}, options, notes)
    parts = _folder_parts(path, options, notes)
    if not (any(part.is_edges for part in parts) or (parts and options.known)):
        raise FileNotFoundError(
            f'{path} has no train.txt or other train file, no file named '
            f'facts, and no table of edges with a header such as source, '
            f'type, target. If its facts are in one file, name that file'
        )
    if options.columns is not None:
        raise ValueError(
            f'{path} holds tables of nodes and edges, whose headers name '
            f'their columns. --columns is for a table of facts'
        )
    return read_property_graph(parts, options, notes)


def split_files(folder: Path) -> dict[str, Path]:
    # Beside train.txt, a test.jsonl is more likely to hold questions.
    has_first = _named_file(folder, ['train'], _FIRST_SUFFIXES)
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
        if path.name not in {*notes.read, *read}
        and not path.name.startswith('.')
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
    is_told = options.columns is not None or options.separator is not None
    are_rdf = {
        (not is_told or suffix_of(file) in RDF_SUFFIXES)
        and bool(rdf_syntax(file))
        for file in files.values()
    }
    if len(are_rdf) > 1:
        raise ValueError(f'{path.parent} mixes tables and RDF')
    if are_rdf.pop():
        if is_told:
            raise ValueError(f'{path} is RDF, which has no columns to name')
        return read_rdf(files, notes)
    sheets = {
        split: read_sheet(file, options) for split, file in files.items()
    }
    if len(sheets) == 1:
        return read_any_sheet(sheets.pop('train'), options, notes)
    return read_facts(sheets, options, notes)


def read_any_sheet(sheet: Sheet, options: Options, notes: Notes) -> Statements:
    r"""For a known graph, a header may also announce values or labels."""
    header = [cell for cell in header_of(sheet) if cell]
    if options.columns is None and marked_places(header):
        return read_property_graph(parts_of(sheet, notes), options, notes)
    is_facts = options.columns or TRIPLES.are_in(header) or not header
    if options.known and not is_facts:
        statements, first = Statements.of({}), word_of(header[0])
        if len(header) == len(LABELS.words) and LABELS.are_in(header):
            statements.labels = labels_of(sheet, notes)
            return statements
        is_wide = first == 'entity' and not TRIPLES.guess(header)
        if ATTRIBUTES.are_in(header) or is_wide:
            statements.values = attributes_of(sheet, options, notes)
            statements.entities = statements.values['entity'].unique().tolist()
            return statements
        if (
            first in ('id', 'nodeid')
            and not {'head', 'tail'} <= TRIPLES.find(header).keys()
        ):
            return read_property_graph(
                parts_of(sheet, notes, True), options, notes
            )
    return read_facts({'train': sheet}, options, notes)


def _folder_parts(folder: Path, options: Options, notes: Notes) -> list[Part]:
    others = [
        annotation_file(folder, kind, options)
        for kind in ('labels', 'attributes')
    ]
    sheets = {
        path: read_sheet(path, options)
        for path in sorted(folder.iterdir())
        if suffix_of(path) in _FOLDER_SUFFIXES
        and not path.name.startswith('.')
        and path.is_file()
        and path not in others
    }
    headers = {}
    for path in list(sheets):  # Neo4j may keep a header in a file of its own.
        stem, count = _HEADER_FILE.subn('', unpacked_name(path).stem)
        if count and len(sheets[path].cells) == 1:
            headers[stem] = header_of(sheets.pop(path))
            notes.read[path.name] = 'the header of other files'
    parts = []
    for path, sheet in sheets.items():
        if stems := [stem for stem in headers if path.name.startswith(stem)]:
            sheet = _with_header(sheet, headers[max(stems, key=len)])
        parts += parts_of(sheet, notes)
    return parts


def _with_header(sheet: Sheet, header: list[str]) -> Sheet:
    width = max(len(header), sheet.cells.shape[1])
    cells = sheet.cells.reindex(columns=range(width), fill_value='')
    header = header + [''] * (width - len(header))
    return replace(
        sheet, cells=cells.astype(sheet.cells.dtypes[0]), header=header
    )
