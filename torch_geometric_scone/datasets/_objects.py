r"""Graphs from pandas and :pyg:`PyG` objects."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from ..graph import KnowledgeGraph
from ..query import check_ids
from ._columns import TRIPLES
from ._facts import NamedFacts
from ._notes import Notes

_PREFIXES = {'train': 'train', 'val': 'val', 'valid': 'val', 'test': 'test'}


def read_frame(
    frame: pd.DataFrame, notes: Notes
) -> tuple[KnowledgeGraph, int]:
    r"""Like the other readers, returns the number of facts read too."""
    facts = NamedFacts()
    facts.add('train', frame_cells(frame, notes))
    if len(facts) == 0:
        raise ValueError('The table holds no facts')
    return facts.graph(), len(facts)


def frame_cells(frame: pd.DataFrame, notes: Notes) -> list[list[str]]:
    r"""The head, relation and tail of each row that is not empty."""
    header = [str(name) for name in frame.columns]
    named = TRIPLES.find(header)
    if None in named and len(header) != 3:
        raise ValueError(
            f'Expected three columns, or ones named {TRIPLES.expected} '
            f'(got {header})'
        )
    rest = (place for place in range(3) if place not in named)
    places = [next(rest) if place is None else place for place in named]
    notes.read['DataFrame'] = TRIPLES.describe(header, places)
    notes.has_typed_names = True
    cells = frame.iloc[:, places].convert_dtypes().astype('string')
    cells = cells.fillna('').apply(
        lambda column: column.str.strip().str.normalize('NFC')
    )
    is_filled = cells.ne('').to_numpy(bool)
    is_partial = is_filled.any(axis=1) & ~is_filled.all(axis=1)
    if is_partial.any():
        raise ValueError(
            f'Row {frame.index[is_partial][0]} has a missing value. If pandas '
            f'took a name such as NA for one, read the file with dtype=str '
            f'and keep_default_na=False'
        )
    return cells.to_numpy(object)[is_filled.all(axis=1)].tolist()


def read_data(data: Data, notes: Notes) -> tuple[KnowledgeGraph, int]:
    r"""Entity ids are the node indices."""
    splits = _edges_by_split(data)
    types = [kind for _, kind in splits.values() if len(kind) > 0]
    num_types = 1 + max((int(kind.max()) for kind in types), default=0)
    relations = _names(data.get('relation_names'), num_types, 'relation', '')
    entities = _names(data.get('node_names'), data.num_nodes, 'node', '')
    facts = {
        split: torch.stack([head, 2 * kind, tail], dim=1).numpy()
        for split, ((head, tail), kind) in splits.items()
    }
    graph, num_read = _graph(entities, relations, facts)
    _keep_features(graph, [data.get('x')], notes)
    return graph, num_read


def read_hetero_data(
    data: HeteroData, notes: Notes
) -> tuple[KnowledgeGraph, int]:
    r"""Entity ids are the node indices of ``data.to_homogeneous()``."""
    entities: list[str] = []
    ranges = {}
    for kind, store in data.node_items():
        names = store.get('node_names')
        count = len(names) if names is not None else store.num_nodes
        ranges[kind] = (len(entities), count)
        entities += _names(names, count, 'node', f'{kind}_')

    relations: dict[str, int] = {}
    parts: dict[str, list[Tensor]] = {}
    for (source, name, target), store in data.edge_items():
        if not {source, target} <= ranges.keys():
            raise ValueError(
                f"Give the node types {source!r} and {target!r} 'num_nodes' "
                f"or 'node_names'"
            )
        if name == 'to':  # PyG's word for an edge type without a name.
            name = f'{source}_to_{target}'
        relation = 2 * relations.setdefault(name, len(relations))
        for split, (index, _) in _edges_by_split(store).items():
            for ids, kind in zip(index, (source, target), strict=True):
                check_ids(ids.numpy(), ranges[kind][1], repr(kind))
            head, tail = index[0] + ranges[source][0], index[1]
            middle = torch.full_like(head, relation)
            rows = torch.stack([head, middle, tail + ranges[target][0]], dim=1)
            parts.setdefault(split, []).append(rows)
    facts = {split: torch.cat(rows).numpy() for split, rows in parts.items()}
    graph, num_read = _graph(entities, list(relations), facts)
    _keep_features(graph, [s.get('x') for s in data.node_stores], notes)
    return graph, num_read


def _keep_features(
    graph: KnowledgeGraph, parts: list[Any], notes: Notes
) -> None:
    r"""Takes the ``x`` of each node type."""
    given = [x for x in parts if x is not None]
    if not given:
        return
    are_dense = all(
        isinstance(x, Tensor) and x.layout == torch.strided for x in parts
    )
    tables = [x.reshape(len(x), -1) for x in parts] if are_dense else []
    has_all_rows = sum(map(len, tables)) == graph.num_nodes
    if has_all_rows and len({x.size(1) for x in tables}) == 1:
        graph.x = torch.cat(tables)
    else:
        reason = "tables 'x', since the nodes have no dense rows of one width"
        notes.dropped[reason] = len(given)


def _edges_by_split(store: Any) -> dict[str, tuple[Tensor, Tensor]]:
    r"""Knows both ways in which :pyg:`PyG`'s knowledge graphs mark splits."""

    def edges(prefix: str) -> tuple[Tensor, Tensor]:
        index = store[f'{prefix}edge_index'].cpu().long()
        kind = store.get(f'{prefix}edge_type', torch.zeros(index.size(-1)))
        if index.dim() != 2 or index.shape != (2, kind.numel()):
            raise ValueError(
                f"Expected 'edge_index' of shape [2, n] and 'edge_type' of "
                f'shape [n] (got {list(index.shape)} and {list(kind.shape)})'
            )
        return index, kind.cpu().long().flatten()

    if 'train_edge_index' in store:
        return {
            split: edges(f'{prefix}_')
            for prefix, split in _PREFIXES.items()
            if f'{prefix}_edge_index' in store
        }
    if 'edge_index' not in store:
        raise ValueError("The graph has no 'edge_index'")
    index, kind = edges('')
    masks = {
        split: store[f'{prefix}_mask'].cpu().bool()
        for prefix, split in _PREFIXES.items()
        if split != 'train'
        and f'{prefix}_mask' in store
        and store.is_edge_attr(f'{prefix}_mask')
    }
    masks['train'] = sum(masks.values(), torch.zeros_like(kind)) == 0
    return {split: (index[:, m], kind[m]) for split, m in masks.items()}


def _names(given: Any, count: int | None, kind: str, prefix: str) -> list[str]:
    if given is None:
        if count is None:
            raise ValueError("Give each node type 'num_nodes' or 'node_names'")
        return [f'{prefix}{i}' for i in range(count)]
    names = given.tolist() if hasattr(given, 'tolist') else given
    if len(names) < (count or 0):
        raise ValueError(f"Expected {count} '{kind}_names' (got {len(names)})")
    return [str(name) for name in names]


def _graph(
    entities: list[str], relations: list[str], facts: dict[str, np.ndarray]
) -> tuple[KnowledgeGraph, int]:
    for kind, names in (('nodes', entities), ('relations', relations)):
        for name, count in Counter(names).most_common(1):
            if count > 1:
                raise ValueError(f'{count} {kind} are named {name!r}')
    num_read = sum(map(len, facts.values()))
    return KnowledgeGraph(entities, relations, facts), num_read
