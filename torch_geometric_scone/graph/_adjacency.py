r"""The index through which all of the library reads stated facts."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._compiled import compiled
from .._ragged import Ragged, offsets, positions


class Adjacency(NamedTuple):
    r"""Facts and their inverses, indexed in space linear in their number.

    A *slot* is a (head, relation) pair that has facts. Head ``h`` owns slots
    ``node_ptr[h]:node_ptr[h + 1]``, sorted by ``relation``, and slot ``s`` has
    the sorted tails ``tail[slot_ptr[s]:slot_ptr[s + 1]]``.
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

    def check(
        self, num_nodes: int, num_relations: int, num_facts: int
    ) -> None:
        r"""Checks arrays from a file, since the kernels check no bounds."""
        parts = [
            (self.node_ptr, num_nodes, self.relation, num_relations),
            (self.slot_ptr, len(self.relation), self.tail, num_nodes),
        ]
        if len(self.tail) != 2 * num_facts or not all(
            ptr.shape == (num_rows + 1,)
            and (ptr[0], ptr[-1]) == (0, len(values))
            and (ptr[1:] >= ptr[:-1]).all()
            and 0 <= values.min() <= values.max() < limit
            for ptr, num_rows, values, limit in parts
        ):
            raise ValueError('it is no index of these facts')

    @property
    def num_nodes(self) -> int:
        return len(self.node_ptr) - 1

    @property
    def fact_ptr(self) -> np.ndarray:
        r"""Where each head's facts start in ``tail``."""
        return self.slot_ptr[self.node_ptr]

    @property
    def degree(self) -> np.ndarray:
        return np.diff(self.fact_ptr)

    @property
    def slot_head(self) -> np.ndarray:
        return np.arange(self.num_nodes).repeat(np.diff(self.node_ptr))

    @property
    def slot_size(self) -> np.ndarray:
        return np.diff(self.slot_ptr)

    def slots(self, index: np.ndarray) -> np.ndarray:
        r"""Returns the (head, relation) of the given slots."""
        head = np.searchsorted(self.node_ptr, index, side='right') - 1
        return np.stack([head, self.relation[index]], axis=1)

    def slots_by_relation(self, num_relations: int) -> Ragged:
        counts = np.bincount(self.relation, minlength=num_relations)
        return Ragged(np.argsort(self.relation, stable=True), offsets(counts))

    def tails(self, head: int, relation: int) -> np.ndarray:
        return self.tail[slice(*find_slot(self, int(head), int(relation)))]

    def counts(
        self, relation: int, heads: np.ndarray | None = None
    ) -> np.ndarray:
        r"""How many facts of a relation leave some entities, or else each."""
        if heads is None:
            heads = np.arange(self.num_nodes)
        return _count_facts(self, int(relation), np.array(heads, np.int64))

    def num_loops(self, num_relations: int) -> np.ndarray:
        r"""How many facts of each relation link an entity to itself."""
        return _count_loops(self, num_relations)

    def degree_of(self, entities: np.ndarray) -> np.ndarray:
        first, last = self.node_ptr[entities], self.node_ptr[entities + 1]
        return self.slot_ptr[last] - self.slot_ptr[first]

    def are_stated(self, facts: np.ndarray) -> np.ndarray:
        return _are_stated(self, np.ascontiguousarray(facts, np.int64))

    def edges(
        self, relation: int, sources: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        r"""The two ends of a relation's facts, from the given sources in
        their order, or else from all."""
        if sources is None:
            sources = self.slots(np.flatnonzero(self.relation == relation))
            sources = sources[:, 0]
        return _edges(self, int(relation), np.array(sources, np.int64))

    def leaving(
        self, sources: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        r"""The heads, relations and tails of the facts of the given sources,
        or else of all facts in the order of ``tail``."""
        if sources is None:
            sizes = self.slot_size
            heads = self.slot_head.repeat(sizes)
            return heads, self.relation.repeat(sizes), self.tail
        slots, first_slot = positions(self.node_ptr, sources)
        cells, ptr = positions(self.slot_ptr, slots)
        heads = sources.repeat(np.diff(ptr[first_slot]))
        relations = self.relation[slots].repeat(np.diff(ptr))
        return heads, relations, self.tail[cells]

    def relations_of(self, entities: np.ndarray) -> np.ndarray:
        r"""The relations of the facts that leave any of the entities."""
        slots, _ = positions(self.node_ptr, entities)
        return np.flatnonzero(np.bincount(self.relation[slots]))

    def matrix(self, relation: int) -> sparse.csr_array:
        r"""A relation's facts, with a row for each head."""
        heads, tails = self.edges(relation)
        size = self.num_nodes
        ptr = offsets(np.bincount(heads, minlength=size))
        ones = np.ones(len(tails), np.float32)
        return sparse.csr_array((ones, tails, ptr), (size, size))

    def slot_matrix(self) -> sparse.csr_array:
        r"""The tails of each slot, with a row for each."""
        ones = np.ones(len(self.tail), np.float32)
        shape = len(self.relation), self.num_nodes
        return sparse.csr_array((ones, self.tail, self.slot_ptr), shape)

    def incidence(
        self, num_relations: int, entities: np.ndarray | None = None
    ) -> sparse.csr_array:
        r"""Which relations each of some entities has, or else each of all."""
        rows = Ragged(self.relation, self.node_ptr)
        relations, ptr = rows if entities is None else rows.take(entities)
        shape = len(ptr) - 1, num_relations
        return sparse.csr_array(
            (np.ones(len(relations)), relations, ptr), shape
        )


@compiled(nogil=True, inline='always')
def find_slot(index: Adjacency, head: int, relation: int) -> tuple[int, int]:
    r"""Where ``index.tail`` holds the tails of a head and a relation."""
    low, end = index.node_ptr[head], index.node_ptr[head + 1]
    high = end
    while low < high:
        middle = (low + high) >> 1
        if index.relation[middle] < relation:
            low = middle + 1
        else:
            high = middle
    if low < end and index.relation[low] == relation:
        return index.slot_ptr[low], index.slot_ptr[low + 1]
    return 0, 0


@compiled(nogil=True)
def _count_facts(
    index: Adjacency, relation: int, heads: np.ndarray
) -> np.ndarray:
    counts = np.empty(len(heads), np.int64)
    for at, head in enumerate(heads):
        start, end = find_slot(index, head, relation)
        counts[at] = end - start
    return counts


@compiled(nogil=True)
def _count_loops(index: Adjacency, num_relations: int) -> np.ndarray:
    counts = np.zeros(num_relations, np.int64)
    for head in range(len(index.node_ptr) - 1):
        for slot in range(index.node_ptr[head], index.node_ptr[head + 1]):
            for fact in range(index.slot_ptr[slot], index.slot_ptr[slot + 1]):
                counts[index.relation[slot]] += index.tail[fact] == head
    return counts


@compiled(nogil=True)
def _are_stated(index: Adjacency, facts: np.ndarray) -> np.ndarray:
    found = np.zeros(len(facts), np.bool_)
    for row in range(len(facts)):
        start, end = find_slot(index, facts[row, 0], facts[row, 1])
        place = start + np.searchsorted(index.tail[start:end], facts[row, 2])
        found[row] = place < end and index.tail[place] == facts[row, 2]
    return found


@compiled(nogil=True)
def _edges(
    index: Adjacency, relation: int, sources: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    count = 0
    for source in sources:
        start, end = find_slot(index, source, relation)
        count += end - start
    heads, tails = np.empty(count, np.int64), np.empty(count, np.int64)
    count = 0
    for source in sources:
        start, end = find_slot(index, source, relation)
        for fact in range(start, end):
            heads[count], tails[count] = source, index.tail[fact]
            count += 1
    return heads, tails
