r"""Finds out what a DATA argument stands for, and reads its graph."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._files import PathLike
from ..graph import KnowledgeGraph
from . import _layout
from ._download import DOWNLOADS, fetch_benchmark
from ._geography import geography
from ._ogb import OGBFolder, is_ogb
from ._tables import read_attributes, read_labels, read_triples

GEOGRAPHY = 'geography'
DEFAULT_ROOT = 'datasets'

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
    dropped: dict[str, int] = field(default_factory=dict)

    def has_queries(self, split: str) -> bool:
        folder = self.folder
        return bool(folder and _layout.query_files(folder, split)[0].exists())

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
            'dropped': self.dropped,
        }


def load_graph(
    data: PathLike,
    root: PathLike = DEFAULT_ROOT,
    *,
    seed: int = 0,
    labels: PathLike | None = None,
    attributes: PathLike | None = None,
) -> KnowledgeGraph:
    r"""Reads a knowledge graph.

    Args:
        data (str): :obj:`"geography"`, a benchmark's name (:obj:`"FB15k"`,
            :obj:`"FB15k-237"`, :obj:`"NELL995"`, :obj:`"ogbl-biokg"`,
            :obj:`"ogbl-wikikg2"`), a folder in a benchmark's layout, a folder
            of train, valid and test triples, or one file of triples. Triples
            are names, separated by tabs.
        root (str, optional): Where benchmarks are downloaded to.
            (default: :obj:`"datasets"`)
        seed (int, optional): Decides the split of a graph that comes without
            one. (default: :obj:`0`)
        labels (str, optional): A file of (entity, label) rows.
            (default: a folder's :obj:`labels.tsv`)
        attributes (str, optional): A file of (entity, attribute, number) rows.
            (default: a folder's :obj:`attributes.tsv`)
    """
    return open_source(data, root, seed, labels, attributes).graph


def open_source(
    data: PathLike,
    root: PathLike = DEFAULT_ROOT,
    seed: int = 0,
    labels: PathLike | None = None,
    attributes: PathLike | None = None,
) -> Source:
    if data == GEOGRAPHY:
        source = Source(geography().split(seed=seed), GEOGRAPHY)
    else:
        path = locate(data, root)
        source = _read_path(path, seed)
        labels = labels or _existing(path, 'labels.tsv')
        attributes = attributes or _existing(path, 'attributes.tsv')

    graph, known = source.graph, source.graph._entity_ids
    if labels is not None:
        read = read_labels(Path(labels))
        graph.labels = {n: text for n, text in read.items() if n in known}
        unknown = len(read) - len(graph.labels)
        source.dropped['labels of unknown entities'] = unknown
    if attributes is not None:
        rows = read_attributes(Path(attributes))
        graph.attributes = [row for row in rows if row[0] in known]
        unknown = len(rows) - len(graph.attributes)
        source.dropped['attributes of unknown entities'] = unknown
    source.dropped = {why: n for why, n in source.dropped.items() if n > 0}
    return source


def locate(data: PathLike, root: PathLike) -> Path:
    r"""Returns the path, or the folder of the benchmark that it names."""
    path = Path(data).expanduser()
    if isinstance(data, str) and data in DOWNLOADS and not _holds_facts(path):
        return fetch_benchmark(data, Path(root).expanduser())
    return path


def _existing(folder: Path, name: str) -> Path | None:
    return (
        folder / name if folder.is_dir() and (folder / name).exists() else None
    )


def _split_file(folder: Path, split: str) -> Path | None:
    stems = _SPLIT_FILES[split]
    found = [
        path
        for path in sorted(folder.iterdir())
        if path.stem.lower() in stems and path.suffix in ('.txt', '.tsv')
    ]
    if len(found) > 1:
        raise ValueError(
            f'{folder} has both {found[0].name} and {found[1].name}: keep one'
        )
    return found[0] if found else None


def _holds_facts(path: Path) -> bool:
    return path.is_dir() and bool(is_ogb(path) or _split_file(path, 'train'))


def _read_path(path: Path, seed: int) -> Source:
    if not path.exists():
        names = ', '.join([GEOGRAPHY, *DOWNLOADS])
        raise FileNotFoundError(
            f'{path} is not a file, a folder, or one of: {names}'
        )
    folder = None
    if path.is_dir() and _layout.is_benchmark(path):
        folder = path.resolve()
        graph, num_read = _layout.read_graph(path)
    elif is_ogb(path):
        graph, num_read = OGBFolder(path).graph()
    else:
        graph, num_read = _read_named(path, seed)
    repeated = num_read - sum(map(len, graph.facts.values()))
    name = str(path.resolve())
    return Source(graph, name, folder, {'repeated facts': repeated})


def _read_named(path: Path, seed: int) -> tuple[KnowledgeGraph, int]:
    files: dict[str, Path | None] = {'train': path}
    if path.is_dir():
        files = {split: _split_file(path, split) for split in _SPLIT_FILES}
    if files['train'] is None:
        raise FileNotFoundError(f'{path} has no train.txt or train.tsv')
    triples = {s: read_triples(file) for s, file in files.items() if file}
    if not triples['train']:
        raise ValueError(f'{files["train"]} holds no facts')
    graph = KnowledgeGraph.from_triples(**triples)
    if len(triples) == 1:
        graph = graph.split(seed=seed)
    return graph, sum(map(len, triples.values()))
