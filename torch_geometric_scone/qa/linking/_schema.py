r"""What kinds of thing a graph has, and which steps lead between them."""

from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from ...graph import KnowledgeGraph
from ...query import Operator, Tree, unit_of
from ..text import (
    attribute_text,
    is_event,
    is_time,
    lexicon,
    name_text,
    relation_text,
    root_of,
)
from ._attributes import Attributes
from ._edges import HEAD, EdgePart
from ._kinds import (
    RDFS,
    classes_of,
    kind_with,
    kinds_without_class,
    mask_of,
    overlaps,
)

_YEARS = 1000, 2200
_MIN_SYMMETRY, _TO_ONE = 0.98, 1.25
_VOCABULARY = RDFS, 'http://www.w3.org/2002/07/owl#'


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
        self.is_time = cache(self._is_time)
        self.implies = lru_cache(2**12)(self._implies)

        self._has = self._sources()
        self._has_by_entity = self._has.tocsr()
        self.size = np.diff(self._has.indptr)
        relations = range(0, graph.num_relations, 2)
        memberships = [
            r
            for r in relations
            if self.labels[r // 2] in lexicon.MEMBERSHIPS[:4]
        ]
        # Questions never name class membership or RDFS and OWL terms.
        self._hidden = {r // 2 for r in memberships} | {
            at
            for at, name in enumerate(self.names)
            if name.startswith(_VOCABULARY)
        }
        self.kinds = list(classes_of(graph, memberships))
        self.classes = {k.entity for k in self.kinds if k.entity is not None}
        self._heads = {
            self.edge_parts[self.names[r // 2]].relation: r
            for r in relations
            if self.edge_end(r) == HEAD
        }
        self.kinds += [
            kind_with(r, self.sources(r)) for r in self._heads.values()
        ]
        steps = filter(self.is_usable, range(graph.num_relations))
        self.kinds += kinds_without_class(
            {step: self.sources(step) for step in steps},
            self.kinds,
            graph.num_nodes,
        )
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

    def _is_time(self, attribute: int) -> bool:
        r"""Whether an attribute holds dates, or numbers such as years."""
        label = self.attribute_label(attribute)
        column = self.columns[attribute]
        if column.is_date or is_time(label):
            return True
        # A label such as "founded" may hold years.
        first, last = _YEARS
        return is_event(label) and bool(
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
        return mask_of(self._members.indices[slice(*ptr)]) or self.entities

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
                ends &= mask_of(
                    np.unique(self._kind_pairs(step)[rows].indices)
                )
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

    def _relate_kinds(self) -> None:
        members = _columns(
            [k.members for k in self.kinds], self.graph.num_nodes
        )
        self._members = members.tocsr()
        self.entities = (1 << len(self.kinds)) - 1
        self.anything = self.values_of(len(self.columns)) - 1
        self.overlaps = [
            mask for mask, _, _ in overlaps(members, self.kinds, self._members)
        ]
        found = list(overlaps(self._has, self.kinds, self._members))
        self.starts, self.home, self.coverage = map(
            list, zip(*found, strict=True)
        )
        for attribute in range(len(self.columns)):
            self.starts[self.step_of(attribute) ^ 1] = self.values_of(
                attribute
            )


def _columns(sets: list[np.ndarray], size: int) -> sparse.csc_array:
    rows = np.concatenate([np.empty(0, int), *sets])
    ptr = np.cumsum([0, *map(len, sets)])
    return sparse.csc_array((np.ones(len(rows)), rows, ptr), (size, len(sets)))
