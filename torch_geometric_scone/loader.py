r"""Fast batches of queries."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Subset
from torch_geometric.data import Batch, InMemoryDataset
from torch_geometric.data.data import BaseData

from ._ragged import offsets, positions
from .query import Query

__all__ = ['QueryLoader']

# A data set holds these as int32, to save memory, and gives them as int64.
ANSWER_KEYS = {'answer', 'easy_answer'}

Queries: TypeAlias = InMemoryDataset | list[Query]


class QueryLoader(DataLoader):
    r"""Gives the batches of :class:`torch_geometric.loader.DataLoader`, but
    gathers each attribute once per batch instead of once per query.

    A data set with a :obj:`transform`, or a plain list, is collated query by
    query as usual.

    Args:
        dataset (QueryDataset or [Query]): The queries.
        batch_size (int, optional): Queries per batch. (default: :obj:`1`)
        shuffle (bool, optional): Whether to reshuffle at every epoch.
            (default: :obj:`False`)
        follow_batch ([str], optional): For each of these keys, such as
            :obj:`"answer"`, a batch also has :obj:`answer_batch` and
            :obj:`answer_ptr`, which say whose each element is.
            (default: :obj:`None`)
        exclude_keys ([str], optional): The keys that a batch leaves out.
            (default: :obj:`None`)
        **kwargs (optional): Arguments of :class:`torch.utils.data.DataLoader`.
    """

    def __init__(
        self,
        dataset: InMemoryDataset | Sequence[Query],
        batch_size: int = 1,
        shuffle: bool = False,
        follow_batch: list[str] | None = None,
        exclude_keys: list[str] | None = None,
        **kwargs: Any,
    ) -> None:
        self.queries = dataset
        self.follow_batch, self.exclude_keys = follow_batch, exclude_keys
        rows: Any = range(len(dataset))
        super().__init__(
            rows, batch_size, shuffle, collate_fn=self._collate, **kwargs
        )

    def _collate(self, rows: list[int]) -> Query:
        return gather(self.queries, rows, self.follow_batch, self.exclude_keys)


def listed(queries: Any) -> Queries:
    r"""Takes a data set, a subset, a loader, a batch or a list."""
    if isinstance(queries, Subset):
        return taken(listed(queries.dataset), np.asarray(queries.indices))
    if isinstance(queries, InMemoryDataset):
        return queries
    if isinstance(queries, DataLoader) and queries.batch_sampler is not None:
        is_ours = isinstance(queries, QueryLoader)
        source = getattr(queries, 'queries' if is_ours else 'dataset')
        rows = [row for batch in queries.batch_sampler for row in batch]
        # Sorted, so that all processes agree even if the loader shuffles.
        return taken(listed(source), np.sort(rows))
    found: list[Query] = []
    is_single = isinstance(queries, BaseData) or not isinstance(
        queries, Iterable
    )
    for item in [queries] if is_single else queries:
        if not isinstance(item, Query):
            raise TypeError(
                f'Expected queries (got {type(item).__name__}). '
                f"QueryDataset(data, split='test') makes them from a graph, "
                f"or from RandomLinkSplit's three"
            )
        found += item.to_data_list() if isinstance(item, Batch) else [item]
    return found


def taken(queries: Queries, rows: np.ndarray) -> Queries:
    if isinstance(queries, list):
        return [queries[row] for row in rows]
    return queries[rows.tolist()]


def gather(
    dataset: InMemoryDataset | Sequence[Query],
    rows: Sequence[int],
    follow_batch: list[str] | None = None,
    exclude_keys: list[str] | None = None,
) -> Query:
    r"""Returns the given queries as one batch."""
    if not _is_gatherable(dataset):
        queries = [dataset[row] for row in rows]
        return Batch.from_data_list(queries, follow_batch, exclude_keys)
    return _gather(dataset, rows, follow_batch or [], exclude_keys or [])


def whole(dataset: Any) -> Query:
    r"""Returns all queries as one batch, only to be read."""
    if _is_gatherable(dataset) and dataset._indices is None:
        # No copy: the answers can take hundreds of megabytes.
        return Query(
            **dataset._data.to_dict(), ptr=dataset.slices['node_type']
        )
    return gather(dataset, range(len(dataset)))


def _is_gatherable(dataset: Any) -> bool:
    return (
        isinstance(dataset, InMemoryDataset)
        and dataset.transform is None
        and dataset.slices is not None
        and all(
            isinstance(value, Tensor) and not value.is_sparse
            for value in dataset._data.to_dict().values()
        )
        and not any(
            key != 'edge_index' and re.search('index|batch|face', key)
            for key in dataset.slices
        )
    )


def _gather(
    dataset: InMemoryDataset,
    rows: Sequence[int],
    follow_batch: list[str],
    exclude_keys: list[str],
) -> Query:
    indices, data = dataset.indices(), dataset._data
    chosen = np.array([indices[row] for row in rows], dtype=np.int64)
    batch = Batch(_base_cls=type(data))
    slices = {}
    for key, ptr in dataset.slices.items():
        if key in exclude_keys:
            continue
        index, new_ptr = map(torch.from_numpy, positions(ptr.numpy(), chosen))
        dim = data.__cat_dim__(key, data[key]) or 0
        batch[key], slices[key] = data[key].index_select(dim, index), new_ptr
        if key in ANSWER_KEYS:
            batch[key] = batch[key].long()
        if key in follow_batch:
            batch[f'{key}_batch'] = _repeat(torch.arange(len(chosen)), new_ptr)
            batch[f'{key}_ptr'] = new_ptr

    node_ptr = dataset.slices['node_type'].numpy()
    ptr = torch.from_numpy(offsets(node_ptr[chosen + 1] - node_ptr[chosen]))
    shifts = dict.fromkeys(slices, torch.zeros(len(chosen), dtype=torch.long))
    if 'edge_index' in slices:
        shifts['edge_index'] = ptr[:-1]
        batch.edge_index += _repeat(ptr[:-1], slices['edge_index'])
    batch.batch, batch.ptr = _repeat(torch.arange(len(chosen)), ptr), ptr
    # What `Batch.to_data_list` needs to take the batch apart again.
    batch._num_graphs = len(chosen)
    batch._slice_dict, batch._inc_dict = slices, shifts
    return batch


def _repeat(values: Tensor, ptr: Tensor) -> Tensor:
    return torch.from_numpy(np.repeat(values.numpy(), np.diff(ptr.numpy())))
