from typing import NamedTuple

import numpy as np

from .._ragged import offsets


class Adjacency(NamedTuple):
    r"""Facts and their inverses, indexed in space linear in their number.

    A *slot* is a (head, relation) pair that has facts. Head ``h`` owns slots
    ``node_ptr[h]:node_ptr[h + 1]``, sorted by ``relation``, and slot ``s`` has
    the tails ``tail[slot_ptr[s]:slot_ptr[s + 1]]``.
    """

    node_ptr: np.ndarray
    relation: np.ndarray
    slot_ptr: np.ndarray
    tail: np.ndarray

    @staticmethod
    def of(
        facts: np.ndarray, num_nodes: int, num_relations: int
    ) -> 'Adjacency':
        r"""Indexes distinct facts, given without their inverses."""
        head, relation, tail = facts.T
        sizes = (num_nodes, num_relations, num_nodes)
        keys = np.concatenate(
            [
                np.ravel_multi_index((head, relation, tail), sizes),
                np.ravel_multi_index((tail, relation ^ 1, head), sizes),
            ]
        )
        keys.sort()
        tails = (keys % num_nodes).astype(np.int32)
        keys //= num_nodes
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        heads, relations = np.divmod(keys[starts], num_relations)
        return Adjacency(
            node_ptr=offsets(np.bincount(heads, minlength=num_nodes)),
            relation=relations.astype(np.int32),
            slot_ptr=np.append(starts, len(keys)),
            tail=tails,
        )

    @property
    def num_nodes(self) -> int:
        return len(self.node_ptr) - 1

    def num_tails(self, head: int, relation: int) -> int:
        first, last = self.node_ptr[head : head + 2]
        slots = first + np.flatnonzero(self.relation[first:last] == relation)
        return int((self.slot_ptr[slots + 1] - self.slot_ptr[slots]).sum())

    def slots(self, index: np.ndarray) -> np.ndarray:
        r"""Returns the (head, relation) of the given slots."""
        head = np.searchsorted(self.node_ptr, index, side='right') - 1
        return np.stack([head, self.relation[index]], axis=1)


def by_relation(
    facts: np.ndarray, num_relations: int
) -> tuple[np.ndarray, np.ndarray]:
    r"""Returns an order of the facts, and where in it each relation starts.
    Inverses have no facts of their own, so relation ``r`` is at ``r // 2``."""
    counts = np.bincount(facts[:, 1] // 2, minlength=num_relations // 2)
    return np.argsort(facts[:, 1], kind='stable'), offsets(counts)
