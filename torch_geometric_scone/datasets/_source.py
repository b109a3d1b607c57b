r"""Finds out what a DATA argument stands for, and reads its graph."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from torch_geometric.data import Data, HeteroData

from .._files import PathLike
from .._text import without_password
from ..graph import KnowledgeGraph
from ..query import FACT_COLUMNS, look_alikes
from . import _layout, _summary
from ._annotate import annotate
from ._declarations import (
    Declarations,
    declare,
    known_ids,
    mirrored_graph,
    reject,
)
from ._download import DOWNLOADS, fetch_benchmark
from ._geography import geography
from ._ogb import OGBFolder, is_ogb
from .readers import (
    NeedsSchema,
    Notes,
    Options,
    Statements,
    frame_sheet,
    is_link_split,
    is_network,
    is_url,
    joined_split,
    note_unread,
    read_any_sheet,
    read_data,
    read_database,
    read_hetero_data,
    read_network,
    read_path,
    read_sheets,
    split_files,
    with_classes,
)

GEOGRAPHY = 'geography'
DEFAULT_ROOT = 'datasets'
_MAX_WARNINGS = 5

GraphLike: TypeAlias = (
    PathLike
    | KnowledgeGraph
    | pd.DataFrame
    | Mapping[str, pd.DataFrame]
    | Data
    | HeteroData
    | Sequence[Data | HeteroData]
)


@dataclass
class Source:
    r"""A graph, where it came from, and what reading it left out.

    ``folder`` is set if the benchmark layout may hold queries for the graph.
    """

    graph: KnowledgeGraph
    name: str
    folder: Path | None = None
    notes: Notes = field(default_factory=Notes)

    @property
    def dropped(self) -> dict[str, int]:
        return dict(+self.notes.dropped)

    def warnings(self) -> list[str]:
        r"""The doubts of reading, and names that look alike but differ."""
        graph, pairs = self.graph, []
        if self.notes.has_typed_names:
            pairs = look_alikes(graph.relations) + look_alikes(graph.entities)
            pairs += look_alikes(graph.values['attribute'].unique().tolist())
        lines = [
            f'{a[:80]!r} and {b[:80]!r} look alike, and count as two names'
            for a, b in pairs[:_MAX_WARNINGS]
        ]
        if len(pairs) > len(lines):
            lines.append(f'{len(pairs):,} pairs of names look alike in all')
        return self.notes.doubts + lines

    def report(self) -> None:
        self.notes.report(self.warnings())

    def has_queries(self, split: str) -> bool:
        return bool(self.folder and _layout.query_lists(self.folder, split))

    def summary(self) -> dict[str, Any]:
        graph = self.graph
        splits = {split: len(facts) for split, facts in graph.facts.items()}
        return {
            'entities': graph.num_nodes,
            'relations': len(graph.relations),
            'triples': sum(splits.values()),
            'splits': splits,
            'queries': {
                split: 'read' if self.has_queries(split) else 'sampled'
                for split in splits
            },
            'labels': len(graph.labels),
            'values': len(graph.values),
            'attributes': len(graph.attributes),
            'edges': _summary.num_edges(graph),
            'edge_values': int((graph.fact_values['attribute'] != '').sum()),
            'declared': {
                n: ', '.join(each) for n, each in graph.traits.items()
            },
            'examples': _summary.examples(graph),
            'kinds': _summary.kinds_of_values(graph),
            'files': self.notes.read,
            'unread': self.notes.unread,
            'dropped': self.dropped,
            'warnings': self.warnings(),
            'schema': self.notes.schema and self.notes.schema.toml(),
        }


def load_graph(
    data: GraphLike,
    root: PathLike = DEFAULT_ROOT,
    *,
    seed: int = 0,
    labels: PathLike | None = None,
    attributes: PathLike | None = None,
    columns: str | Sequence[str] | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    schema: PathLike | Mapping[str, Any] | None = None,
    declare: Declarations | None = None,
    inference: bool = False,
) -> KnowledgeGraph:
    r"""Reads a knowledge graph.

    Where a file could be read in two ways, a :class:`ValueError` names the
    argument that settles it. A warning names what was not read.

    Args:
        data (str or pandas.DataFrame or dict or Data or HeteroData): A table
            (CSV, TSV, Parquet, JSON lines or Excel), RDF or GraphML, packed
            or not; an SQLite file or a database's URL; a folder of train,
            valid and test files, of tables, or in a benchmark's layout;
            :obj:`"geography"`; a benchmark's name (:obj:`"FB15k"`,
            :obj:`"FB15k-237"`, :obj:`"NELL995"`, :obj:`"ogbl-biokg"`,
            :obj:`"ogbl-wikikg2"`); DataFrames by name; a graph of NetworkX;
            or a :pyg:`PyG` graph, or the three that :obj:`RandomLinkSplit`
            returns.
        root (str, optional): Where benchmarks are downloaded to.
            (default: :obj:`"datasets"`)
        seed (int, optional): Decides the split of a graph that comes without
            one. (default: :obj:`0`)
        labels (str, optional): A file of (entity, label) rows.
            (default: a folder's :obj:`labels.tsv`)
        attributes (str, optional): A file of (entity, attribute, value) rows,
            or with a column for each attribute.
            (default: a folder's :obj:`attributes.tsv`)
        columns (str or [str], optional): The roles of the triples' columns, as
            in :obj:`"head,tail,_,relation"` or
            :obj:`"head=x_name,relation=kind,tail=y_name"`.
        separator (str, optional): What separates the triples' columns.
        encoding (str, optional): That of all tables. (default: UTF-8)
        decimal (str, optional): The decimal mark of values, :obj:`"."` or
            :obj:`","`.
        dates (str, optional): :obj:`"day-first"` or :obj:`"month-first"`.
        schema (str or dict, optional): Which tables are nodes or edges, and
            what refers to what: a file of TOML, its text, or a dictionary.
        declare (Dict[str, str or [str]], optional): For some relations, that
            they are :obj:`"symmetric"`, :obj:`"single-valued"` or
            :obj:`"complete"`, beside what OWL or a schema says.
            :obj:`"none"` withdraws all three.
        inference (bool, optional): Whether an inductive benchmark's folder
            gives its inference graph, and not the one to train on.
            (default: :obj:`False`)
    """
    options = Options(
        columns, separator, encoding, decimal, dates, schema, declare
    )
    source = open_source(
        data, root, seed, labels, attributes, options, inference
    )
    source.notes.warn(source.warnings())
    return source.graph


def open_source(
    data: GraphLike,
    root: PathLike = DEFAULT_ROOT,
    seed: int = 0,
    labels: PathLike | None = None,
    attributes: PathLike | None = None,
    options: Options | None = None,
    inference: bool = False,
) -> Source:
    options, folder = options or Options(), None
    for name, file in (('labels', labels), ('attributes', attributes)):
        if not isinstance(file, str | os.PathLike | None):
            raise TypeError(
                f'{name!r} must be a path (got {type(file).__name__}). Or set '
                f'graph.{name} on the result of load_graph, and pass that'
            )
    if isinstance(data, KnowledgeGraph):
        if labels is not None or attributes is not None:
            raise ValueError('A graph carries its labels and attributes')
        source = Source(data, 'a graph built in Python')
        if options.declare:
            source.graph = data.with_facts(data.facts)
            source.graph.is_split_by_pair = data.is_split_by_pair
            _declare(source, options)
        return source
    if is_url(data):
        notes = Notes()
        source = _of_statements(
            read_database(str(data), options, notes), '', seed, notes
        )
    elif not isinstance(data, str | os.PathLike):
        source = _read_object(data, seed, options)
    elif data == GEOGRAPHY:
        source = Source(geography().split(seed=seed), GEOGRAPHY)
    else:
        path = locate(data, root)
        source = _read_path(path, seed, options, inference)
        folder = path if path.is_dir() else None

    graph, notes = source.graph, source.notes
    annotate(graph, folder, labels, attributes, options, notes)
    if folder is not None and not is_ogb(folder):
        read = _layout.layout_files(folder) if source.folder else ()
        note_unread(folder, notes, read)
    notes.doubts += _summary.unseen_names(graph)
    graph.reading = _reading(
        options, notes, labels=labels, attributes=attributes
    )
    _declare(source, options)
    return source


def _declare(source: Source, options: Options) -> None:
    graph = source.graph
    found, graph.traits = graph.traits, {}
    declare(graph, found, options.declare, source.notes)
    source.graph = mirrored_graph(graph)
    reject(source.graph, graph.rejected)
    if source.folder and source.graph.fingerprint != graph.fingerprint:
        source.folder = None  # Its queries have other answers now.


def _reading(options: Options, notes: Notes, **files: Any) -> dict[str, Any]:
    r"""What an update or a resumed training needs to read in the same way."""
    reading = {name: getattr(options, name) for name in Options.NAMES}
    for name, found in notes.settled.items():
        reading[name] = reading[name] or (
            min(found) if len(found) == 1 else None
        )
    reading['schema'] = notes.schema and notes.schema.stored()
    reading['headers'], reading['origins'] = notes.headers, notes.origins
    reading['lists'] = sorted(notes.lists)
    reading['files'] = {
        n: str(Path(f).expanduser().resolve()) for n, f in files.items() if f
    }
    return reading


def propose_schema(data: GraphLike, **reading: Any) -> str:
    r"""Returns a schema as TOML, to check, edit, and pass as :obj:`schema`.

    Args:
        data: A database, or tables that follow no standard layout: a folder,
            a workbook, or DataFrames by name.
        **reading (optional): Such as :obj:`encoding`, as in
            :func:`load_graph`.
    """
    try:
        schema = open_source(data, options=Options(**reading)).notes.schema
    except NeedsSchema as refusal:
        schema = refusal.schema
    if schema is None:
        raise ValueError(
            'This data has a standard layout, and needs no schema'
        )
    return schema.toml()


def locate(data: PathLike, root: PathLike) -> Path:
    r"""Returns the path, or the folder of the benchmark that it names."""
    path = Path(data).expanduser()
    if isinstance(data, str) and data in DOWNLOADS and not _holds_facts(path):
        return fetch_benchmark(data, Path(root).expanduser())
    return path


def _holds_facts(path: Path) -> bool:
    return path.is_dir() and (is_ogb(path) or 'train' in split_files(path))


def _source(
    graph: KnowledgeGraph, num_read: int, name: str, notes: Notes
) -> Source:
    edges = graph.fact_values
    parallels = edges['edge'].nunique() - len(
        edges[[*FACT_COLUMNS]].drop_duplicates()
    )
    num_kept = sum(map(len, graph.facts.values())) + parallels
    notes.dropped['repeated facts'] = num_read - num_kept
    return Source(graph, name, notes=notes)


def _of_statements(
    statements: Statements, name: str, seed: int, notes: Notes
) -> Source:
    r"""Splits facts that come in one piece. A parallel edge is no
    repetition."""
    name, has_splits = notes.name or name, len(statements.facts) > 1
    if not statements.entities or (
        has_splits and not len(statements.facts['train'])
    ):
        raise ValueError(f'{name} holds no facts')
    listed = set(statements.fact_values['relation'].unique())
    ids = [2 * i for i, n in enumerate(statements.relations) if n in listed]
    pa.default_memory_pool().release_unused()  # The tables' cells are gone.
    graph = statements.graph()
    num_read, num_kept = (
        sum(
            np.isin(rows[:, 1], ids, invert=True).sum()
            for rows in each.facts.values()
        )
        for each in (statements, graph)
    )
    notes.dropped['repeated facts'] = int(num_read - num_kept)
    if len(statements.false_facts) > 0:
        graph.rejected = known_ids(graph, statements.false_facts)
    statements.facts.clear()  # Frees memory for the split.
    return Source(
        graph if has_splits else graph.split(seed=seed), name, notes=notes
    )


def read_statements(
    data: Any, options: Options, notes: Notes
) -> Statements | None:
    r"""Reads one frame, several by name, or a graph of NetworkX."""
    if isinstance(data, pd.DataFrame):
        return read_any_sheet(frame_sheet(data), options, notes)
    if isinstance(data, dict) and all(
        isinstance(x, pd.DataFrame) for x in data.values()
    ):
        sheets = {
            str(name): frame_sheet(x, str(name)) for name, x in data.items()
        }
        return read_sheets(sheets, options, notes)
    return read_network(data, options, notes) if is_network(data) else None


def _read_object(data: Any, seed: int, options: Options) -> Source:
    notes, name = Notes(), f'a {type(data).__name__}'
    if (statements := read_statements(data, options, notes)) is not None:
        return _of_statements(statements, name, seed, notes)
    if is_link_split(data):
        data = joined_split(data)
    if isinstance(data, HeteroData):
        graph, num_read = read_hetero_data(data, notes)
    elif isinstance(data, Data):
        graph, num_read = read_data(data, notes)
    else:
        raise TypeError(
            f'Expected a path, a DataFrame or a dictionary of them, a graph '
            f'of NetworkX, Data or HeteroData, or the three graphs of '
            f'RandomLinkSplit (got {type(data).__name__})'
        )
    if len(graph.facts['val']) == len(graph.facts['test']) == 0:
        graph = graph.split(seed=seed)
    source = _source(graph, num_read, f'a {type(data).__name__}', notes)
    if isinstance(data, HeteroData):
        source.graph = with_classes(graph, data)
    return source


def _read_path(
    path: Path, seed: int, options: Options, inference: bool
) -> Source:
    if not path.exists():
        names = ', '.join([GEOGRAPHY, *DOWNLOADS])
        raise FileNotFoundError(
            f'{without_password(str(path))} is not a file, a folder, or one '
            f'of: {names}'
        )
    if (path / 'run.json').is_file():
        raise ValueError(
            f'{path} is a run, and is data only for its own training. To '
            f'copy its graph, export it (--rdf)'
        )
    name, notes = str(path.resolve()), Notes()
    if path.is_dir() and _layout.is_benchmark(path):
        source = _source(*_layout.read_graph(path), name, notes)
        source.folder = path.resolve()
        return source
    if is_ogb(path):
        return _source(*OGBFolder(path).graph(), name, notes)

    return _of_statements(
        read_path(path, options, notes, inference), name, seed, notes
    )


def query_folder(
    folder: Path, graph: KnowledgeGraph, split: str
) -> Source | None:
    r"""Takes a folder that holds only queries, whose ids are the graph's."""
    if _layout.is_benchmark(folder) or not _layout.query_lists(folder, split):
        return None
    _layout.check_queries(folder, graph, split)
    return Source(graph, str(folder.resolve()), folder.resolve())
