r"""One query as nested nodes, the form that recursive code reads."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ._arrays import Operator, QueryArrays, arity, check_depth, check_size
from ._query import Query, from_arrays, one_query
from ._shapes import same_layouts


class Tree(NamedTuple):
    op: Operator
    arg: int
    operands: tuple['Tree', ...]
    size: int
    depth: int


def node(op: Operator, *operands: Tree, arg: int | None = None) -> Tree:
    r"""Checks the limits at every step, since operands may be shared and a
    short text can so stand for a huge tree."""
    size = 1 + sum(operand.size for operand in operands)
    depth = max((operand.depth + 1 for operand in operands), default=0)
    check_size(size)
    check_depth(depth)
    arg = len(operands) if arg is None else arg
    return Tree(op, arg, operands, size, depth)


def all_of(operands: Sequence[Tree]) -> Tree:
    if len(operands) > 1:
        return node(Operator.CONJUNCTION, *operands)
    return operands[0] if operands else node(Operator.EVERYTHING)


def any_of(operands: Sequence[Tree]) -> Tree:
    if len(operands) > 1:
        return node(Operator.DISJUNCTION, *operands)
    return operands[0] if operands else node(Operator.NEGATION, all_of([]))


def to_tree(query: Query | QueryArrays) -> Tree:
    r"""Takes one query; arrays must be well formed."""
    op, arg, _ = query if isinstance(query, QueryArrays) else one_query(query)
    stack: list[Tree] = []
    for code, value in zip(op.tolist(), arg.tolist(), strict=True):
        first = len(stack) - arity(code, value)
        stack[first:] = [node(Operator(code), *stack[first:], arg=value)]
    return stack[0]


def by_shape(queries: QueryArrays) -> Iterator[tuple[Tree, np.ndarray]]:
    r"""Yields one query of each layout, and the rows of all that have it."""
    for rows in same_layouts(queries):
        yield to_tree(queries.take(rows[:1])), rows


def has_numbers(tree: Tree) -> bool:
    is_own = tree.op == Operator.ATTRIBUTE
    return is_own or any(map(has_numbers, tree.operands))


def from_tree(tree: Tree) -> Query:
    return from_arrays(tree_arrays(tree))


def tree_arrays(tree: Tree) -> QueryArrays:
    def postfix(tree: Tree) -> list[tuple[int, int]]:
        below = [row for operand in tree.operands for row in postfix(operand)]
        return [*below, (tree.op, tree.arg)]

    op, arg = np.array(postfix(tree), np.int64).T
    return QueryArrays.alike(op, arg[None])
