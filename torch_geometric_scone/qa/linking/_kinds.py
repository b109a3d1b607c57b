r"""Finds the kinds of thing in a graph, and says which sets overlap them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from ...graph import KnowledgeGraph
from ...query import Operator, Tree, all_of, any_of, node

RDFS = 'http://www.w3.org/2000/01/rdf-schema#'
# A kind has a step if its members and the step's sources share this fraction
# of the smaller set.
_MIN_OVERLAP = 0.05
# Without classes, a few entities are in two kinds by chance, as when a film is
# named like a year. If one kind holds a whole set, another must share this
# many of its members, or else the fraction below.
_MANY = 50
# Entities without a class join a kind that holds this share of them.
_MIN_SHARED = 0.3
_MAX_SUBCLASSES = 200


class Kind(NamedTuple):
    r"""A kind is a class, given by its ``entity``, or a group of entities that
    have no class but share relations, of which ``step`` is the commonest."""

    members: np.ndarray
    tree: Tree
    entity: int | None = None
    step: int | None = None


def classes_of(
    graph: KnowledgeGraph, memberships: Iterable[int]
) -> Iterator[Kind]:
    r"""Yields each class, with the members of its subclasses too."""
    facts, name = graph.adjacency('test'), f'{RDFS}subClassOf'
    below = None
    if name in graph.relations:
        below = facts.matrix(2 * graph.relations.index(name) + 1)
    for relation in memberships:
        links = facts.matrix(relation ^ 1)
        has_members = np.diff(links.indptr) > 0
        is_class = has_members
        if below is not None:
            is_class = is_class | (np.diff(below.indptr) > 0)
        for entity in np.flatnonzero(is_class).tolist():
            family = [entity]
            if below is not None:
                family = breadth_first_order(below, entity)[0].tolist()
            family = [e for e in family if e == entity or has_members[e]]
            if len(family) > _MAX_SUBCLASSES:  # No query could name them.
                continue
            anchors = any_of([node(Operator.ANCHOR, arg=e) for e in family])
            tree = node(Operator.PROJECTION, anchors, arg=relation ^ 1)
            yield Kind(np.unique(links[family].indices), tree, entity)


def kind_with(step: int, members: np.ndarray) -> Kind:
    r"""Returns the kind of the entities that have a step."""
    tree = node(Operator.PROJECTION, all_of([]), arg=step ^ 1)
    return Kind(members, tree, step=step)


def kinds_without_class(
    sources: dict[int, np.ndarray], classes: Sequence[Kind], num_nodes: int
) -> list[Kind]:
    r"""Groups the other entities, given the ``sources`` of each step."""
    has_class = np.zeros(num_nodes, bool)
    for kind in classes:
        has_class[kind.members] = True
    owner, kinds = np.full(num_nodes, -1), list[Kind]()
    for step in sorted(sources, key=lambda step: -len(sources[step])):
        ids = sources[step][~has_class[sources[step]]]
        if len(ids) < _MIN_SHARED * len(sources[step]):
            continue
        shared = np.bincount(owner[ids][owner[ids] >= 0], minlength=1)
        at = int(shared.argmax())
        if shared[at] < _MIN_SHARED * len(ids):
            at = len(kinds)
            kinds.append(kind_with(step, ids))
        members = np.union1d(kinds[at].members, ids)
        kinds[at] = kinds[at]._replace(members=members)
        owner[ids[owner[ids] < 0]] = at
    return kinds


def overlaps(
    sets: sparse.csc_array, kinds: Sequence[Kind], members: sparse.csr_array
) -> Iterator[tuple[int, int, float]]:
    r"""Yields for each set the kinds that overlap it, the most similar
    kind, and the share of that kind that the set holds."""
    sizes = np.array([len(kind.members) for kind in kinds])
    is_guess = np.array([kind.entity is None for kind in kinds])
    both = (sets.T @ members).tocsr()
    for row, size in enumerate(np.diff(sets.indptr).tolist()):
        cells = slice(*both.indptr[row : row + 2])
        ids, counts = both.indices[cells], both.data[cells]
        if len(ids) == 0:
            yield 0, -1, 0.0
            continue
        best = (counts / (size + sizes[ids] - counts)).argmax()
        shares = counts / np.minimum(size, sizes[ids])
        is_chance = is_guess[ids] & (counts < _MANY) & (counts[best] == size)
        floors = np.where(is_chance, _MIN_SHARED, _MIN_OVERLAP)
        coverage = float(counts[best] / sizes[ids[best]])
        yield mask_of(ids[shares >= floors]), int(ids[best]), coverage


def mask_of(kinds: np.ndarray) -> int:
    return sum(1 << bit for bit in kinds.tolist())
