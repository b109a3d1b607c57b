r"""Finds out what a DATA argument stands for, and reads its graph."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from torch_geometric.data import Data, HeteroData

from .._files import PathLike
from ..graph import KnowledgeGraph
from ..query import Attribute, look_alikes
from . import _layout
from ._annotations import read_attributes, read_labels
from ._cells import suffix_of
from ._columns import ATTRIBUTES, LABELS
from ._download import DOWNLOADS, fetch_benchmark
from ._facts import NamedFacts
from ._geography import geography
from ._notes import Notes
from ._objects import read_data, read_frame, read_hetero_data
from ._ogb import OGBFolder, is_ogb

GEOGRAPHY = 'geography'
DEFAULT_ROOT = 'datasets'
_MAX_WARNINGS = 5

GraphLike: TypeAlias = (
    PathLike | KnowledgeGraph | pd.DataFrame | Data | HeteroData
)

_TABLE_SUFFIXES = ('.csv', '.tsv', '.txt')
RDF_SUFFIXES = ('.nt', '.ttl')
OTHER_SUFFIXES = re.compile(
    r'\.(json|jsonld|n3|nq|ods|owl|parquet|rdf|trig|xlsx?|xml|zip)'
)
_SPLIT_FILES = {
    'train': ('train',),
    'val': ('valid', 'val', 'dev'),
    'test': ('test',),
}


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
        r"""Names stay apart however alike they are, so the user is told."""
        if not self.notes.has_typed_names:
            return []
        graph = self.graph
        pairs = look_alikes(graph.relations) + look_alikes(graph.entities)
        lines = [
            f'{a[:80]!r} and {b[:80]!r} look alike, and count as two names'
            for a, b in pairs[:_MAX_WARNINGS]
        ]
        if len(pairs) > len(lines):
            lines.append(f'{len(pairs):,} pairs of names look alike in all')
        return lines

    def has_queries(self, split: str) -> bool:
        folder = self.folder
        return bool(folder and _layout.query_files(folder, split)[0].exists())

    def _examples(self) -> dict[str, list[str]]:
        r"""A head and a tail of each relation, the commonest first."""
        graph, facts = self.graph, self.graph.facts['train']
        _, first, counts = np.unique(
            facts[:, 1], return_index=True, return_counts=True
        )
        return {
            graph.relations[r // 2]: [graph.entities[h], graph.entities[t]]
            for h, r, t in facts[first[np.argsort(-counts, kind='stable')]]
        }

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
            'attributes': len(graph.attributes),
            'examples': self._examples(),
            'files': self.notes.read,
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
) -> KnowledgeGraph:
    r"""Reads a knowledge graph.

    Args:
        data (str or pandas.DataFrame or Data or HeteroData): A file of triples
            (CSV, TSV, N-Triples or Turtle, gzipped or not), a folder of train,
            valid and test files, a folder in a benchmark's layout,
            :obj:`"geography"`, a benchmark's name (:obj:`"FB15k"`,
            :obj:`"FB15k-237"`, :obj:`"NELL995"`, :obj:`"ogbl-biokg"`,
            :obj:`"ogbl-wikikg2"`), a table of triples, or a :pyg:`PyG` graph.
        root (str, optional): Where benchmarks are downloaded to.
            (default: :obj:`"datasets"`)
        seed (int, optional): Decides the split of a graph that comes without
            one. (default: :obj:`0`)
        labels (str, optional): A file of (entity, label) rows.
            (default: a folder's :obj:`labels.tsv`)
        attributes (str, optional): A file of (entity, attribute, value) rows.
            (default: a folder's :obj:`attributes.tsv`)
    """
    return open_source(data, root, seed, labels, attributes).graph


def open_source(
    data: GraphLike,
    root: PathLike = DEFAULT_ROOT,
    seed: int = 0,
    labels: PathLike | None = None,
    attributes: PathLike | None = None,
) -> Source:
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
        source = _read_object(data, seed)
    elif data == GEOGRAPHY:
        source = Source(geography().split(seed=seed), GEOGRAPHY)
    else:
        path = locate(data, root)
        source = _read_path(path, seed)
        if path.is_dir():
            labels = labels or _named_file(path, ('labels',), _TABLE_SUFFIXES)
            attributes = attributes or _named_file(
                path, ('attributes',), _TABLE_SUFFIXES
            )

    graph, notes = source.graph, source.notes
    if labels is not None:
        pairs = read_labels(Path(labels).expanduser(), notes).items()
        graph.labels |= dict(_of_known(source, pairs, labels, 'labels'))
    if attributes is not None:
        rows = read_attributes(Path(attributes).expanduser(), notes)
        graph.attributes = _replaced(
            graph.attributes, _of_known(source, rows, attributes, 'attributes')
        )
    return source


def _of_known(
    source: Source,
    rows: Collection[tuple[Any, ...]],
    path: PathLike,
    kind: str,
) -> list[Any]:
    r"""Keeps the rows that start with an entity's name or IRI."""
    graph = source.graph
    ids = ((graph._entity_names.get(name), rest) for name, *rest in rows)
    kept = [(graph.entities[i], *rest) for i, rest in ids if i is not None]
    if not kept:
        columns = (LABELS if kind == 'labels' else ATTRIBUTES).expected
        raise ValueError(
            f'{path} holds no {kind} of entities of this graph. Its columns '
            f'must be {columns}, in that order or under that header'
        )
    source.notes.dropped[f'{kind} of unknown entities'] = len(rows) - len(kept)
    return kept


def _replaced(old: list[Attribute], new: list[Attribute]) -> list[Attribute]:
    given = {row[:2] for row in new}
    return [row for row in old if row[:2] not in given] + new


def locate(data: PathLike, root: PathLike) -> Path:
    r"""Returns the path, or the folder of the benchmark that it names."""
    path = Path(data).expanduser()
    if isinstance(data, str) and data in DOWNLOADS and not _holds_facts(path):
        return fetch_benchmark(data, Path(root).expanduser())
    return path


def _named_file(
    folder: Path, stems: Collection[str], suffixes: Collection[str]
) -> Path | None:
    names = {
        stem + suffix + packed
        for stem in stems
        for suffix in suffixes
        for packed in ('', '.gz')
    }
    found = [p for p in sorted(folder.iterdir()) if p.name.lower() in names]
    if len(found) > 1:
        raise ValueError(
            f'{folder} has both {found[0].name} and {found[1].name}: keep one'
        )
    return found[0] if found else None


def _split_files(folder: Path) -> dict[str, Path]:
    return {
        split: path
        for split, stems in _SPLIT_FILES.items()
        if (path := _named_file(folder, stems, _TABLE_SUFFIXES + RDF_SUFFIXES))
    }


def _holds_facts(path: Path) -> bool:
    return path.is_dir() and (is_ogb(path) or 'train' in _split_files(path))


def _source(
    graph: KnowledgeGraph, num_read: int, name: str, notes: Notes
) -> Source:
    num_kept = sum(map(len, graph.facts.values()))
    notes.dropped['repeated facts'] = num_read - num_kept
    return Source(graph, name, notes=notes)


def _read_object(data: object, seed: int) -> Source:
    notes = Notes()
    if isinstance(data, pd.DataFrame):
        graph, num_read = read_frame(data, notes)
    elif isinstance(data, HeteroData):
        graph, num_read = read_hetero_data(data, notes)
    elif isinstance(data, Data):
        graph, num_read = read_data(data, notes)
    else:
        raise TypeError(
            f'Expected a path, a DataFrame, Data or HeteroData '
            f'(got {type(data).__name__})'
        )
    if len(graph.facts['val']) == len(graph.facts['test']) == 0:
        graph = graph.split(seed=seed)
    return _source(graph, num_read, f'a {type(data).__name__}', notes)


def _read_path(path: Path, seed: int) -> Source:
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

    files = _split_files(path) if path.is_dir() else {'train': path}
    if 'train' not in files:
        raise FileNotFoundError(
            f'{path} has no train.txt, or train file of another '
            f'format. If its facts are in one file, name that file'
        )
    graph, num_read = _read_files(files, notes)
    if len(files) == 1:
        graph = graph.split(seed=seed)
    return _source(graph, num_read, name, notes)


def _read_files(
    files: dict[str, Path], notes: Notes
) -> tuple[KnowledgeGraph, int]:
    if OTHER_SUFFIXES.fullmatch(suffix := suffix_of(files['train'])):
        raise ValueError(
            f'{files["train"]}: {suffix} files are not read. Save it as CSV, '
            f'TSV, N-Triples (.nt) or Turtle (.ttl)'
        )
    are_rdf = {suffix_of(path) in RDF_SUFFIXES for path in files.values()}
    if len(are_rdf) > 1:
        raise ValueError(f'{files["train"].parent} mixes tables and RDF')
    if are_rdf.pop():
        from ._rdf import read_rdf  # Imports rdflib.

        return read_rdf(files, notes)
    facts, notes.has_typed_names = NamedFacts(), True
    for split, path in files.items():
        facts.add_table(split, path, notes)
    if not facts.ids['train']:
        raise ValueError(f'{files["train"]} holds no facts')
    return facts.graph(), len(facts)
