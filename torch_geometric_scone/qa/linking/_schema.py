r"""What kinds of thing a graph has, and which steps lead between them."""

from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from ...graph import KnowledgeGraph
from ...query import Operator, Tree, all_of, any_of, node, unit_of
from ..text import (
    attribute_text,
    is_time,
    lexicon,
    name_text,
    relation_text,
    root_of,
)
from ._attributes import Attributes
from ._edges import HEAD, EdgePart

# A kind has a step if its members and the step's sources share this fraction
# of the smaller set.
_MIN_OVERLAP = 0.05
# Without classes, a few entities are in two kinds by chance, as when a film is
# named like a year. If one kind holds a whole set, another must share this
# many of its members, or else the fraction below.
_MANY = 50
# Entities without a class join a kind that holds this share of them.
_MIN_SHARED = 0.3
_MAX_SUBCLASSES, _YEARS = 200, (1000, 2200)
_MIN_SYMMETRY, _TO_ONE = 0.98, 1.25
_VOCABULARY = (
    'http://www.w3.org/2000/01/rdf-schema#',
    'http://www.w3.org/2002/07/owl#',
)


class Kind(NamedTuple):
    r"""A kind is a class, given by its ``entity``, or a group of entities that
    have no class but share relations, of which ``step`` is the commonest."""

    members: np.ndarray
    tree: Tree
    entity: int | None = None
    step: int | None = None


class Schema:
    r"""A *step* is a relation or an attribute in one direction, and
    ``step ^ 1`` is its reverse. The attributes' steps follow the relations'.

    A set of kinds is a bit mask. After the bits of the kinds, each attribute
    has one for its values. ``starts[step]`` are the kinds that have a step,
    and ``home[step]`` is the commonest of them. A relation is *mutual* if
    both of its ends have the same home, as with "borders".
    ``edge_parts`` comes with a graph that has entities for its edges, and
    ``casts`` with one that has numbers for some texts.
    """

    def __init__(
        self,
        graph: KnowledgeGraph,
        edge_parts: Mapping[str, EdgePart] | None = None,
        casts: Mapping[str, str] | None = None,
    ) -> None:
        self.edge_parts, self.casts = edge_parts or {}, casts or {}
        self.graph, self.columns = graph, graph.value_index.columns
        self.names = [*graph.relations, *graph.value_index.names]
        self.labels = [
            *(
                relation_text(graph, r)
                for r in range(0, graph.num_relations, 2)
            ),
            *(attribute_text(graph, a) for a in range(len(self.columns))),
        ]
        for at, name in enumerate(self.names):
            if part := self.edge_parts.get(name):
                name = part.relation if part.is_end else part.name
                self.labels[at] = name_text(graph, name)
        kinds = graph.values[['attribute', 'datatype']].drop_duplicates()
        # The unit that an attribute's values were written with.
        self.units = {n: unit_of(k) for n, k in kinds.to_numpy() if unit_of(k)}
        self._num_relations = graph.num_relations
        self.facts = graph.adjacency('test')
        self.degree = self.facts.degree
        self.steps_from = lru_cache(2**12)(self._steps_from)
        self.reached = lru_cache(2**14)(self._reached)
        self._kind_pairs = cache(self._linked_kinds)
        self.implies = lru_cache(2**12)(self._implies)

        self._has = self._sources()
        self._has_by_entity = self._has.tocsr()
        self.size = np.diff(self._has.indptr)
        relations = range(0, graph.num_relations, 2)
        self._types = [
            r
            for r in relations
            if self.labels[r // 2] in lexicon.MEMBERSHIPS[:4]
        ]
        # Questions never name class membership or RDFS and OWL terms.
        self._hidden = {r // 2 for r in self._types} | {
            at
            for at, name in enumerate(self.names)
            if name.startswith(_VOCABULARY)
        }
        self.kinds = list(self._classes())
        self.classes = {k.entity for k in self.kinds if k.entity is not None}
        self._heads = {
            self.edge_parts[self.names[r // 2]].relation: r
            for r in relations
            if self.edge_end(r) == HEAD
        }
        self.kinds += [
            self._kind_from(r, self.sources(r)) for r in self._heads.values()
        ]
        self.kinds += self._kinds_without_class()
        members = [kind.members for kind in self.kinds]
        self.attributes = Attributes(graph, members)
        self._by_tree = {kind.tree: at for at, kind in enumerate(self.kinds)}
        self._relate_kinds()
        self.mutual = {
            r
            for r in relations
            if self.home[r] == self.home[r ^ 1] and self.is_usable(r)
        }
        for r in self.mutual:
            self.starts[r] = self.starts[r ^ 1] = (
                self.starts[r] | self.starts[r ^ 1]
            )
        self.symmetric = set(filter(self._is_symmetric, self.mutual))
        facts = np.bincount(
            self.facts.relation, self.facts.slot_size, graph.num_relations
        )
        values = np.repeat([len(c.entity) for c in self.columns], 2)
        # A step leads to this many entities or values, on average.
        self.fan_out = np.append(facts, values) / self.size.clip(1)
        # Such a relation is followed both ways, however it was written down.
        for r in filter(self.sounds_mutual, self.mutual - self.symmetric):
            self.fan_out[r : r + 2] = self.fan_out[r : r + 2].sum()

    def is_attribute(self, step: int) -> bool:
        return step >= self._num_relations

    def is_to_one(self, step: int) -> bool:
        return self.fan_out[step] < _TO_ONE

    def is_many_to_many(self, step: int) -> bool:
        return not (self.is_to_one(step) or self.is_to_one(step ^ 1))

    def undoes(self, first: int, second: int) -> bool:
        r"""Whether a second step can only lead back to where one came from."""
        return (
            first == second ^ 1
            and self.fan_out[second] == 1
            and not self.is_attribute(first)
            and first & ~1 not in self.mutual
        )

    def is_usable(self, step: int) -> bool:
        return step // 2 not in self._hidden and self.size[step & ~1] > 0

    def edge_end(self, step: int) -> str:
        r"""Returns head or tail for a step between an edge and that end."""
        part = self.edge_parts.get(self.names[step // 2])
        return part.name if part and part.is_end else ''

    def ends_of(self, step: int) -> tuple[int, ...]:
        r"""If a relation's edges are entities, returns the steps from one to
        the start and to the end of the relation's step."""
        name = self.names[step // 2]
        head = self._heads.get(name)
        if head is None:
            return ()
        return (head + 2, head) if step % 2 else (head, head + 2)

    def edge_ends(self, kinds: int) -> tuple[int, ...]:
        r"""Returns the steps to the head and the tail, if the kinds are one
        relation's edges."""
        is_one = kinds.bit_count() == 1 and kinds & self.entities
        step = self.kinds[kinds.bit_length() - 1].step if is_one else None
        is_edge = step is not None and self.edge_end(step)
        return (step, step + 2) if step is not None and is_edge else ()

    def class_label(self, kind: int) -> str:
        entity = self.kinds[kind].entity if kind >= 0 else None
        if entity is None:
            return ''
        return name_text(self.graph, self.graph.entities[entity])

    def kind_of_answers(self, tree: Any) -> int:
        r"""Returns the kind that a tree's answers mostly have, or -1."""
        if tree in self._by_tree:
            return self._by_tree[tree]
        if tree.op == Operator.PROJECTION:
            return self.home[tree.arg ^ 1]
        if tree.op == Operator.ATTRIBUTE:
            step = self.step_of(tree.arg)
            return (
                self.home[step] if self.starts[step].bit_count() == 1 else -1
            )
        parts = () if tree.op == Operator.NEGATION else tree.operands
        parts = sorted(parts, key=lambda part: part not in self._by_tree)
        return next(
            (k for k in map(self.kind_of_answers, parts) if k >= 0), -1
        )

    def trees_of(self, kinds: int) -> list[Tree]:
        return [k.tree for at, k in enumerate(self.kinds) if kinds >> at & 1]

    def attributes_of(self, kinds: int) -> list[int]:
        r"""Returns the single-valued attributes that all the kinds have."""
        return [
            self.attribute_of(step)
            for step in self.steps_from(kinds)
            if self.is_attribute(step)
            and self.starts[step] & kinds == kinds
            and self.fan_out[step] == 1
        ]

    def attribute_of(self, step: int) -> int:
        return (step - self.graph.num_relations) // 2

    def step_of(self, attribute: int) -> int:
        return self.graph.num_relations + 2 * attribute

    def label_index(self, attribute: int) -> int:
        return self.step_of(attribute) // 2

    def attribute_label(self, attribute: int) -> str:
        return self.labels[self.label_index(attribute)]

    def is_time(self, attribute: int) -> bool:
        r"""Whether an attribute holds dates, or numbers such as years."""
        label, column = (
            self.attribute_label(attribute),
            self.columns[attribute],
        )
        if column.is_date or is_time(label):
            return True
        # A label such as "founded" may hold years.
        is_event = label.endswith(('ed', 'built', 'born'))
        first, last = _YEARS
        return is_event and bool(
            first <= column.value.min() and column.value.max() <= last
        )

    def values_of(self, attribute: int) -> int:
        return 1 << (len(self.kinds) + attribute)

    def label_index_of_mask(self, values: int) -> int:
        r"""Returns the label index of the attribute with this bit mask."""
        return self.label_index(values.bit_length() - 1 - len(self.kinds))

    def step_name(self, step: int) -> str:
        r"""Returns the name by which stored weights refer to a step."""
        return '' if step < 0 else f'{self.names[step // 2]} {step % 2}'

    def sources(self, step: int) -> np.ndarray:
        return self._has.indices[slice(*self._has.indptr[step : step + 2])]

    def steps_of(self, entity: int) -> set[int]:
        ptr = self._has_by_entity.indptr[entity : entity + 2]
        return set(self._has_by_entity.indices[slice(*ptr)].tolist())

    def kinds_of(self, entity: int) -> int:
        r"""Returns an entity's kinds, or all kinds if it is in none."""
        ptr = self._members.indptr[entity : entity + 2]
        return _mask(self._members.indices[slice(*ptr)]) or self.entities

    def _steps_from(self, kinds: int) -> list[int]:
        r"""Returns the steps that leave some kinds. A mutual relation is
        listed once, since its direction is chosen later."""
        return [
            step
            for step, starts in enumerate(self.starts)
            if starts & kinds
            and self.is_usable(step)
            and step ^ 1 not in self.mutual
        ]

    def _reached(self, kinds: int, path: tuple[int, ...]) -> int:
        r"""Returns the kinds that a path leads to from some kinds. A relation
        may join several pairs of them: if drugs resemble drugs and diseases
        resemble diseases, no drug resembles a disease."""
        for step in path:
            kinds, ends = kinds & self.starts[step], self.starts[step ^ 1]
            if not kinds:
                return 0
            is_mixed = self.starts[step].bit_count() > 1 < ends.bit_count()
            if is_mixed and not self.is_attribute(step):
                rows = [at for at in range(len(self.kinds)) if kinds >> at & 1]
                ends &= _mask(np.unique(self._kind_pairs(step)[rows].indices))
            kinds = ends
        return kinds

    def _linked_kinds(self, step: int) -> sparse.csr_array:
        pairs = self._members.T @ self.facts.matrix(step) @ self._members
        return (pairs + pairs.T if step & ~1 in self.mutual else pairs).tocsr()

    def _implies(self, step: int, kind: int) -> bool:
        r"""Whether only members of a kind have a step. A kind without a class
        is only a guess, so any relation counts as implying it."""
        members, _, class_entity, _ = self.kinds[kind]
        if class_entity is None and not self.is_attribute(step):
            return True
        return bool(np.isin(self.sources(step), members).all())

    def sounds_mutual(self, relation: int) -> bool:
        r"""Whether a label, such as "knows", suggests a symmetric relation."""
        roots = set(map(root_of, self.labels[relation // 2].split()))
        return not roots.isdisjoint(map(root_of, lexicon.MUTUAL_WORDS))

    def _is_symmetric(self, relation: int) -> bool:
        r"""Whether every fact has its reverse. A few may lack it if the label
        sounds mutual: a one-way border is an error, but a one-way route is
        not."""
        links = self.facts.matrix(relation)
        share = _MIN_SYMMETRY if self.sounds_mutual(relation) else 1
        return links.multiply(links.T).nnz >= share * links.nnz

    def _sources(self) -> sparse.csc_array:
        r"""Returns a matrix that says which entity (row) has which step."""
        relations = self.facts.incidence(self.graph.num_relations)
        none = np.empty(0, int)
        owners = [
            ids for c in self.columns for ids in (np.unique(c.entity), none)
        ]
        return sparse.hstack(
            [relations, _columns(owners, self.graph.num_nodes)], 'csc'
        )

    def _classes(self) -> Iterator[Kind]:
        name = f'{_VOCABULARY[0]}subClassOf'
        below = name in self.names and self.facts.matrix(
            2 * self.names.index(name) + 1
        )
        for relation in self._types:
            links = self.facts.matrix(relation ^ 1)
            named = set(self.sources(relation ^ 1).tolist())
            if below is not False:
                named.update(np.flatnonzero(np.diff(below.indptr)).tolist())
            for entity in sorted(named):
                family = [entity]
                if below is not False:
                    family = breadth_first_order(below, entity)[0].tolist()
                family = [
                    e
                    for e in family
                    if e == entity or links.indptr[e + 1] > links.indptr[e]
                ]
                if len(family) > _MAX_SUBCLASSES:  # No query could name them.
                    continue
                anchors = any_of(
                    [node(Operator.ANCHOR, arg=e) for e in family]
                )
                tree = node(Operator.PROJECTION, anchors, arg=relation ^ 1)
                yield Kind(np.unique(links[family].indices), tree, entity)

    @staticmethod
    def _kind_from(step: int, members: np.ndarray) -> Kind:
        tree = node(Operator.PROJECTION, all_of([]), arg=step ^ 1)
        return Kind(members, tree, step=step)

    def _kinds_without_class(self) -> list[Kind]:
        has_class = np.zeros(self.graph.num_nodes, bool)
        for kind in self.kinds:
            has_class[kind.members] = True
        owner, kinds = np.full(len(has_class), -1), list[Kind]()
        by_size = np.argsort(
            -self.size[: self.graph.num_relations], stable=True
        )
        for step in filter(self.is_usable, by_size.tolist()):
            ids = self.sources(step)
            ids = ids[~has_class[ids]]
            if len(ids) < _MIN_SHARED * self.size[step]:
                continue
            shared = np.bincount(owner[ids][owner[ids] >= 0], minlength=1)
            at = int(shared.argmax())
            if shared[at] < _MIN_SHARED * len(ids):
                at = len(kinds)
                kinds.append(self._kind_from(step, ids))
            kinds[at] = kinds[at]._replace(
                members=np.union1d(kinds[at].members, ids)
            )
            owner[ids[owner[ids] < 0]] = at
        return kinds

    def _relate_kinds(self) -> None:
        members = _columns(
            [k.members for k in self.kinds], self.graph.num_nodes
        )
        self._members = members.tocsr()
        self.entities = (1 << len(self.kinds)) - 1
        self.anything = self.values_of(len(self.columns)) - 1
        self.overlaps = [mask for mask, _, _ in self._overlaps(members)]
        found = list(self._overlaps(self._has))
        self.starts, self.home, self.coverage = map(
            list, zip(*found, strict=True)
        )
        for attribute in range(len(self.columns)):
            self.starts[self.step_of(attribute) ^ 1] = self.values_of(
                attribute
            )

    def _overlaps(
        self, sets: sparse.csc_array
    ) -> Iterator[tuple[int, int, float]]:
        r"""Yields for each set the kinds that overlap it, the most similar
        kind, and the share of that kind that the set holds."""
        sizes = np.array([len(kind.members) for kind in self.kinds])
        is_guess = np.array([kind.entity is None for kind in self.kinds])
        both = (sets.T @ self._members).tocsr()
        for row, size in enumerate(np.diff(sets.indptr).tolist()):
            cells = slice(*both.indptr[row : row + 2])
            ids, counts = both.indices[cells], both.data[cells]
            if len(ids) == 0:
                yield 0, -1, 0.0
                continue
            best = (counts / (size + sizes[ids] - counts)).argmax()
            shares = counts / np.minimum(size, sizes[ids])
            is_chance = (
                is_guess[ids] & (counts < _MANY) & (counts[best] == size)
            )
            floors = np.where(is_chance, _MIN_SHARED, _MIN_OVERLAP)
            coverage = float(counts[best] / sizes[ids[best]])
            yield _mask(ids[shares >= floors]), int(ids[best]), coverage


def _columns(sets: list[np.ndarray], size: int) -> sparse.csc_array:
    rows = np.concatenate([np.empty(0, int), *sets])
    ptr = np.cumsum([0, *map(len, sets)])
    return sparse.csc_array((np.ones(len(rows)), rows, ptr), (size, len(sets)))


def _mask(bits: np.ndarray) -> int:
    return sum(1 << bit for bit in bits.tolist())
