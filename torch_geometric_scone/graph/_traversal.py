r"""Exact answers, by a stack machine over sets of entities.

A set is a run of one shared buffer. Negation only flips its flag, so that the
usual ``a & ~b`` never lists the entities outside ``b``.
"""

import numpy as np

from .._compiled import compiled, reserve
from .._ragged import Ragged
from ..query import MAX_OPERATORS, Operator, QueryArrays
from ._adjacency import Adjacency, find_slot

UNLIMITED = 2**62


def exact_answers(
    adjacency: Adjacency, queries: QueryArrays, max_facts: int = UNLIMITED
) -> Ragged:
    r"""Answers well-formed queries, each in no particular order. One that
    would read more than ``max_facts`` facts is given no answers."""
    return answers_within(adjacency, queries, max_facts, UNLIMITED, 0)[0]


def answers_within(
    adjacency: Adjacency,
    queries: QueryArrays,
    max_facts: int,
    total: int,
    lean_facts: int,
) -> tuple[Ragged, int]:
    r"""Once the queries have read ``total`` facts, each may read only
    ``lean_facts``. Also returns what is left of the total."""
    values, ptr, left = _answer(
        adjacency, *queries, max_facts, total, lean_facts
    )
    return Ragged(values, ptr), left


def difference(a: Ragged, b: Ragged, num_nodes: int) -> Ragged:
    r"""Returns, row by row, the entities of ``a`` that are not in ``b``."""
    return a.where(~are_among(a, b, num_nodes))


def are_among(a: Ragged, b: Ragged, num_nodes: int) -> np.ndarray:
    r"""Marks the entities of ``a`` that the same row of ``b`` has too."""
    return _are_among(*a, *b, num_nodes)


@compiled(nogil=True, allocates=False)
def _complement(
    buffer: np.ndarray, start: int, end: int, tally: np.ndarray
) -> int:
    for i in range(start, end):
        tally[buffer[i]] = 1
    end = start
    for entity in range(len(tally)):
        if tally[entity] == 0:
            buffer[end] = entity
            end += 1
        tally[entity] = 0
    return end


@compiled(nogil=True, allocates=False)
def _follow(
    graph: Adjacency,
    wanted: int,
    buffer: np.ndarray,
    start: int,
    end: int,
    tally: np.ndarray,
    budget: int,
) -> tuple[int, int]:
    r"""Replaces a set by its image. Returns its end and the budget left."""
    tail, found = graph.tail, end
    for i in range(start, end):
        first, last = find_slot(graph, buffer[i], wanted)
        budget -= last - first
        if budget < 0:
            break
        # Unsigned places spare numba its test for negative ones.
        for fact in range(np.uint64(first), np.uint64(last)):
            entity = np.uint32(tail[fact])
            buffer[np.uint64(found)] = entity
            found += 1 - tally[entity]
            tally[entity] = 1
    for i in range(found - end):
        entity = np.uint32(buffer[np.uint64(end + i)])
        tally[entity], buffer[np.uint64(start + i)] = 0, entity
    return start + found - end, budget


@compiled(nogil=True, allocates=False)
def _join(
    buffer: np.ndarray,
    starts: np.ndarray,
    negated: np.ndarray,
    is_union: bool,
    tally: np.ndarray,
) -> tuple[int, bool]:
    r"""Intersects sets in place; a union is the dual. Returns the result's
    end and flag."""
    required = 0
    for j in range(len(negated)):
        vote = 1 if negated[j] == is_union else -1
        required += vote > 0
        for i in range(starts[j], starts[j + 1]):
            tally[buffer[i]] += vote
    end = starts[0]
    for i in range(starts[0], starts[-1]):
        entity = buffer[i]
        if tally[entity] == required if required else tally[entity] != 0:
            buffer[end] = entity
            end += 1
        tally[entity] = 0
    return end, (required == 0) != is_union


@compiled(nogil=True)
def _answer(
    graph: Adjacency,
    op: np.ndarray,
    arg: np.ndarray,
    ptr: np.ndarray,
    max_facts: int,
    total: int,
    lean_facts: int,
) -> tuple[np.ndarray, np.ndarray, int]:
    tally = np.zeros(len(graph.node_ptr) - 1, np.int16)
    # Finished answers stay at the bottom of the buffer, under the stack.
    buffer = np.empty(0, np.int32)
    answer_ptr = np.zeros(len(ptr), np.int64)
    starts = np.empty(MAX_OPERATORS + 1, np.int64)
    negated = np.empty(MAX_OPERATORS, np.bool_)
    for query in range(len(ptr) - 1):
        allowed = max_facts if total > 0 else lean_facts
        top, budget, starts[0] = 0, allowed, answer_ptr[query]
        for i in range(ptr[query], ptr[query + 1]):
            end = starts[top]
            buffer = reserve(buffer, end, 2 * len(tally) + 1)
            if op[i] == Operator.ANCHOR:
                buffer[end], negated[top] = arg[i], False
                top, end = top + 1, end + 1
            elif op[i] == Operator.EVERYTHING:
                negated[top] = True
                top += 1
            elif op[i] == Operator.NEGATION:
                negated[top - 1] = not negated[top - 1]
            elif op[i] == Operator.PROJECTION:
                if negated[top - 1]:
                    end = _complement(buffer, starts[top - 1], end, tally)
                    negated[top - 1] = False
                end, budget = _follow(
                    graph, arg[i], buffer, starts[top - 1], end, tally, budget
                )
                if budget < 0:
                    break
            else:
                first = top - arg[i]
                end, negated[first] = _join(
                    buffer,
                    starts[first : top + 1],
                    negated[first:top],
                    op[i] == Operator.DISJUNCTION,
                    tally,
                )
                top = first + 1
            starts[top] = end
        total -= allowed - max(0, budget)
        if budget < 0:
            starts[1] = starts[0]
        elif negated[0]:
            starts[1] = _complement(buffer, starts[0], starts[1], tally)
        answer_ptr[query + 1] = starts[1]
    return buffer[: answer_ptr[-1]].copy(), answer_ptr, total


@compiled(nogil=True)
def _are_among(
    a: np.ndarray,
    a_ptr: np.ndarray,
    b: np.ndarray,
    b_ptr: np.ndarray,
    num_nodes: int,
) -> np.ndarray:
    last_row_in_b = np.full(num_nodes, -1)
    found = np.empty(len(a), np.bool_)
    for row in range(len(a_ptr) - 1):
        for entity in b[b_ptr[row] : b_ptr[row + 1]]:
            last_row_in_b[entity] = row
        for place in range(a_ptr[row], a_ptr[row + 1]):
            found[place] = last_row_in_b[a[place]] == row
    return found
