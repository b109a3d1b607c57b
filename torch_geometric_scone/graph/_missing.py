r"""Which of an answer's hops need a held-out fact.

The terms are those of "Is Complex Query Answering Really Complex?" (Gregucci
et al., ICML 2025). The facts of the earlier splits are *known*, and those of
the split itself are *missing*. An answer's *reduced shape* is what is left of
its query's shape without the hops that known facts take.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from .._ragged import Ragged, positions
from ..query import (
    Operator,
    QueryArrays,
    Tree,
    all_of,
    any_of,
    arity,
    by_shape,
    node,
    shape_names,
    tree_arrays,
)
from ._adjacency import Adjacency
from ._graph import KnowledgeGraph
from ._traversal import UNLIMITED, are_among, exact_answers

# Every subset of a query's hops may have to be tried.
MAX_HOPS = 12

# The places, among a query's nodes, of the hops that take missing facts.
Hops = tuple[int, ...]


class MissingFacts:
    r"""Answers queries with some hops confined to the missing facts, and the
    others to the known ones. A negated part reads all facts, and is free."""

    def __init__(self, graph: KnowledgeGraph, split: str) -> None:
        self.num_nodes, self.num_relations = (
            graph.num_nodes,
            graph.num_relations,
        )
        facts = graph.facts_up_to(split)
        is_missing = np.zeros(len(facts), bool)
        if split != 'train':
            is_missing[len(facts) - len(graph.facts[split]) :] = True
        # Each relation gets three ids: for its known facts, for its missing
        # ones, and for all.
        apart, together = facts.copy(), facts.copy()
        apart[is_missing, 1] += self.num_relations
        together[:, 1] += 2 * self.num_relations
        self.index = Adjacency.of(
            np.concatenate([apart, together]),
            self.num_nodes,
            3 * self.num_relations,
        )

    def counts(self, queries: QueryArrays, answers: Ragged) -> np.ndarray:
        r"""The fewest missing facts that prove each answer, counted once for
        each use. It is -1 for an answer that has no proof."""
        counts = np.empty(len(answers.values), np.int64)
        for shape, alike, places, wanted in _by_shape(queries, answers):
            choices = list(_choices(shape))
            first = self._first_proof(alike, wanted, choices)
            counts[places] = np.array([*map(len, choices), -1])[first]
        return counts

    def reduced_shapes(
        self, queries: QueryArrays, answers: Ragged
    ) -> np.ndarray:
        r"""The simplest reduced shape of each answer. Only a proof in which
        every branch of a union holds has one, so some answers get none."""
        names = np.empty(len(answers.values), object)
        for shape, alike, places, wanted in _by_shape(queries, answers):
            found = reductions(shape)
            choices = [hops for name in found for hops in found[name]]
            of_choice = [name for name in found for _ in found[name]]
            first = self._first_proof(whole_unions(alike), wanted, choices)
            names[places] = np.array([*of_choice, None], object)[first]
        return names

    def answers(
        self, alike: QueryArrays, hops: Hops, max_facts: int = UNLIMITED
    ) -> Ragged:
        r"""The answers of queries of one layout, if exactly these hops take
        missing facts."""
        shape = alike.take(np.arange(min(1, alike.size)))
        if shape.size == 0:
            return Ragged.concat([])
        is_hop = shape.op == Operator.PROJECTION
        copy = 2 * (is_hop & (shape.num_negations() > 0))
        copy[list(hops)] = 1
        args = alike.arg.reshape(alike.size, -1) + copy * self.num_relations
        return exact_answers(
            self.index, alike._replace(arg=args.ravel()), max_facts
        )

    def _first_proof(
        self, alike: QueryArrays, answers: Ragged, choices: Sequence[Hops]
    ) -> np.ndarray:
        r"""The number of the first choice that proves each answer, or -1."""
        first = np.full(len(answers.values), -1)
        for number, hops in enumerate(choices):
            rows = np.flatnonzero(answers.where(first < 0).counts)
            if len(rows) == 0:
                break
            proven = self.answers(alike.take(rows), hops)
            places, _ = positions(answers.ptr, rows)
            places = places[
                are_among(answers.take(rows), proven, self.num_nodes)
            ]
            first[places[first[places] < 0]] = number
        return first


def reductions(shape: QueryArrays) -> dict[str, list[Hops]]:
    r"""A query's reduced shapes, each with the choices of hops that leave it.
    Those with fewer hops come first, and then the shallower ones."""
    reduced = {hops: _reduced(shape, hops) for hops in _choices(shape)}
    trees = {hops: tree for hops, tree in reduced.items() if tree is not None}
    found: dict[str, list[Hops]] = {}
    for hops in sorted(trees, key=lambda hops: _difficulty(trees[hops])):
        name = shape_names(tree_arrays(trees[hops]))[0]
        found.setdefault(name, []).append(hops)
    return found


def whole_unions(queries: QueryArrays) -> QueryArrays:
    r"""Requires every branch of the unions outside a negation to hold. The
    queries have one layout."""
    shape = queries.take(np.arange(min(1, queries.size)))
    is_union = (shape.op == Operator.DISJUNCTION) & (
        shape.num_negations() == 0
    )
    op = np.where(is_union, Operator.CONJUNCTION, shape.op)
    return queries._replace(op=np.tile(op, queries.size))


def _by_shape(
    queries: QueryArrays, answers: Ragged
) -> Iterator[tuple[QueryArrays, QueryArrays, np.ndarray, Ragged]]:
    r"""Yields one query of each layout, all that have it, the places of their
    answers, and those answers."""
    for tree, rows in by_shape(queries):
        places, _ = positions(answers.ptr, rows)
        yield tree_arrays(tree), queries.take(rows), places, answers.take(rows)


def _choices(shape: QueryArrays) -> Iterator[Hops]:
    r"""All subsets of the hops outside negations, smallest first."""
    is_counted = (shape.op == Operator.PROJECTION) & (
        shape.num_negations() == 0
    )
    hops = np.flatnonzero(is_counted).tolist()
    if len(hops) > MAX_HOPS:
        raise ValueError(
            f'Missing facts are counted for queries of up to {MAX_HOPS} hops '
            f'(got {len(hops)})'
        )
    for count in range(len(hops) + 1):
        yield from combinations(hops, count)


def _reduced(shape: QueryArrays, hops: Hops) -> Tree | None:
    r"""Returns none if known facts alone give the answer."""
    stack: list[Tree | None] = []
    for place, (op, arg) in enumerate(zip(shape.op, shape.arg, strict=True)):
        first = len(stack) - arity(op, arg)
        left = [tree for tree in stack[first:] if tree is not None]
        if place in hops:
            source = left[0] if left else node(Operator.ANCHOR)
            left = [node(Operator.PROJECTION, source, arg=0)]
        elif op == Operator.DISJUNCTION:
            left = [any_of(left)] if len(left) == arg else []
        elif op == Operator.CONJUNCTION:
            left = [
                part
                for tree in left
                for part in (tree.operands if tree.op == op else [tree])
            ]
        stack[first:] = [all_of(left) if left else None]
    return stack[0]


def _difficulty(tree: Tree) -> tuple[int, int]:
    r"""The number of hops, and that of the longest chain of them."""
    below = [_difficulty(operand) for operand in tree.operands]
    own = int(tree.op == Operator.PROJECTION)
    return (
        own + sum(count for count, _ in below),
        own + max((depth for _, depth in below), default=0),
    )
