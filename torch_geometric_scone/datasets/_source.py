r"""Finds out what a DATA argument stands for, and reads its graph."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from torch_geometric.data import Data, HeteroData

from .._files import PathLike
from ..graph import KnowledgeGraph
from ..query import look_alikes
from . import _layout, _summary
from ._annotate import annotate
from ._download import DOWNLOADS, fetch_benchmark
from ._geography import geography
from ._ogb import OGBFolder, is_ogb
from .readers import (
    Notes,
    Options,
    Statements,
    frame_sheet,
    is_link_split,
    joined_split,
    note_unread,
    read_any_sheet,
    read_data,
    read_hetero_data,
    read_path,
    split_files,
)

GEOGRAPHY = 'geography'
DEFAULT_ROOT = 'datasets'
_MAX_WARNINGS = 5

GraphLike: TypeAlias = (
    PathLike
    | KnowledgeGraph
    | pd.DataFrame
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
            'examples': _summary.examples(graph),
            'kinds': _summary.kinds_of_values(graph),
            'files': self.notes.read,
            'unread': self.notes.unread,
            'dropped': self.dropped,
            'warnings': self.warnings(),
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
    inference: bool = False,
) -> KnowledgeGraph:
    r"""Reads a knowledge graph.

    Where a file could be read in two ways, a :class:`ValueError` names the
    argument that settles it. A warning names what was not read.

    Args:
        data (str or pandas.DataFrame or Data or HeteroData): A table of
            triples (CSV, TSV, Parquet or JSON lines) or an RDF file, packed or
            not; a folder of train, valid and test files, of nodes and edges,
            or in a benchmark's layout; :obj:`"geography"`; a benchmark's name
            (:obj:`"FB15k"`, :obj:`"FB15k-237"`, :obj:`"NELL995"`,
            :obj:`"ogbl-biokg"`, :obj:`"ogbl-wikikg2"`); or a :pyg:`PyG` graph,
            or the three that :obj:`RandomLinkSplit` returns.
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
        inference (bool, optional): Whether an inductive benchmark's folder
            gives its inference graph, and not the one to train on.
            (default: :obj:`False`)
    """
    options = Options(columns, separator, encoding, decimal, dates)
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
        return Source(data, 'a graph built in Python')
    if not isinstance(data, str | os.PathLike):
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
    return source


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
    num_kept = sum(map(len, graph.facts.values()))
    notes.dropped['repeated facts'] = num_read - num_kept
    return Source(graph, name, notes=notes)


def _graph_of(
    statements: Statements, name: object
) -> tuple[KnowledgeGraph, int]:
    if len(statements.facts['train']) == 0:
        raise ValueError(f'{name} holds no facts that link entities')
    return statements.graph(), statements.num_facts


def _read_object(data: Any, seed: int, options: Options) -> Source:
    notes = Notes()
    if is_link_split(data):
        data = joined_split(data)
    if isinstance(data, pd.DataFrame):
        statements = read_any_sheet(frame_sheet(data), options, notes)
        graph, num_read = _graph_of(statements, 'The table')
    elif isinstance(data, HeteroData):
        graph, num_read = read_hetero_data(data, notes)
    elif isinstance(data, Data):
        graph, num_read = read_data(data, notes)
    else:
        raise TypeError(
            f'Expected a path, a DataFrame, Data or HeteroData, or the three '
            f'graphs of RandomLinkSplit (got {type(data).__name__})'
        )
    if len(graph.facts['val']) == len(graph.facts['test']) == 0:
        graph = graph.split(seed=seed)
    return _source(graph, num_read, f'a {type(data).__name__}', notes)


def _read_path(
    path: Path, seed: int, options: Options, inference: bool
) -> Source:
    if not path.exists():
        names = ', '.join([GEOGRAPHY, *DOWNLOADS])
        raise FileNotFoundError(
            f'{path} is not a file, a folder, or one of: {names}'
        )
    name, notes = str(path.resolve()), Notes()
    if path.is_dir() and _layout.is_benchmark(path):
        source = _source(*_layout.read_graph(path), name, notes)
        source.folder = path.resolve()
        return source
    if is_ogb(path):
        return _source(*OGBFolder(path).graph(), name, notes)

    statements = read_path(path, options, notes, inference)
    graph, num_read = _graph_of(statements, path)
    if len(statements.facts) == 1:
        del statements  # Frees memory for the split.
        graph = graph.split(seed=seed)
    return _source(graph, num_read, name, notes)


def query_folder(
    folder: Path, graph: KnowledgeGraph, split: str
) -> Source | None:
    r"""Takes a folder that holds only queries, whose ids are the graph's."""
    if _layout.is_benchmark(folder) or not _layout.query_lists(folder, split):
        return None
    _layout.check_queries(folder, graph, split)
    return Source(graph, str(folder.resolve()), folder.resolve())
