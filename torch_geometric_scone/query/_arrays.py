r"""Many queries as three flat arrays, the form that compiled code reads."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from .._compiled import compiled
from .._ragged import Ragged, offsets, positions

MAX_DEPTH = 64
MAX_OPERATORS = 1024
MAX_DISJUNCTS = 1024
NO_LIMIT = -1


class Operator(IntEnum):
    r"""The kinds of node in a query's tree.

    :obj:`ATTRIBUTE` stands for the entities with a value that meets its
    operand, a logical formula of the comparisons :obj:`LESS`, :obj:`EQUAL` and
    :obj:`GREATER`. :obj:`LOWEST` and :obj:`HIGHEST` keep the best of their
    first operand, by the :obj:`ATTRIBUTE` that is their second.
    """

    ANCHOR = 0
    PROJECTION = 1
    NEGATION = 2
    CONJUNCTION = 3
    DISJUNCTION = 4
    EVERYTHING = 5
    ATTRIBUTE = 6
    LOWEST = 7
    HIGHEST = 8
    LESS = 9
    EQUAL = 10
    GREATER = 11


# By operator. Those with -1 have their number of operands as their argument.
_ARITY = np.array([0, 1, -1, -1, -1, -1, 1, 2, 2, 0, 0, 0])


def arity(op: int, arg: int) -> int:
    r"""A node's number of operands."""
    return arg if _ARITY[op] < 0 else int(_ARITY[op])


class QueryArrays(NamedTuple):
    r"""Query ``i`` is nodes ``ptr[i]:ptr[i + 1]``, operands before their
    operator. ``op`` and ``arg`` are a query's ``node_type`` and ``node_arg``.
    """

    op: np.ndarray
    arg: np.ndarray
    ptr: np.ndarray

    @staticmethod
    def alike(op: np.ndarray, args: np.ndarray) -> 'QueryArrays':
        r"""Queries of one shape, one per row of ``args``."""
        ptr = np.arange(len(args) + 1) * len(op)
        return QueryArrays(np.tile(op, len(args)), args.ravel(), ptr)

    @staticmethod
    def concat(parts: Sequence['QueryArrays']) -> 'QueryArrays':
        empty = np.empty(0, np.int64)
        return QueryArrays(
            np.concatenate([empty, *(part.op for part in parts)]),
            np.concatenate([empty, *(part.arg for part in parts)]),
            offsets(np.concatenate([empty, *(np.diff(p.ptr) for p in parts)])),
        )

    @property
    def size(self) -> int:
        return len(self.ptr) - 1

    @property
    def arities(self) -> np.ndarray:
        fixed = _ARITY[self.op]
        return np.where(fixed < 0, self.arg, fixed)

    @property
    def has_numbers(self) -> np.ndarray:
        r"""Whether each query reads an attribute."""
        return self.contain(Operator.ATTRIBUTE)

    def contain(self, op: Operator) -> np.ndarray:
        r"""Whether each query has an operator."""
        before = np.append(0, np.cumsum(self.op == op))
        return np.diff(before[self.ptr]) > 0

    def de_morgan(self) -> 'QueryArrays':
        r"""Writes each ``a | b`` as ``~(~a & ~b)``."""
        is_union, parent = self.op == Operator.DISJUNCTION, self.parents()
        ptr = offsets(1 + is_union + (is_union[parent] & (parent >= 0)))
        op = np.full(ptr[-1], Operator.NEGATION, np.int64)
        arg = np.ones_like(op)
        op[ptr[:-1]] = np.where(is_union, Operator.CONJUNCTION, self.op)
        arg[ptr[:-1]] = self.arg
        return QueryArrays(op, arg, ptr[self.ptr])

    def take(self, rows: np.ndarray) -> 'QueryArrays':
        index, ptr = positions(self.ptr, rows)
        return QueryArrays(self.op[index], self.arg[index], ptr)

    def parents(self) -> np.ndarray:
        r"""Returns each node's parent, or -1, and raises unless every query
        is a tree within the limits."""
        ptr, sizes = self.ptr, np.diff(self.ptr)
        covered = ptr[0] == 0 and ptr[-1] == len(self.op) == len(self.arg)
        if not covered or (sizes < 0).any():
            raise ValueError('Malformed query: its arrays differ in length')
        check_size(sizes.max(initial=0))
        parent, depth, culprit = _link(*self)
        if culprit >= 0:
            raise ValueError(
                f'Malformed query (number {culprit}): its operators do not '
                f'form one tree'
            )
        check_depth(depth)
        return parent

    def num_negations(self) -> np.ndarray:
        r"""How many negations lie above each node."""
        parent, counts = self.parents(), np.zeros(len(self.op), np.int64)
        for node in np.flatnonzero(parent >= 0)[::-1]:
            is_negation = self.op[parent[node]] == Operator.NEGATION
            counts[node] = counts[parent[node]] + is_negation
        return counts

    def check(
        self,
        num_nodes: int,
        num_relations: int,
        num_attributes: int | None = None,
    ) -> None:
        r"""Raises unless every query can be asked of a graph of this size."""
        self.parents()
        if len(attributes := self.arg[self.op == Operator.ATTRIBUTE]) > 0:
            if num_attributes is None:
                raise ValueError(
                    'A model alone cannot compare numbers, or learn from '
                    'queries that do: ask a reasoner'
                )
            check_ids(attributes, num_attributes, 'Attribute')
        check_ids(self.arg[self.op == Operator.ANCHOR], num_nodes, 'Entity')
        relations = self.arg[self.op == Operator.PROJECTION]
        check_ids(relations, num_relations, 'Relation')


class AnsweredQueries(NamedTuple):
    r"""Queries, the answers to learn or rank, and those only to filter."""

    queries: QueryArrays
    answers: Ragged
    easy_answers: Ragged

    @staticmethod
    def plain(queries: QueryArrays, answers: Ragged) -> 'AnsweredQueries':
        no_easy = Ragged(answers.values[:0], np.zeros_like(answers.ptr))
        return AnsweredQueries(queries, answers, no_easy)

    @staticmethod
    def concat(parts: Sequence['AnsweredQueries']) -> 'AnsweredQueries':
        return AnsweredQueries(
            QueryArrays.concat([part.queries for part in parts]),
            Ragged.concat([part.answers for part in parts]),
            Ragged.concat([part.easy_answers for part in parts]),
        )

    def take(self, rows: np.ndarray) -> 'AnsweredQueries':
        return AnsweredQueries(
            self.queries.take(rows),
            self.answers.take(rows),
            self.easy_answers.take(rows),
        )


def check_ids(ids: np.ndarray, count: int, kind: str) -> None:
    if ids.size > 0 and not 0 <= ids.min() <= ids.max() < count:
        culprit = ids.min() if ids.min() < 0 else ids.max()
        raise ValueError(
            f'{kind} id {culprit} is out of range: ids run from 0 to '
            f'{count - 1}'
        )


class TooLarge(ValueError):
    r"""A query is past the limits on trees."""


def check_size(num_operators: int) -> None:
    if num_operators > MAX_OPERATORS:
        raise TooLarge(
            f'The query is too large: the limit is {MAX_OPERATORS} operators'
        )


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise TooLarge(
            f'The query is too deep: the limit is {MAX_DEPTH} nested operators'
        )


@compiled(nogil=True)
def _link(
    op: np.ndarray, arg: np.ndarray, ptr: np.ndarray
) -> tuple[np.ndarray, int, int]:
    r"""Returns the parents, the greatest depth, and the first malformed
    query or -1."""
    parent = np.full(len(op), -1)
    stack = np.empty(MAX_OPERATORS, np.int64)
    depths = np.empty(MAX_OPERATORS, np.int64)
    # Whether each entry is a set of entities (1), of values (2), or either.
    kinds = np.empty(MAX_OPERATORS, np.int64)
    deepest = 0
    for query in range(len(ptr) - 1):
        top = 0
        for node in range(ptr[query], ptr[query + 1]):
            if not 0 <= op[node] < len(_ARITY):
                return parent, deepest, query
            arity = _ARITY[op[node]]
            takes = 2 if op[node] == Operator.ATTRIBUTE else 1
            gives = 2 if op[node] >= Operator.LESS else 1
            if arity < 0:
                arity, takes, gives = arg[node], 3, 0
                negates = op[node] == Operator.NEGATION and arity == 1
                joins = arity >= 2 and (
                    op[node] == Operator.CONJUNCTION
                    or op[node] == Operator.DISJUNCTION
                )
                is_leaf = op[node] == Operator.EVERYTHING and arity == 0
                if not (negates or joins or is_leaf):
                    return parent, deepest, query
            if arity > top:
                return parent, deepest, query
            if Operator.LOWEST <= op[node] <= Operator.HIGHEST and (
                op[node - 1] != Operator.ATTRIBUTE or arg[node] < NO_LIMIT
            ):
                return parent, deepest, query
            depth = 0
            for operand in range(top - arity, top):
                takes &= kinds[operand]
                parent[stack[operand]] = node
                depth = max(depth, depths[operand] + 1)
            if takes == 0:
                return parent, deepest, query
            top -= arity
            stack[top], depths[top], kinds[top] = node, depth, gives or takes
            top += 1
            deepest = max(deepest, depth)
        if top != 1 or kinds[0] == 2:
            return parent, deepest, query
    return parent, deepest, -1
