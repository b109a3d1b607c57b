r"""The files in which a run keeps its graph."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from .._files import atomic_write
from ..graph import Adjacency, KnowledgeGraph
from ..query import stacked
from ._migrations import (
    upgraded_names,
    upgraded_split_notes,
    upgraded_table,
)
from ._storage import FACTS, FEATURES, INDEX, NAMES, RECORD, TABLES, Record
from ._tensor_files import (
    mapped_tensors,
    read_notes,
    read_tensors,
    reading,
    write_tensors,
)

# The keys of names.json that are set on a graph after it is made.
_GRAPH_FIELDS = {
    'relation_labels': 'relation_labels',
    'prefixes': 'prefixes',
    'reading': 'reading',
    'traits': 'traits',
    '_iris': 'iris',
    '_lacks_spellings': 'lacks_spellings',
}
# From so many facts, a run stores their indexes, and processes share both.
_SHARED_FROM = 2**22


def write_graph(folder: Path, graph: KnowledgeGraph) -> None:
    _write_facts(folder, graph)
    if sum(map(len, graph.facts.values())) >= _SHARED_FROM:
        indexes = {
            f'{split}.{name}': torch.from_numpy(array)
            for split in graph.facts
            for name, array in graph.adjacency(split)._asdict().items()
        }
        write_tensors(folder / INDEX, indexes, {'graph': graph.fingerprint})
    write_annotations(folder, graph)


def _write_facts(folder: Path, graph: KnowledgeGraph) -> None:
    arrays = graph.facts | {
        'withheld': graph.withheld,
        'rejected': graph.rejected,
    }
    facts = {
        k: torch.from_numpy(x) for k, x in arrays.items() if x is not None
    }
    write_tensors(folder / FACTS, facts, {'by_pair': graph.is_split_by_pair})


def share_graph(folder: Path, graph: KnowledgeGraph) -> None:
    r"""Lets a large graph read its facts and indexes from its run's files, of
    which all processes on a machine hold one copy."""
    path = folder / INDEX
    if not path.exists() or read_notes(path)['graph'] != graph.fingerprint:
        return
    facts, arrays = mapped_tensors(folder / FACTS), mapped_tensors(path)
    with reading(path):
        for split in graph.facts:
            names = (f'{split}.{name}' for name in Adjacency._fields)
            index = Adjacency(*(arrays[name].numpy() for name in names))
            graph.adopt(split, facts[split].numpy(), index)


def write_annotations(folder: Path, graph: KnowledgeGraph) -> None:
    r"""Writes all of a graph but its splits' facts, which may be mapped."""
    rejected = (
        mapped_tensors(folder / FACTS)
        .get('rejected', torch.empty(0, 3))
        .tolist()
    )
    if rejected != graph.rejected.tolist():
        _write_facts(folder, graph)
    if graph.x is not None:
        write_tensors(folder / FEATURES, {'x': graph.x}, {})
    tables = [name for name in TABLES if len(getattr(graph, name)) > 0]
    for name in tables:
        with atomic_write(folder / f'{name}.parquet') as file:
            getattr(graph, name).to_parquet(file, index=False)
    keys = ('entities', 'relations', 'labels', 'namespaces')
    names = {key: getattr(graph, key) for key in keys}
    names |= {key: getattr(graph, name) for key, name in _GRAPH_FIELDS.items()}
    names['tables'] = tables
    with atomic_write(folder / NAMES) as file:
        file.write(json.dumps(names).encode())


def check_features(folder: Path, graph: KnowledgeGraph) -> None:
    if (folder / FEATURES).exists():
        stored = read_tensors(folder / FEATURES)['x']
        if features_digest(stored) != features_digest(graph.x):
            raise ValueError(f'{folder} was trained on other node features')


def features_digest(x: Tensor | None) -> str | None:
    return None if x is None else sha256(x.numpy().tobytes()).hexdigest()


def read_graph(folder: Path, record: Record) -> KnowledgeGraph:
    facts, notes = mapped_tensors(folder / FACTS), read_notes(folder / FACTS)
    with reading(folder / NAMES):
        names = upgraded_names(json.loads((folder / NAMES).read_bytes()))
        tables, withheld = names.pop('tables'), facts.pop('withheld', None)
        rejected = facts.pop('rejected', None)
        fields = {name: names.pop(key) for key, name in _GRAPH_FIELDS.items()}
        graph = KnowledgeGraph(facts=facts, **names)
        for name, value in fields.items():
            setattr(graph, name, value)
        graph.withheld = None if withheld is None else withheld.clone().numpy()
        if rejected is not None:
            graph.rejected = rejected.numpy()
        if graph.fingerprint != record.graph:
            raise ValueError(f'with {FACTS}, it is not the graph of {RECORD}')
    found = {}
    for name in TABLES:
        found[name] = getattr(graph, name)
        with reading(path := folder / f'{name}.parquet'):
            if name in tables:
                table = upgraded_table(pd.read_parquet(path))
                found[name] = stacked([table], [*found[name].columns])
    graph.take_tables(*found.values())
    if (folder / FEATURES).exists():
        with reading(folder / FEATURES):
            graph.x = read_tensors(folder / FEATURES)['x']
    seed, is_benchmark = record.settings.seed, record.queries is not None
    notes = upgraded_split_notes(notes, graph, seed, is_benchmark)
    graph.is_split_by_pair = notes['by_pair']
    share_graph(folder, graph)
    return graph


def read_reading(folder: Path) -> dict[str, Any]:
    r"""How the run's graph was read."""
    with reading(folder / NAMES):
        return upgraded_names(json.loads((folder / NAMES).read_bytes()))[
            'reading'
        ]
