r"""Rules out facts between entities of the wrong kinds.

The networks see too few examples of a class or of an odd entity to learn this
reliably. An entity's kind is told by the other relations that it has.
"""

from functools import cache, partial

import numpy as np
from scipy import sparse

from .._compiled import compiled
from ..graph import Adjacency

# Where chance would give so many facts two relations, none is a rule.
_NO_COINCIDENCE = 100
# A target with so many sources is a class. Each gets one bit of a mask.
_MIN_MEMBERS, _MAX_CLASSES = 50, 64


class Kinds:
    def __init__(self, index: Adjacency, narrow: np.ndarray) -> None:
        self.narrow = narrow
        sizes = np.bincount(index.relation, index.slot_size)
        self.is_foreign = partial(
            _is_foreign, index, index.incidence(len(sizes)), sizes
        )
        self._classes = cache(partial(_classes, index))
        self._size = index.num_nodes

    def misfits(self, source: np.ndarray, relation: np.ndarray) -> np.ndarray:
        r"""The cells, in a row for each source, that would put an entity in a
        class of which no member has any of its relations."""
        cells = [np.empty(0, np.int64)]
        for own in np.unique(relation):
            narrow, rows = (
                self.narrow[own // 2],
                np.flatnonzero(relation == own),
            )
            classes, unlike = self._classes(narrow)
            bits = np.uint64(1) << np.arange(len(classes), dtype=np.uint64)
            if own == narrow:
                row, place = (unlike[source[rows], None] & bits).nonzero()
                cells.append(rows[row] * self._size + classes[place])
                continue
            for row, place in np.argwhere(source[rows, None] == classes):
                is_unlike = unlike & bits[place] > 0
                cells.append(rows[row] * self._size + is_unlike.nonzero()[0])
        return np.concatenate(cells)


def _is_foreign(
    index: Adjacency, owns: sparse.csr_array, sizes: np.ndarray, relation: int
) -> np.ndarray:
    r"""Marks the entities that are plainly outside a relation's domain: they
    have another relation that never comes with it, though it often could."""
    has = index.counts(relation) > 0
    excludes = sizes * has.mean() >= _NO_COINCIDENCE
    excludes[index.relations_of(np.flatnonzero(has))] = False
    return owns @ excludes > 0


def _classes(index: Adjacency, relation: int) -> tuple[np.ndarray, np.ndarray]:
    r"""Returns a relation's largest classes, and for each entity a mask of
    those whose members are all unlike it."""
    sizes = index.counts(relation ^ 1)
    classes = np.flatnonzero(sizes >= _MIN_MEMBERS)
    classes = classes[np.argsort(-sizes[classes], kind='stable')][
        :_MAX_CLASSES
    ]
    if len(classes) == 0:
        return classes, np.broadcast_to(np.uint64(0), len(sizes))
    member_of = np.zeros(len(sizes), np.uint64)
    for bit, target in enumerate(classes.tolist()):
        member_of[index.tails(target, relation ^ 1)] |= np.uint64(1 << bit)
    return classes, _unlike(index, int(relation), member_of)


@compiled(nogil=True)
def _unlike(
    index: Adjacency, relation: int, member_of: np.ndarray
) -> np.ndarray:
    found_in = np.zeros(index.relation.max() + 1, np.uint64)
    for node, classes in enumerate(member_of):
        for slot in range(index.node_ptr[node], index.node_ptr[node + 1]):
            found_in[index.relation[slot]] |= classes
    unlike = np.zeros_like(member_of)
    for node in range(len(unlike)):
        alike, has_other = np.uint64(0), False
        for slot in range(index.node_ptr[node], index.node_ptr[node + 1]):
            if index.relation[slot] != relation:
                alike, has_other = alike | found_in[index.relation[slot]], True
        if has_other:
            unlike[node] = ~alike
    return unlike
