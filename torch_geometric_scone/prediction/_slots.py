r"""What the stated facts say about a slot: an entity and a relation.

They tell whether the entity is of a kind that has the relation, which is its
domain or, for an inverse, its range, and whether it has room for another.
"""

import numpy as np

from .._compiled import compiled
from ..graph import Adjacency

NUM_SLOT_FEATURES = 17
# Three features are logs: of the facts that a slot would lack if as many were
# missing as stated, of those that it has, and of the lowest share of like
# entities that have any.
LACK, LOG_COUNT, DOMAIN = 0, 1, 11
# Entities with more facts of a relation than this are counted together.
_MAX_COUNT = 12
# Entities that share a fact, such as a class, are peers. Fewer say little.
_MIN_PEERS = 4


def slot_features(index: Adjacency, relation: int) -> np.ndarray:
    r"""Returns features of shape :math:`(N, F)`. None but the counts depends
    on whether the entity itself has the relation."""
    count, degree = index.counts(relation), index.degree
    is_empty, capped = count == 0, count.clip(max=_MAX_COUNT)
    exactly = np.bincount(capped, minlength=_MAX_COUNT + 2)
    at_least = exactly[::-1].cumsum()[::-1]
    more = (at_least[1:] + 0.1) / (at_least[:-1] + 1)
    more[-1] = 1
    likeness = _likeness(index, relation, count)

    # As Good and Turing reckon: a slot with k facts may be one of k + 1.
    domain = np.minimum(likeness[:, 1], likeness[:, 5])
    lack = np.where(
        is_empty, domain / (1.1 - domain), (count + 1) * more[capped]
    )
    num_slots = np.diff(index.node_ptr) - ~is_empty
    columns = [
        np.log(lack),
        np.log1p(count),
        is_empty,
        np.log(more[capped]),
        np.log1p(degree - count),
        np.log1p(num_slots),
        np.log1p(index.counts(relation ^ 1)),
        np.full(len(count), np.log1p(count.sum() / max(1, at_least[1]))),
        np.full(len(count), np.log(more[0])),
        np.full(len(count), np.log(more[1])),
    ]
    features = np.empty((len(count), NUM_SLOT_FEATURES), np.float32)
    features[:, : len(columns)] = np.array(columns, np.float32).T
    features[:, len(columns) :] = np.log(likeness)
    return features


@compiled(nogil=True)
def _likeness(
    index: Adjacency, relation: int, count: np.ndarray
) -> np.ndarray:
    r"""For each entity, the share of others like it that have the relation.

    Returns the highest, lowest and mean share among those with one of its
    other relations, the same among its peers, and its peers' mean count.
    """
    node_ptr, slot_ptr, tail = index.node_ptr, index.slot_ptr, index.tail
    size, has = len(count), np.minimum(count, 1)
    owners = np.zeros(index.relation.max() + 1)
    sharers = np.zeros(len(owners))
    for node in range(size):
        for slot in range(node_ptr[node], node_ptr[node + 1]):
            owners[index.relation[slot]] += 1
            sharers[index.relation[slot]] += has[node]

    overall = (has.sum() + 0.1) / (size + 1)
    # A lone case moves a share only half of the way from the overall one.
    out = np.zeros((size, 7), np.float32)
    out[:, 1], out[:, 5] = 1.0, 1.0
    groups = np.zeros((size, 2), np.float32)
    for node in range(size):
        for slot in range(node_ptr[node], node_ptr[node + 1]):
            other = np.uint32(index.relation[slot])
            if other != relation:
                share = (sharers[other] - has[node] + overall) / owners[other]
                out[node, 0] = max(out[node, 0], np.float32(share))
                out[node, 1] = min(out[node, 1], np.float32(share))
                out[node, 2] += np.float32(share)
                groups[node, 0] += np.float32(1)
            # Unsigned places spare numba its test for negative ones.
            start, end = (
                np.uint64(slot_ptr[slot]),
                np.uint64(slot_ptr[slot + 1]),
            )
            if end - start <= _MIN_PEERS or other == relation ^ 1:
                continue
            having, total = 0, 0
            for edge in range(start, end):
                own = count[np.uint32(tail[edge])]
                having, total = having + min(own, 1), total + own
            each, prior = np.float32(1 / (end - start)), np.float32(overall)
            for edge in range(start, end):
                peer = np.uint32(tail[edge])
                own = count[peer]
                part = (np.float32(having - min(own, 1)) + prior) * each
                out[peer, 3] += (np.float32(total - own) + prior) * each
                out[peer, 4] = max(out[peer, 4], part)
                out[peer, 5] = min(out[peer, 5], part)
                out[peer, 6] += part
                groups[peer, 1] += np.float32(1)

    for node in range(size):
        if groups[node, 0] == 0:
            out[node, :3] = overall
        else:
            out[node, 2] /= groups[node, 0]
        if groups[node, 1] == 0:
            out[node, 3] = out[node, 2]
            for column in range(3):
                out[node, 4 + column] = out[node, column]
        else:
            out[node, 3] /= groups[node, 1]
            out[node, 6] /= groups[node, 1]
    return out
