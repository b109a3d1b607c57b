r"""Fills a query shape with ids, by walking backwards from an answer."""

import numpy as np

from .._compiled import compiled
from ..query import Operator
from ._adjacency import Adjacency


def ground(
    adjacency: Adjacency,
    op: np.ndarray,
    arg: np.ndarray,
    attempts: int,
    rng: np.random.Generator,
    among: np.ndarray | None = None,
) -> np.ndarray:
    r"""Returns the arguments of one query per walk that succeeds. The walks
    start from the entities ``among``, or else from any."""
    # Two draws a node, made here so that a seed means the same everywhere.
    draws = rng.random((attempts, len(op), 2))
    # Node 0 is an anchor, which needs no draw of its own.
    count = adjacency.num_nodes if among is None else len(among)
    starts = (draws[:, 0, 0] * count).astype(np.int64)
    if among is not None:
        starts = among[starts]
    return _ground(*adjacency, op, arg, starts, draws)


@compiled(nogil=True, allocates=False)
def _siblings_differ(
    op: np.ndarray, arg: np.ndarray, starts: np.ndarray
) -> bool:
    top = 0
    for i in range(len(op)):
        if op[i] == Operator.ANCHOR:
            starts[top] = i
            top += 1
        elif op[i] >= Operator.CONJUNCTION:
            starts[top] = i
            for a in range(top - arg[i], top):
                size = starts[a + 1] - starts[a]
                for b in range(a + 1, top):
                    same = size == starts[b + 1] - starts[b]
                    for j in range(size if same else 0):
                        x, y = starts[a] + j, starts[b] + j
                        same = same and op[x] == op[y] and arg[x] == arg[y]
                    if same:
                        return False
            top -= arg[i] - 1
    return True


@compiled(nogil=True)
def _ground(
    node_ptr: np.ndarray,
    relation: np.ndarray,
    slot_ptr: np.ndarray,
    tail: np.ndarray,
    op: np.ndarray,
    arg: np.ndarray,
    starts: np.ndarray,
    draws: np.ndarray,
) -> np.ndarray:
    out = np.empty((len(draws), len(op)), np.int64)
    # Per open branch: the entity it must reach, and the relation taken next.
    target = np.empty(len(op) + 1, np.int64)
    onward = np.empty(len(op) + 1, np.int64)
    done = 0
    for walk, draw in enumerate(draws):
        top = 0
        target[0], onward[0] = starts[walk], -1
        for i in range(len(op) - 1, -1, -1):
            out[done, i] = arg[i]
            if op[i] == Operator.ANCHOR:
                out[done, i] = target[top]
                top -= 1
            elif op[i] == Operator.PROJECTION:
                # A relation enters an entity where its inverse leaves it.
                first, last = node_ptr[target[top]], node_ptr[target[top] + 1]
                barred = last
                for slot in range(first, last if onward[top] >= 0 else first):
                    if relation[slot] == onward[top]:
                        barred = slot
                choices = last - first - (barred < last)
                if choices == 0:
                    break
                slot = first + int(draw[i, 0] * choices)
                slot += slot >= barred
                sources = slot_ptr[slot + 1] - slot_ptr[slot]
                target[top] = tail[slot_ptr[slot] + int(draw[i, 1] * sources)]
                onward[top] = out[done, i] = relation[slot] ^ 1
            elif op[i] != Operator.NEGATION:
                for branch in range(top, top + arg[i]):
                    target[branch], onward[branch] = target[top], -1
                top += arg[i] - 1
        if top < 0 and _siblings_differ(op, out[done], target):
            done += 1
    return out[:done]
