r"""Reads what an update adds or removes."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from torch_geometric.data import Data, HeteroData

from ..graph import KnowledgeGraph
from ..query import FACT_COLUMNS, RDF, STRING, TAGGED, joined, unit_of
from . import _layout
from ._ogb import is_ogb
from ._source import GraphLike, open_source, read_statements
from ._triples import read_triples
from .readers import (
    Facts,
    Notes,
    Options,
    Statements,
    annotation_file,
    frame_sheet,
    is_network,
    is_url,
    note_unread,
    opened,
    read_any_sheet,
    read_attributes,
    read_database,
    read_labels,
    read_path,
)

Edits: TypeAlias = GraphLike | Iterable[GraphLike] | Iterable[Sequence[str]]

_WHOLE = (
    str,
    os.PathLike,
    KnowledgeGraph,
    pd.DataFrame,
    dict,
    Data,
    HeteroData,
)


def _is_whole(edit: Any) -> bool:
    return isinstance(edit, _WHOLE) or is_network(edit)


def listed(edits: Any) -> list[Any]:
    r"""Rows of head, relation and tail make one item."""
    if edits is None or _is_whole(edits):
        return [] if edits is None else [edits]
    items = list(edits)
    return items if all(map(_is_whole, items)) else [items]


def options_for(
    graph: KnowledgeGraph, options: Options, edits: Sequence[Any]
) -> Options:
    r"""Reads an update as its graph was read. The graph's encoding would
    garble UTF-8, so it holds only if a file is not that."""
    kinds = [
        row
        for table in (graph.values, graph.fact_values)
        for row in table[['attribute', 'datatype']]
        .drop_duplicates()
        .to_numpy()
    ]
    others = {name for name, kind in kinds if kind not in (STRING, TAGGED)}
    relations = [name for name in graph.relations if name != RDF + 'type']
    encoding = options.encoding
    if not encoding and graph.reading.get('encoding'):
        paths = [
            Path(e).expanduser()
            for e in edits
            if isinstance(e, str | os.PathLike) and not is_url(e)
        ]
        files = [
            f
            for p in paths
            for f in ([*p.glob('*.*')] if p.is_dir() else [p])
            if f.is_file()
        ]
        encoding = (
            None if all(map(_is_utf8, files)) else graph.reading['encoding']
        )
    return replace(
        options,
        encoding=encoding,
        known=graph.entity_names,
        texts={name for name, _ in kinds} - others,
        units={name: unit_of(kind) for name, kind in kinds if unit_of(kind)},
        earlier=graph.reading,
        relation=[*relations, 'edge'][0] if len(relations) < 2 else None,
    )


def _is_utf8(path: Path) -> bool:
    with opened(path) as file:
        text = file.read().decode(errors='replace')
    return '\ufffd' not in text and '\0' not in text


def read_edit(
    data: Any, options: Options, notes: Notes, is_added: bool
) -> Statements:
    if isinstance(data, list):
        rows = read_triples(data, options)
        data = pd.DataFrame(rows, columns=['head', 'relation', 'tail'])
        return read_any_sheet(
            frame_sheet(data, 'The list'), Options(), Notes()
        )
    if is_url(data):
        return read_database(data, options, notes)
    if (statements := read_statements(data, options, notes)) is not None:
        return statements
    if not isinstance(data, str | os.PathLike):
        statements = _of_graph(data, notes)
        if (
            isinstance(data, HeteroData)
            and len(data.node_types) > 1
            and not is_added
        ):
            # Its nodes only say what the edges link, and keep their classes.
            facts, link = (
                statements.facts['train'],
                statements.relations.index(RDF + 'type'),
            )
            statements.facts['train'] = facts[facts[:, 1] != 2 * link]
        return statements
    path = Path(data).expanduser()
    if not path.exists():
        raise FileNotFoundError(f'{path} is not a file or a folder')
    if path.is_dir() and (_layout.is_benchmark(path) or is_ogb(path)):
        return _of_graph(path, notes)
    statements = read_path(path, options, notes)
    if path.is_dir():
        options = options.beside_facts(options.known)
        if file := annotation_file(path, 'attributes', options):
            values = read_attributes(file, options, notes)
            statements.values = joined([statements.values, values])
        if file := annotation_file(path, 'labels', options):
            labels = read_labels(file, options, notes)
            statements.labels |= labels
            statements.picked -= labels.keys()
        note_unread(path, notes)
    return statements


def false_facts(given: Statements) -> Statements:
    r"""The rows that a table marks as false."""
    return Statements.of(
        [
            Facts(
                'train', *(given.false_facts[c].tolist() for c in FACT_COLUMNS)
            )
        ]
    )


def _of_graph(data: GraphLike, notes: Notes) -> Statements:
    source = open_source(data)
    graph = source.graph
    notes.unread += source.notes.unread
    statements = Statements(graph.entities, graph.relations, graph.facts)
    statements.take_annotations(graph)
    statements.declared = set(graph.entities)
    statements.is_rdf, statements.x = any(graph.namespaces), graph.x
    return statements
