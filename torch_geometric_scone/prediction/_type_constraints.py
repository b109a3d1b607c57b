r"""Rules out that an entity joins a class whose members are all unlike it.

The networks see too few examples of a class or of an odd entity to learn this
reliably. No schema is read: an entity's other relations stand for its type.
"""

import numpy as np

from .._compiled import compiled
from .._ragged import offsets
from ..graph import Adjacency
from ._kinds import EntityKinds

# A target with this many sources is a class. A relation's largest ones count.
_MIN_MEMBERS, _MAX_CLASSES = 50, 64


class TypeConstraints:
    def __init__(
        self,
        index: Adjacency,
        kinds: EntityKinds,
        functional_direction: np.ndarray,
    ) -> None:
        self.index, self.kinds = index, kinds
        self.functional_direction = functional_direction
        first = kinds.num_relations
        found = first + np.flatnonzero(kinds.size[first:] >= _MIN_MEMBERS)
        found = found[np.lexsort((-kinds.size[found], kinds.relation[found]))]
        entity = index.slots(kinds.slot[found - first])[:, 0]
        # For each relation, its classes' kinds and entities, largest first.
        self._ptr = offsets(np.bincount(kinds.relation[found], None, first))
        self._classes = np.column_stack([found, entity])

    def violations(self, slots: np.ndarray, targets: np.ndarray) -> np.ndarray:
        r"""The cells that would put an entity in a class of which no member
        has any of its relations. ``targets`` has a sorted row for each slot,
        or one for all."""
        return _violations(
            self.index,
            self.kinds,
            self._ptr,
            self._classes,
            slots,
            self.functional_direction[slots[:, 1] // 2],
            targets,
        )


@compiled(nogil=True)
def _violations(
    index: Adjacency,
    kinds: EntityKinds,
    ptr: np.ndarray,
    classes: np.ndarray,
    slots: np.ndarray,
    directions: np.ndarray,
    targets: np.ndarray,
) -> np.ndarray:
    width, count = targets.shape[1], 0
    cells = np.empty(len(slots) * width, np.int64)
    for row in range(len(slots)):
        source, to_class = slots[row, 0], directions[row]
        columns, first = targets[row % len(targets)], ptr[to_class]
        for at in range(first, min(ptr[to_class + 1], first + _MAX_CLASSES)):
            kind, entity = classes[at, 0], classes[at, 1]
            is_forward, start, end = slots[row, 1] == to_class, 0, 0
            if is_forward:
                start = np.searchsorted(columns, entity)
                end = start + (start < width and columns[start] == entity)
            elif entity == source:
                end = width
            for column in range(start, end):
                member = source if is_forward else columns[column]
                if _is_unlike(index, kinds, member, kind):
                    cells[count] = row * width + column
                    count += 1
    return cells[:count]


@compiled(nogil=True, allocates=False)
def _is_unlike(
    index: Adjacency, kinds: EntityKinds, entity: int, kind: int
) -> bool:
    has_other = False
    for slot in range(index.node_ptr[entity], index.node_ptr[entity + 1]):
        other = index.relation[slot]
        if other != kinds.relation[kind]:
            found_in = kinds.kind[kinds.ptr[other] : kinds.ptr[other + 1]]
            at = np.searchsorted(found_in, kind)
            if at < len(found_in) and found_in[at] == kind:
                return False
            has_other = True
    return has_other
