r"""What the stated facts say about a slot: an entity and a relation.

The features tell whether the entity is in the relation's domain, which for an
inverse is its range, and whether it is likely to have one more such fact.
"""

import numpy as np

from .._compiled import compiled
from ..graph import Adjacency, find_slot
from ._kinds import MAX_COUNT, EntityKinds

NUM_SLOT_FEATURES = 17
# Other modules read these three columns. They are the logs of the facts that a
# slot would lack if as many were missing as stated, of the facts that it has,
# and of the lowest share of similar entities that have any.
LOG_PRIOR_MISSING, LOG_COUNT, LOG_DOMAIN_SHARE = 0, 1, 11
_IS_EMPTY, _FIRST_SHARE = 2, 10
# Two relations exclude each other if no entity has both, although by chance
# the sources of this many facts would.
_MIN_EXPECTED_OVERLAP = 100
# Of a hub's groups of peers, an even sample of about this many counts.
_MAX_GROUPS = 4096


def slot_features(
    index: Adjacency, kinds: EntityKinds, slots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    r"""Returns features of shape :math:`(S, F)`. None but the counts depends
    on whether the entity itself has the relation.

    Also marks the slots outside their relation's domain, whose entity has a
    relation that excludes it. Slots of one relation are fastest side by side.
    """
    features = np.empty((len(slots), NUM_SLOT_FEATURES), np.float32)
    is_outside = np.empty(len(slots), bool)
    slots = np.ascontiguousarray(slots, np.int64)
    _describe(index, kinds, slots, features, is_outside)
    np.log(features, out=features)
    features[:, _IS_EMPTY] = features[:, LOG_COUNT] == 0
    return features, is_outside


@compiled(nogil=True, error_model='numpy')
def _describe(
    index: Adjacency,
    kinds: EntityKinds,
    slots: np.ndarray,
    out: np.ndarray,
    is_outside: np.ndarray,
) -> None:
    r"""Writes the numbers of which the features are the logs."""
    node_ptr, slot_ptr = index.node_ptr, index.slot_ptr
    # For each kind: its members that have the relation, and their facts.
    tally = np.zeros((len(kinds.size), 2), np.float32)
    # `more[k]` is the smoothed share of slots with at least k facts that have
    # more than k.
    more, current, listed = np.ones(MAX_COUNT + 1), -1, (0, 0)
    for row in range(len(slots)):
        node, relation = slots[row, 0], slots[row, 1]
        if relation != current:
            for at in range(*listed):
                tally[kinds.kind[at], 0] = tally[kinds.kind[at], 1] = 0
            current = relation
            listed = kinds.ptr[relation], kinds.ptr[relation + 1]
            for at in range(*listed):
                tally[kinds.kind[at], 0] = kinds.having[at]
                tally[kinds.kind[at], 1] = kinds.total[at]
            for k in range(MAX_COUNT):
                more[k] = (kinds.at_least[relation, k + 1] + 0.1) / (
                    kinds.at_least[relation, k] + 1
                )
        start, end = find_slot(index, node, relation)
        count = end - start
        is_outside[row] = _write_shares(
            index, kinds, node, relation, count, tally, out, row
        )
        # As in Good-Turing estimation, a slot with k facts may be one with
        # k + 1 that lost any of them. An empty slot gets its odds of being in
        # the relation's domain.
        domain = min(out[row, _FIRST_SHARE + 1], out[row, _FIRST_SHARE + 5])
        further = more[min(count, MAX_COUNT)]
        prior = (count + 1) * further if count else domain / (1.1 - domain)
        first, last = node_ptr[node], node_ptr[node + 1]
        start, end = find_slot(index, node, relation ^ 1)
        usual = kinds.num_facts[relation] / max(1, kinds.size[relation])
        out[row, 0], out[row, 1], out[row, 2] = prior, 1 + count, 1
        out[row, 3] = further
        out[row, 4] = 1 + slot_ptr[last] - slot_ptr[first] - count
        out[row, 5] = 1 + last - first - min(count, 1)
        out[row, 6], out[row, 7] = 1 + end - start, 1 + usual
        out[row, 8], out[row, 9] = more[0], more[1]


@compiled(allocates=False, error_model='numpy', forceinline=True)
def _write_shares(
    index: Adjacency,
    kinds: EntityKinds,
    node: int,
    relation: int,
    count: int,
    tally: np.ndarray,
    out: np.ndarray,
    row: int,
) -> bool:
    r"""Writes the share of similar entities that have the relation, and
    returns whether the entity is outside its domain.

    First come the highest, lowest and mean share among the entities that have
    one of its other relations. Then come its peers' mean number of facts, and
    the three shares among its groups of peers.
    """
    num_nodes, sources = len(index.node_ptr) - 1, kinds.size[relation]
    # In each share, the overall one takes the place of the entity itself.
    overall = (sources + 0.1) / (num_nodes + 1)
    own, is_outside = overall - min(count, 1), False
    highest, lowest, summed, seen = 0.0, 1.0, 0.0, 0
    for slot in range(index.node_ptr[node], index.node_ptr[node + 1]):
        kind = np.uint32(index.relation[slot])
        if kind != relation:
            share = (tally[kind, 0] + own) / kinds.size[kind]
            highest, lowest = max(highest, share), min(lowest, share)
            summed, seen = summed + share, seen + 1
            is_outside |= (tally[kind, 0] == 0) & (
                kinds.num_facts[kind] * sources
                >= _MIN_EXPECTED_OVERLAP * num_nodes
            )
    shares = (
        (highest, lowest, summed / seen)
        if seen
        else (overall, overall, overall)
    )
    for column in range(3):
        out[row, _FIRST_SHARE + column] = shares[column]

    highest, lowest, summed, facts, seen = 0.0, 1.0, 0.0, 0.0, 0
    first, last = kinds.group_ptr[node], kinds.group_ptr[node + 1]
    for at in range(first, last, 1 + (last - first) // _MAX_GROUPS):
        kind = np.uint32(kinds.groups[at])
        if kinds.relation[kind] != relation:
            each = 1 / kinds.size[kind]
            share = (tally[kind, 0] + own) * each
            highest, lowest = max(highest, share), min(lowest, share)
            summed, seen = summed + share, seen + 1
            facts += (tally[kind, 1] - count + overall) * each
    if seen:
        shares = highest, lowest, summed / seen
    out[row, _FIRST_SHARE + 3] = facts / seen if seen else shares[2]
    for column in range(3):
        out[row, _FIRST_SHARE + 4 + column] = shares[column]
    return is_outside
