r"""Groups of similar entities, and how many of each have each relation."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._ragged import Ragged
from ..graph import Adjacency

# The targets of one slot, such as the members of a class, are peers if there
# are more than this many.
_MIN_PEERS = 4
# Only the largest groups of peers count, so that there are at most this many
# pairs of a group and a relation.
_MAX_PAIRS = 2**25
# Entities with more facts of a relation than this are counted together.
MAX_COUNT = 12
# An empty slot is likely if, for each relation of its entity, this share of
# the entities with that relation has the slot's relation too.
_LIKELY_SHARE = 0.1


class EntityKinds(NamedTuple):
    r"""Kind ``r`` holds the entities that have the relation ``r``. After the
    relations, each kind holds the *peers* that the ``slot`` leads to.

    A kind has ``size`` members, which all have its ``relation``. Entity ``e``
    is in the groups of peers ``groups[group_ptr[e]:group_ptr[e + 1]]``.
    The positions ``ptr[r]:ptr[r + 1]`` list each ``kind`` in which the
    relation occurs, in order, with the number of members ``having`` it and
    their ``total`` of facts. ``at_least[r, k]`` entities have ``k`` or more
    facts of a relation, which has ``num_facts`` in all.
    """

    size: np.ndarray
    relation: np.ndarray
    slot: np.ndarray
    group_ptr: np.ndarray
    groups: np.ndarray
    ptr: np.ndarray
    kind: np.ndarray
    having: np.ndarray
    total: np.ndarray
    at_least: np.ndarray
    num_facts: np.ndarray

    @staticmethod
    def of(index: Adjacency, num_relations: int) -> 'EntityKinds':
        sizes = index.slot_size
        slot = np.flatnonzero(sizes > _MIN_PEERS)
        largest = np.argsort(-sizes[slot], stable=True)
        slot = np.sort(slot[largest[: _MAX_PAIRS // num_relations]])
        peers = Ragged(index.tail, index.slot_ptr).take(slot)
        in_group = sparse.csc_array(
            (np.ones(len(peers.values), np.float32), *peers),
            (index.num_nodes, len(slot)),
        ).tocsr()
        has = index.incidence(num_relations).astype(np.float32)
        in_kind = sparse.hstack([has, in_group], 'csr')
        having = (has.T.tocsr() @ in_kind).sorted_indices()
        has.data[:] = sizes
        total = (has.T.tocsr() @ in_kind).sorted_indices()

        width = MAX_COUNT + 2
        exactly = np.bincount(
            index.relation * width + sizes.clip(max=MAX_COUNT),
            minlength=num_relations * width,
        ).reshape(-1, width)
        at_least = exactly[:, ::-1].cumsum(axis=1)[:, ::-1].copy()
        at_least[:, 0] = index.num_nodes
        return EntityKinds(
            size=np.append(at_least[:, 1], sizes[slot]),
            relation=np.append(range(num_relations), index.relation[slot] ^ 1),
            slot=slot,
            group_ptr=in_group.indptr.astype(np.int64),
            groups=in_group.indices.astype(np.int32) + num_relations,
            ptr=having.indptr.astype(np.int64),
            kind=having.indices.astype(np.int32),
            having=having.data,
            total=total.data,
            at_least=at_least,
            num_facts=np.bincount(index.relation, sizes, num_relations),
        )

    @property
    def num_relations(self) -> int:
        return len(self.ptr) - 1

    def members(self, index: Adjacency, kinds: np.ndarray) -> np.ndarray:
        r"""Marks the entities that are in any of some kinds."""
        count = self.num_relations
        is_member = np.zeros(index.num_nodes, bool)
        slots = np.flatnonzero(np.isin(index.relation, kinds[kinds < count]))
        is_member[index.slots(slots)[:, 0]] = True
        slots = self.slot[kinds[kinds >= count] - count]
        is_member[Ragged(index.tail, index.slot_ptr).take(slots).values] = True
        return is_member

    def likely_slots(
        self, index: Adjacency, entities: np.ndarray, relations: np.ndarray
    ) -> np.ndarray:
        r"""Of the slots of some entities and relations, returns those that
        have facts or are likely to, by relation. Most others have an entity of
        quite another kind, and a large graph has too many to look at."""
        count = self.num_relations
        shares = self.having / self.size[self.kind]
        suggests = sparse.csr_array(
            (shares >= _LIKELY_SHARE, self.kind, self.ptr),
            (count, len(self.size)),
        )[relations, :count].T.tocsr()
        suggests.eliminate_zeros()
        has = index.incidence(count, entities)
        votes = has @ suggests
        needed = np.diff(has.indptr).repeat(np.diff(votes.indptr))
        votes.data = votes.data == needed
        likely = votes + has[:, relations].astype(bool)
        column, row = likely.T.tocsr().nonzero()
        return np.column_stack([entities[row], relations[column]])
