import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.data.data import DataEdgeAttr, DataTensorAttr
from torch_geometric.data.storage import GlobalStorage

from .._ragged import Ragged, offsets
from ._arrays import AnsweredQueries, Operator, QueryArrays
from ._shapes import from_tuples, notation, shape_names, shape_of


class Query(Data):
    r"""A logical query, stored as the tree of its operators.

    Start from :meth:`anchor`, and combine with :meth:`project`, :obj:`&`,
    :obj:`|` and :obj:`~`. :class:`torch_geometric.loader.DataLoader` batches
    queries of any mix of shapes.

    Nodes are in postfix order, so the root is last:

    - :obj:`node_type` holds each node's :class:`Operator`.
    - :obj:`node_arg` holds the id of an entity, relation or attribute, how
      many an extreme keeps (-1 for all), the bits of the float64 that a
      comparison tests against, or else the number of operands.
    - :obj:`edge_index` points from operands to their operators.

    The queries of a data set also carry :obj:`answer`, the entities to learn
    or to rank, and :obj:`easy_answer`, those that evaluation only filters.
    :obj:`num_answers` and :obj:`num_easy_answers` divide them within a batch.

    Examples:
        >>> query = Query.anchor(3).project(0) & ~Query.anchor(5).project(2)
        >>> query
        Query(and(p0(e3), not(p2(e5))))
        >>> query.shape_name
        '2in'
    """

    @staticmethod
    def anchor(entity: int) -> 'Query':
        r"""The query whose only answer is :obj:`entity`."""
        return _apply(Operator.ANCHOR, _checked_id(entity, 'An entity'), [])

    @staticmethod
    def everything() -> 'Query':
        r"""The query that every entity answers."""
        return _apply(Operator.EVERYTHING, 0, [])

    @staticmethod
    def from_tuple(query: tuple[Any, ...]) -> 'Query':
        r"""Reads a query in the nested form of the benchmarks.

        Examples:
            >>> Query.from_tuple(((3, (0,)), (5, (2, 4)), (-1,)))
            Query(or(p0(e3), p4(p2(e5))))
        """
        return from_arrays(from_tuples(shape_of(query), [query]))

    def project(self, relation: int) -> 'Query':
        r"""The entities that :obj:`relation` leads to from the answers."""
        relation = _checked_id(relation, 'A relation')
        return _apply(Operator.PROJECTION, relation, [self])

    def __invert__(self) -> 'Query':
        return _apply(Operator.NEGATION, 1, [self])

    def __and__(self, other: 'Query') -> 'Query':
        return self._join(Operator.CONJUNCTION, other)

    def __or__(self, other: 'Query') -> 'Query':
        return self._join(Operator.DISJUNCTION, other)

    def _join(self, op: Operator, other: 'Query') -> 'Query':
        if not isinstance(other, Query):
            return NotImplemented
        left = operand_arrays(self)
        if left.op[-1] != op:
            return _apply(op, 2, [self, other])
        # `a & b & c` is one conjunction of three, as in the benchmarks.
        right = operand_arrays(other)
        ops = np.concatenate([left.op[:-1], right.op, [op]])
        args = np.concatenate([left.arg[:-1], right.arg, left.arg[-1:] + 1])
        return from_arrays(QueryArrays.alike(ops, args[None]))

    @property
    def limit(self) -> int | None:
        r"""The LIMIT of the SPARQL that this was read from, if any."""
        return getattr(self, '_limit', None)

    def limited(self, limit: int | None) -> 'Query':
        r"""This query with another :attr:`limit`."""
        query = from_arrays(one_query(self))
        query._limit = limit
        return query

    @property
    def shape_name(self) -> str:
        r"""The benchmarks' name of this shape, whatever the order of its
        branches, or else its notation."""
        return shape_names(one_query(self))[0]

    def __repr__(self) -> str:
        try:
            op, arg, _ = one_query(self)
        except (AttributeError, ValueError):  # A batch, or not yet filled.
            return super().__repr__()
        return f'Query({notation(op, arg, with_ids=True)})'


# Maps a batch of queries to a score for each entity.
Scorer = Callable[[Query], Tensor]

torch.serialization.add_safe_globals(
    [Query, DataEdgeAttr, DataTensorAttr, GlobalStorage]
)


def to_arrays(query: Query) -> QueryArrays:
    r"""Returns the arrays of a query, or of a batch of them."""
    if not isinstance(query, Data):
        raise TypeError(
            f'Expected a query or a batch of queries '
            f'(got {type(query).__name__})'
        )
    op, arg = _to_numpy(query.node_type), _to_numpy(query.node_arg)
    ptr = _to_numpy(query.ptr) if 'ptr' in query else np.array([0, len(op)])
    return QueryArrays(op, arg, ptr)


def to_answered(query: Query) -> AnsweredQueries:
    r"""Like :func:`to_arrays`, with the answers that the queries carry."""
    if 'answer' not in query or 'num_answers' not in query:
        raise ValueError("The queries carry no 'answer' and 'num_answers'")

    def ragged(values: Tensor, counts: Tensor) -> Ragged:
        ptr = offsets(np.atleast_1d(torch.as_tensor(counts).cpu().numpy()))
        if ptr[-1] != len(values):
            raise ValueError('The counts of answers do not match the answers')
        return Ragged(values.int().cpu().numpy(), ptr)

    queries, answers = (
        to_arrays(query),
        ragged(query.answer, query.num_answers),
    )
    if 'easy_answer' not in query:
        return AnsweredQueries.plain(queries, answers)
    easy_answers = ragged(query.easy_answer, query.num_easy_answers)
    return AnsweredQueries(queries, answers, easy_answers)


def collated(
    answered: AnsweredQueries,
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    r"""Returns the attributes and slices that an in-memory data set holds."""
    queries, answers, easy_answers = answered
    each = np.arange(queries.size + 1)
    first_node = np.repeat(queries.ptr[:-1], np.diff(queries.ptr) - 1)
    columns = {
        'node_type': (queries.op, queries.ptr),
        'node_arg': (queries.arg, queries.ptr),
        'edge_index': (_edges(queries) - first_node, queries.ptr - each),
        'answer': answers,
        'num_answers': (answers.counts, each),
        'easy_answer': easy_answers,
        'num_easy_answers': (easy_answers.counts, each),
    }
    data = {key: torch.from_numpy(pair[0]) for key, pair in columns.items()}
    slices = {key: torch.from_numpy(pair[1]) for key, pair in columns.items()}
    return data, slices


def _to_numpy(tensor: Tensor) -> np.ndarray:
    if tensor.dim() != 1 or tensor.is_floating_point():
        raise ValueError('Malformed query: expected vectors of integers')
    return tensor.long().contiguous().cpu().numpy()


def _edges(queries: QueryArrays) -> np.ndarray:
    parent = queries.parents()
    child = np.flatnonzero(parent >= 0)
    return np.stack([child, parent[child]])


def from_arrays(arrays: QueryArrays) -> Query:
    r"""The inverse of :func:`to_arrays`."""
    query = Query(
        node_type=torch.from_numpy(arrays.op),
        node_arg=torch.from_numpy(arrays.arg),
        edge_index=torch.from_numpy(_edges(arrays)),
    )
    if arrays.size != 1:
        query.ptr = torch.from_numpy(arrays.ptr)
    return query


def as_batch(arrays: QueryArrays) -> Query:
    r"""Like :func:`from_arrays`, with all that :pyg:`PyG`'s batches have."""
    op, arg, ptr = map(torch.from_numpy, arrays)
    owner = np.repeat(np.arange(arrays.size), np.diff(arrays.ptr))
    batch = Batch(_base_cls=Query)
    batch.node_type, batch.node_arg = op, arg
    batch.edge_index = torch.from_numpy(_edges(arrays))
    batch.batch, batch.ptr = torch.from_numpy(owner), ptr
    edge_ptr, none = ptr - torch.arange(len(ptr)), torch.zeros_like(ptr[1:])
    keys = 'node_type', 'node_arg', 'edge_index'
    batch._num_graphs = arrays.size
    batch._slice_dict = dict(zip(keys, (ptr, ptr, edge_ptr), strict=True))
    batch._inc_dict = dict(zip(keys, (none, none, ptr[:-1]), strict=True))
    return batch


def one_hop(source: Tensor, relation: Tensor) -> Query:
    r"""The batch of queries that follow one relation from each source."""
    op = np.array([Operator.ANCHOR, Operator.PROJECTION], np.int64)
    args = torch.stack([source, relation], dim=1).cpu().numpy()
    return as_batch(QueryArrays.alike(op, args))


def one_query(query: Query) -> QueryArrays:
    if 'ptr' in query:
        raise ValueError('Expected one query, not a batch')
    arrays = to_arrays(query)
    arrays.parents()
    return arrays


def operand_arrays(query: Query) -> QueryArrays:
    if query.limit is not None:
        raise ValueError('A query with a LIMIT cannot be part of another')
    return one_query(query)


def _apply(op: Operator, arg: int, operands: list[Query]) -> Query:
    parts = QueryArrays.concat([operand_arrays(query) for query in operands])
    ops, args = np.append(parts.op, int(op)), np.append(parts.arg, arg)
    return from_arrays(QueryArrays.alike(ops, args[None]))


def _checked_id(value: int, kind: str) -> int:
    value = operator.index(value)
    if not 0 <= value < 2**62:
        raise ValueError(f'{kind} id cannot be {value}')
    return value
