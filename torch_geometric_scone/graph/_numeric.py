r"""Exact answers to the queries that compare numbers."""

import numpy as np

from ..query import (
    Attributes,
    Operator,
    Tree,
    best_of,
    has_numbers,
    tree_arrays,
)
from ._adjacency import Adjacency
from ._traversal import exact_answers


def members(
    tree: Tree, adjacency: Adjacency, attributes: Attributes
) -> np.ndarray:
    r"""Returns, for each entity, whether it is an answer."""
    if tree.op == Operator.ATTRIBUTE:
        return attributes.keys(tree) > -np.inf
    is_answer = np.zeros(adjacency.num_nodes, bool)
    if not has_numbers(tree):
        is_answer[exact_answers(adjacency, tree_arrays(tree)).values] = True
        return is_answer

    first = members(tree.operands[0], adjacency, attributes)
    if tree.op in (Operator.LOWEST, Operator.HIGHEST):
        return best_of(first, attributes.keys(tree), tree.arg)
    if tree.op == Operator.NEGATION:
        return ~first
    if tree.op == Operator.PROJECTION:
        is_answer[adjacency.edges(tree.arg, np.flatnonzero(first))[1]] = True
        return is_answer
    others = [members(t, adjacency, attributes) for t in tree.operands[1:]]
    join = np.all if tree.op == Operator.CONJUNCTION else np.any
    return join([first, *others], axis=0)
