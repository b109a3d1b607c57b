r"""The three graphs that :pyg:`PyG`'s ``RandomLinkSplit`` returns."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

_PREFIXES = ('', 'pos_', 'neg_')
_LABEL_KEYS = [f'{p}edge_label{s}' for p in _PREFIXES for s in ('', '_index')]
_EXPECTED = (
    "Expected RandomLinkSplit's train, valid and test graphs, in that order "
    "and with its default key 'edge_label'"
)


def is_link_split(data: object) -> bool:
    return (
        isinstance(data, tuple | list)
        and len(data) == 3
        and all(isinstance(part, Data | HeteroData) for part in data)
    )


def joined_split(parts: Sequence[Any]) -> Data | HeteroData:
    r"""Returns one graph with ``train_edge_index`` and its kin.

    The train edges are the valid graph's, since the train graph may have some
    only as labels. The test graph has the valid edges too.
    """
    train, valid, test = parts
    joined = copy.copy(valid)
    pairs = [
        (store, later)
        for store, later in zip(
            joined.edge_stores, test.edge_stores, strict=True
        )
        if any(key in store for key in _LABEL_KEYS[1::2])
    ]
    if not pairs or not train.num_edges <= valid.num_edges <= test.num_edges:
        raise ValueError(_EXPECTED)
    if isinstance(joined, Data):  # Only its edges may tell this number.
        joined.num_nodes = max(
            [test.num_nodes, *(_labelled(test)[:2] + 1).flatten().tolist()]
        )
    for store, later in pairs:
        splits = {'train': _edges(store), **_held_out(store, later)}
        attributes = store.edge_attrs()
        for key in ('edge_index', 'edge_type', 'edge_reltype', *_LABEL_KEYS):
            store.pop(key, None)
        for key in filter(store.__contains__, attributes):
            store[f'train_{key}'] = store.pop(key)
        for split, edges in splits.items():
            store[f'{split}_edge_index'] = edges[:2]
            store[f'{split}_edge_type'] = edges[2]
    return joined


def _held_out(valid: Any, test: Any) -> dict[str, Tensor]:
    train, known = _edges(valid), _edges(test)
    labelled = {'val': _labelled(valid), 'test': _labelled(test)}
    # Where the transform adds false edges, it labels them 0, and raises the
    # labels that the graph came with by 1.
    has_false = 'neg_edge_label' in test or not (
        _are_among(labelled['val'][:2], known[:2]).all()
    )
    if labelled['val'].size(1) == 0 and not labelled['test'][2].all():
        labels = test.get('edge_label')
        has_false = (
            labels is not None
            and labels.is_floating_point()
            and labels.max() == 1
        )
        if not has_false and labels is not None:
            raise ValueError(
                'Without valid edges, nothing tells whether the label 0 marks '
                'false edges: split with a num_val above 0'
            )
    is_undirected = bool(_are_among(train[[1, 0, 2]], train).all())
    for split, edges in labelled.items():
        if has_false:
            edges = edges[:, edges[2] > 0] - torch.tensor([[0], [0], [1]])
        if len(known[2].unique()) == 1:
            edges[2] = known[2, 0]
        elif edges.size(1) == 0 or (
            split == 'val' and not _are_among(edges, known).all()
        ):
            raise ValueError(
                'RandomLinkSplit keeps no types for the edges that it holds '
                'out. Set data.edge_label = data.edge_type before you split, '
                'and hold out both valid and test edges'
            )
        if is_undirected:  # The labels have each edge in one direction.
            edges = torch.cat([edges, edges[[1, 0, 2]]], dim=1)
        labelled[split] = edges
    return labelled


def _edges(store: Any) -> Tensor:
    r"""Rows of sources, targets and types."""
    index = store.edge_index.cpu()
    types = store.get('edge_reltype', torch.zeros_like(index[0]))
    types = store.get('edge_type', types).cpu()
    return torch.cat([index, types.view(1, -1)])


def _labelled(store: Any) -> Tensor:
    r"""Rows of sources, targets and labels."""
    key = 'pos_edge_label' if 'pos_edge_label' in store else 'edge_label'
    if f'{key}_index' not in store:
        raise ValueError(_EXPECTED)
    index, labels = store[f'{key}_index'].cpu(), store[key].cpu()
    if labels.dim() > 1:
        labels = labels.any(dim=1)
    return torch.cat([index, labels.long().view(1, -1)])


def _are_among(edges: Tensor, others: Tensor) -> np.ndarray:
    a, b = (
        pd.MultiIndex.from_arrays(list(x.numpy())) for x in (edges, others)
    )
    return a.isin(b)
