r"""Estimates the denominator of the ComplEx's softmax for any slots.

The exact one would cost a score for every entity. This sums only the slot's
stated targets and the relation's commonest targets, which are called
*landmarks*.
"""

import numpy as np

from .._compiled import compiled, prefer_wide_vectors
from ..graph import Adjacency, find_slot

NUM_LANDMARKS = 16
_NO_SCORE = -28.0
# Of a hub's stated targets, an even sample of about this many is summed.
_MAX_STATED = 1024
# Sums over dimensions may be reordered into vector lanes.
_FAST = {'contract', 'reassoc', 'nsz'}


@compiled(nogil=True)
def commonest_targets(
    index: Adjacency, num_relations: int, count: int
) -> np.ndarray:
    r"""Returns so many targets of each relation, the commonest first. Of
    equally common ones, the lower id wins."""
    targets = np.empty((num_relations, count), np.int64)
    sizes = np.zeros((num_relations, count), np.int64)
    for node in range(len(index.node_ptr) - 1):
        for slot in range(index.node_ptr[node], index.node_ptr[node + 1]):
            relation, at = index.relation[slot] ^ 1, count - 1
            size = index.slot_ptr[slot + 1] - index.slot_ptr[slot]
            if size <= sizes[relation, at]:
                continue
            while at > 0 and sizes[relation, at - 1] < size:
                sizes[relation, at] = sizes[relation, at - 1]
                targets[relation, at] = targets[relation, at - 1]
                at -= 1
            sizes[relation, at], targets[relation, at] = size, node
    for relation in range(num_relations):
        node = 0
        for at in range(count):
            while sizes[relation, at] == 0:
                start, end = find_slot(index, node, relation ^ 1)
                if start == end:
                    sizes[relation, at], targets[relation, at] = 1, node
                node += 1
    return targets


@compiled(nogil=True, fastmath=_FAST)
def softmax_terms(
    index: Adjacency,
    entities: np.ndarray,
    relations: np.ndarray,
    commonest: np.ndarray,
    slots: np.ndarray,
) -> np.ndarray:
    r"""Returns for each slot the log of the sum over its stated targets, and
    then the scores of the landmarks that are not among those."""
    prefer_wide_vectors()
    width, count = entities.shape[1], min(NUM_LANDMARKS, commonest.shape[1])
    out = np.full((len(slots), 1 + NUM_LANDMARKS), -np.inf, np.float32)
    # A source's embedding times a landmark's key is their fact's score.
    keys = np.zeros((NUM_LANDMARKS, width), np.float32)
    query, current = np.empty(width, np.float32), -1
    for row in range(len(slots)):
        x, relation = entities[slots[row, 0]], slots[row, 1]
        factor = relations[relation]
        if relation != current:
            current = relation
            for at in range(count):
                landmark = entities[commonest[relation, at]]
                _multiply(factor, landmark, -1, keys[at])
        for at in range(0, NUM_LANDMARKS, 4):  # Four share each load of x.
            a = b = c = d = np.float32(0)
            for i in range(width):
                a, b = a + x[i] * keys[at, i], b + x[i] * keys[at + 1, i]
                c, d = c + x[i] * keys[at + 2, i], d + x[i] * keys[at + 3, i]
            out[row, at + 1], out[row, at + 2] = a, b
            out[row, at + 3], out[row, at + 4] = c, d
        for at in range(count, NUM_LANDMARKS):
            out[row, 1 + at] = -np.inf
        start, end = find_slot(index, slots[row, 0], relation)
        if start == end:
            continue
        stated = index.tail[start:end]
        for at in range(count):
            place = np.searchsorted(stated, commonest[relation, at])
            if stated[min(place, len(stated) - 1)] == commonest[relation, at]:
                out[row, 1 + at] = _NO_SCORE
        _multiply(x, factor, 1, query)
        stride, total = 1 + len(stated) // _MAX_STATED, -np.inf
        for target in stated[::stride]:
            score = np.float32(0)
            for i in range(width):
                score += query[i] * entities[target, i]
            total = np.logaddexp(total, score)
        out[row, 0] = total + np.log(stride)
    return out


@compiled(nogil=True, allocates=False, fastmath=_FAST)
def _multiply(
    a: np.ndarray, b: np.ndarray, sign: int, out: np.ndarray
) -> None:
    r"""The complex product. With the sign -1, ``a`` is conjugated."""
    half = len(a) // 2
    a_imaginary, b_imaginary, imaginary = a[half:], b[half:], out[half:]
    for i in range(half):
        turn = np.float32(sign) * a_imaginary[i]
        out[i] = a[i] * b[i] - turn * b_imaginary[i]
        imaginary[i] = a[i] * b_imaginary[i] + turn * b[i]
