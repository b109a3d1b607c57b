r"""Graphs from :pyg:`PyG` objects."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from ...graph import KnowledgeGraph
from ...query import RDF, check_ids
from ._edge_attributes import attribute_columns, edge_properties
from ._notes import Notes
from ._twins import mirrors, with_twins_held_out, without_copies

_PREFIXES = {'train': 'train', 'val': 'val', 'valid': 'val', 'test': 'test'}
_OF_NODES = {'x', 'node_names', 'num_nodes'}


def read_data(data: Data, notes: Notes) -> tuple[KnowledgeGraph, int]:
    r"""Entity ids are the node indices. Like the reader of ``HeteroData``,
    this returns the number of facts read too."""
    read = {*_OF_NODES, 'relation_names', 'num_relations'}
    splits = _edges_by_split(data, read)
    _note_unread(data, read, 'the Data', notes)
    types = [kind for _, kind, _ in splits.values() if len(kind) > 0]
    num_types = 1 + max((int(kind.max()) for kind in types), default=0)
    relations = _names(data.get('relation_names'), num_types, 'relation', '')
    entities = _names(data.get('node_names'), data.num_nodes, 'node', '')
    facts = {
        split: torch.stack([head, 2 * kind, tail], dim=1).numpy()
        for split, ((head, tail), kind, _) in splits.items()
    }
    graph, num_read = _graph(entities, relations, facts)
    # One symmetric relation among others may be part of a published split.
    twins = mirrors(graph)
    used = np.unique(graph.facts_up_to('test')[:, 1]).tolist()
    if {*twins, *twins.values()} == set(used):
        graph = with_twins_held_out(graph, twins, notes)
    tables = [(facts[split], splits[split][2]) for split in splits]
    graph.fact_values = edge_properties(tables, entities, relations, notes)
    graph.x = _features([data.get('x')], [graph.num_nodes], notes)
    return graph, num_read


def read_hetero_data(
    data: HeteroData, notes: Notes
) -> tuple[KnowledgeGraph, int]:
    r"""Entity ids are the node indices of ``data.to_homogeneous()``."""
    names: dict[str, list[str]] = {}
    ranges = {}
    for kind, store in data.node_items():
        ranges[kind] = sum(map(len, names.values())), _count(store)
        names[kind] = _names(
            store.get('node_names'), _count(store), 'node', f'{kind}_'
        )
        _note_unread(store, _OF_NODES, repr(kind), notes)
    entities = [name for of_kind in names.values() for name in of_kind]
    if len(set(entities)) < sum(len(set(each)) for each in names.values()):
        entities = [
            f'{kind}:{n}' for kind, of_kind in names.items() for n in of_kind
        ]

    _note_unread(data.stores[0], set(), 'the HeteroData', notes)
    relations: dict[str, int] = {}
    copies: dict[str, str] = {}
    parts: dict[str, list[Tensor]] = {}
    tables: list[tuple[np.ndarray, pd.DataFrame]] = []
    for (source, name, target), store in data.edge_items():
        if not {source, target} <= ranges.keys():
            raise ValueError(
                f"Give the node types {source!r} and {target!r} 'num_nodes' "
                f"or 'node_names'"
            )
        read: set[str] = set()
        splits = _edges_by_split(store, read)
        read -= {'edge_type', 'edge_reltype'}
        _note_unread(store, read, repr((source, name, target)), notes)
        base, is_inverse = (source, name, target), False
        while (
            base[1].startswith('rev_')
            and (original := (base[2], base[1][4:], base[0]))
            in data.edge_types
        ):
            base, is_inverse = original, not is_inverse
        is_copy, name = base[1] != name, _relation_name(*base)
        if is_copy:
            copies[f'rev_{name}'], name = name, f'rev_{name}'
        relation = 2 * relations.setdefault(name, len(relations))
        for split, (index, _, columns) in splits.items():
            for ids, kind in zip(index, (source, target), strict=True):
                check_ids(ids.numpy(), ranges[kind][1], repr(kind))
            head, tail = index[0] + ranges[source][0], index[1]
            middle = torch.full_like(head, relation)
            rows = torch.stack([head, middle, tail + ranges[target][0]], dim=1)
            if is_copy and not is_inverse:  # A copy of a copy.
                rows = rows.flip(1)
            parts.setdefault(split, []).append(rows)
            if not is_copy:
                tables.append((rows.numpy(), columns))
    facts = {split: torch.cat(rows).numpy() for split, rows in parts.items()}
    graph, num_read = _graph(entities, list(relations), facts)
    inverses = {2 * relations[a]: 2 * relations[b] for a, b in copies.items()}
    if inverses:
        graph = with_twins_held_out(graph, inverses, notes)
        graph = without_copies(graph, inverses)
    graph = with_twins_held_out(graph, mirrors(graph), notes)
    graph.fact_values = edge_properties(
        tables, entities, list(relations), notes
    )
    sizes = [count for _, count in ranges.values()]
    graph.x = _features([s.get('x') for s in data.node_stores], sizes, notes)
    return graph, num_read


def with_classes(graph: KnowledgeGraph, data: HeteroData) -> KnowledgeGraph:
    r"""Several node types become classes, after the nodes. That a node has its
    type is never held out."""
    if len(data.node_types) == 1:
        return graph
    taken, size = set(graph.entities), graph.num_nodes
    names = [f'{n} (class)' if n in taken else n for n in data.node_types]
    kinds = np.repeat(
        size + np.arange(len(names)), [*map(_count, data.node_stores)]
    )
    facts = np.column_stack(
        [np.arange(size), np.full(size, graph.num_relations), kinds]
    )
    result = graph.with_facts(
        graph.facts | {'train': np.concatenate([graph.facts['train'], facts])},
        [*graph.entities, *names],
        [*graph.relations, RDF + 'type'],
    )
    result.is_split_by_pair = graph.is_split_by_pair
    if graph.x is not None:
        result.x = torch.nn.functional.pad(graph.x, (0, 0, 0, len(names)))
    return result


def _count(store: Any) -> Any:
    return len(store.node_names) if 'node_names' in store else store.num_nodes


def _relation_name(source: str, name: str, target: str) -> str:
    # PyG calls an edge type without a name 'to'.
    return f'{source}_to_{target}' if name == 'to' else name


def _features(
    parts: list[Any], sizes: list[int], notes: Notes
) -> Tensor | None:
    r"""Joins the ``x`` of each node type. If their widths differ, each type
    gets columns of its own."""
    tables = []
    for x, size in zip(parts, sizes, strict=True):
        is_dense = (
            isinstance(x, Tensor)
            and x.layout == torch.strided
            and len(x) == size > 0
        )
        tables.append(
            x.reshape(size, -1).cpu().float()
            if is_dense
            else torch.zeros(size, 0)
        )
        notes.dropped["tables 'x' without a dense row for each node"] += (
            x is not None and not is_dense
        )
    if not any(widths := {x.size(1) for x in tables}):
        return None
    return torch.cat(tables) if len(widths) == 1 else torch.block_diag(*tables)


def _note_unread(store: Any, read: set[str], name: str, notes: Notes) -> None:
    unread = sorted(set(store.keys()) - read)
    notes.unread += [f'the attribute {key!r} of {name}' for key in unread]


def _edges_by_split(
    store: Any, read: set[str]
) -> dict[str, tuple[Tensor, Tensor, pd.DataFrame]]:
    r"""Knows the ways in which the graphs of :pyg:`PyG`, OGB and ULTRA mark
    types and splits. Returns each split's ends, types and attributes, and adds
    the keys that it uses to ``read``."""

    def edges(prefix: str) -> tuple[Tensor, Tensor, pd.DataFrame]:
        index = store[f'{prefix}edge_index'].cpu().long()
        keys = [f'{prefix}edge_type', f'{prefix}edge_reltype']
        keys = [key for key in keys if key in store][:1]
        kind = store[keys[0]] if keys else torch.zeros(index.size(-1))
        read.update([f'{prefix}edge_index', *keys])
        if index.dim() != 2 or index.shape != (2, kind.numel()):
            raise ValueError(
                f"Expected 'edge_index' of shape [2, n] and 'edge_type' of "
                f'shape [n] (got {list(index.shape)} and {list(kind.shape)})'
            )
        columns = attribute_columns(store, prefix, index.size(1), read)
        return index, kind.cpu().long().flatten(), columns

    if 'train_edge_index' in store:
        return {
            split: edges(f'{prefix}_')
            for prefix, split in _PREFIXES.items()
            if f'{prefix}_edge_index' in store
        }
    if 'edge_index' not in store:
        raise ValueError("The graph has no 'edge_index'")
    masks = {}
    for prefix, split in _PREFIXES.items():
        if (key := f'{prefix}_mask') in store and store.is_edge_attr(key):
            masks[split] = store[key].cpu().bool()
            read.add(key)
    index, kind, columns = edges('')
    masks.pop('train', None)
    masks['train'] = sum(masks.values(), torch.zeros_like(kind)) == 0
    splits = {
        split: (index[:, m], kind[m], columns[m.numpy()])
        for split, m in masks.items()
    }
    has_types = 'target_edge_type' in store or not kind.any()
    if 'target_edge_index' in store and has_types and 'test' not in splits:
        splits['test'] = edges('target_')
    return splits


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
