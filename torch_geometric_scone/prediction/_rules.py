r"""Path rules, and what they say about the facts that leave an entity."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._compiled import compiled, reserve
from .._ragged import positions
from .._threads import interleaved, on_threads
from ._paths import (
    MAX_LENGTH,
    NO_HOP,
    WeightedFacts,
    follow,
    inverse_bodies,
    workspace,
)

# A rule has a confidence for each level of its body's strength. The levels
# start at 2 ** _MIN_LOG2_STRENGTH, and the strength doubles every two levels.
NUM_LEVELS = 36
_MIN_LOG2_STRENGTH = -15
# This is added to a rule's cases, so that a few hits give a low confidence.
PSEUDO_COUNT = 5
# A rule that holds less often than this does not fire.
MIN_CONFIDENCE = 0.003
# The rule features of two entities are the three highest confidences, the sum
# of all, the highest for each length of body, and whether a fact links them.
NUM_RULE_FEATURES = 8
BEST, TOTAL, LINKED = 0, 3, 7
_ROWS_PER_THREAD = 8


class Firings(NamedTuple):
    r"""The cells that rules reach, the rule features of each, and whether its
    fact is stated."""

    cell: np.ndarray
    features: np.ndarray
    stated: np.ndarray


class Rules:
    r"""Relation ``r`` has the ``bodies[ptr[r // 2]:ptr[r // 2 + 1]]``, which
    lead from its head to its tail. At each level of strength, a body joined
    ``cases`` pairs of entities, of which ``hits`` had the fact."""

    def __init__(
        self,
        ptr: np.ndarray,
        bodies: np.ndarray,
        hits: np.ndarray,
        cases: np.ndarray,
    ) -> None:
        self.ptr, self.bodies, self.hits, self.cases = ptr, bodies, hits, cases
        self._directed_bodies = np.stack([bodies, inverse_bodies(bodies)])
        self._confidence = confidence_of(hits, cases)

    def arrays(self) -> dict[str, np.ndarray]:
        names = ('ptr', 'bodies', 'hits', 'cases')
        return {name: getattr(self, name) for name in names}

    def check(self, num_relations: int) -> None:
        r"""Checks arrays from a file, since the kernels check no bounds."""
        ptr, count = self.ptr, len(self.bodies)
        if not (
            ptr.shape == (num_relations // 2 + 1,)
            and (np.diff(ptr, prepend=0, append=count) >= 0).all()
            and self.bodies.shape == (count, MAX_LENGTH)
            and self._confidence.shape == (count, NUM_LEVELS)
        ):
            raise ValueError('its rules are not those of this graph')

    def of_relation(self, relation: int) -> slice:
        r"""Where the arrays hold the rules of a relation or its inverse."""
        return slice(self.ptr[relation // 2], self.ptr[relation // 2 + 1])

    def fire(
        self,
        paths: WeightedFacts,
        slots: np.ndarray,
        floor: np.ndarray | float = MIN_CONFIDENCE,
        num_entities: int | None = None,
        with_links: bool = True,
    ) -> Firings:
        r"""Lists the targets of each slot that a rule of at least the
        confidence ``floor`` reaches or a fact links to its source, and that
        source itself. Nodes from ``num_entities`` on are values, and no
        targets. Without links, the facts of other relations are not read."""
        size = num_entities or paths.facts.num_nodes
        slots = np.ascontiguousarray(slots, np.int64)
        floors = np.full(len(slots), floor, np.float64)
        tables = self.ptr, self._directed_bodies, self._confidence

        def fire(rows: np.ndarray) -> tuple[np.ndarray, ...]:
            space = *workspace(paths.facts), np.zeros(size, np.int32)
            return _fire(
                paths, rows, slots, floors, with_links, *tables, *space
            )

        parts = on_threads(fire, interleaved(len(slots), _ROWS_PER_THREAD))
        if len(parts) == 1:
            return Firings(*parts[0])
        return Firings(*map(np.concatenate, zip(*parts, strict=True)))

    def first_hops(
        self, relations: np.ndarray, floor: float, num_hops: int
    ) -> sparse.csr_array:
        r"""Marks for each of some relations, in its column, the hops with
        which a rule of that confidence starts."""
        rules, ptr = positions(self.ptr, relations // 2)
        column = np.arange(len(relations)).repeat(np.diff(ptr))
        is_sure = self._confidence[rules].max(axis=1, initial=0) >= floor
        hop = self._directed_bodies[relations[column] % 2, rules, 0]
        return sparse.csr_array(
            (np.ones(is_sure.sum(), bool), (hop[is_sure], column[is_sure])),
            (num_hops, len(relations)),
        )

    def strongest(
        self, paths: WeightedFacts, head: int, relation: int, tail: int
    ) -> list[tuple[tuple[int, ...], int]]:
        r"""The bodies that join a fact's ends, with their levels, the surest
        first."""
        rules = self.of_relation(relation)
        levels = _levels(
            paths, head, self.bodies[rules], tail, *workspace(paths.facts)
        )
        fired = np.flatnonzero(levels >= 0)
        order = np.argsort(
            -self._confidence[rules][fired, levels[fired]], kind='stable'
        )
        return [
            (tuple(self.bodies[rules][i].tolist()), int(levels[i]))
            for i in fired[order]
        ]

    def not_firing(
        self, paths: WeightedFacts, head: int, relation: int, tail: int
    ) -> list[tuple[int, ...]]:
        r"""The bodies that do not join a fact's ends, the surest first."""
        rules = self.of_relation(relation)
        order = np.argsort(-self._confidence[rules].max(axis=1, initial=0))
        bodies = self.bodies[rules][order]
        levels = _levels(paths, head, bodies, tail, *workspace(paths.facts))
        return list(map(tuple, bodies[levels < 0].tolist()))


def confidence_of(hits: np.ndarray, cases: np.ndarray) -> np.ndarray:
    return (hits / (cases + PSEUDO_COUNT)).astype(np.float32)


@compiled(nogil=True)
def level_of(strength: float) -> float:
    level = 2 * (np.log2(strength) - _MIN_LOG2_STRENGTH)
    return min(max(level, 0.0), NUM_LEVELS - 1.001)


@compiled(nogil=True)
def _levels(
    paths: WeightedFacts,
    source: int,
    bodies: np.ndarray,
    target: int,
    weights: np.ndarray,
    nodes: np.ndarray,
) -> np.ndarray:
    r"""Each body's level between two entities, or -1 if it has no path."""
    levels = np.full(len(bodies), -1)
    for rule in range(len(bodies)):
        found, _ = follow(paths, source, bodies[rule], weights, nodes)
        if weights[0, target] > 0:
            levels[rule] = round(level_of(weights[0, target]))
        for place in range(found):
            weights[0, nodes[0, place]] = 0.0
    return levels


@compiled(nogil=True)
def _fire(
    paths: WeightedFacts,
    rows: np.ndarray,
    slots: np.ndarray,
    floors: np.ndarray,
    with_links: bool,
    ptr: np.ndarray,
    bodies: np.ndarray,
    confidence: np.ndarray,
    weights: np.ndarray,
    nodes: np.ndarray,
    place_of: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    r"""``place_of`` has one more than each target's place in the row, or 0."""
    size, count = len(place_of), 0
    cells, stated = np.empty(0, np.int64), np.empty(0, np.bool_)
    features = np.empty(0, np.float32)
    for row in rows:
        source, relation = slots[row, 0], slots[row, 1]
        first, last = ptr[relation // 2], ptr[relation // 2 + 1]
        rules = bodies[relation % 2, first:last], confidence[first:last]
        cells = reserve(cells, count, size)
        stated = reserve(stated, count, size)
        features = reserve(
            features, count * NUM_RULE_FEATURES, size * NUM_RULE_FEATURES
        )
        table = features.reshape(-1, NUM_RULE_FEATURES)
        found = _fire_row(
            paths,
            source,
            relation,
            2 * (len(ptr) - 1) if with_links else 0,
            floors[row],
            rules,
            (weights, nodes),
            (cells[count:], table[count:], stated[count:], place_of),
        )
        for at in range(count, count + found):
            place_of[cells[at]] = 0
            cells[at] += row * size
        count += found
    table = features.reshape(-1, NUM_RULE_FEATURES)
    return cells[:count], table[:count], stated[:count]


@compiled(nogil=True, allocates=False)
def _fire_row(
    paths: WeightedFacts,
    source: int,
    relation: int,
    num_links: int,
    floor: float,
    rules: tuple[np.ndarray, ...],
    space: tuple[np.ndarray, ...],
    out: tuple[np.ndarray, ...],
) -> int:
    r"""Writes one slot's targets to ``out``, and returns their number. The
    relations below ``num_links`` count as links."""
    index, (bodies, confidence), (weights, nodes) = paths.facts, rules, space
    _, features, stated, place_of = out
    size, count = len(place_of), _add_target(source, 0, out)
    for slot in range(index.node_ptr[source], index.node_ptr[source + 1]):
        if num_links <= index.relation[slot] != relation:
            continue
        for edge in range(index.slot_ptr[slot], index.slot_ptr[slot + 1]):
            target = np.uint32(index.tail[edge])
            count = _add_target(target, count, out)
            if index.relation[slot] == relation:
                stated[place_of[target] - 1] = True
            else:
                features[place_of[target] - 1, LINKED] = 1.0

    for rule in range(len(bodies)):
        body, rates, weakest = bodies[rule], confidence[rule], 0
        while weakest < NUM_LEVELS and rates[weakest] < floor:
            weakest += 1
        if weakest == NUM_LEVELS:
            continue
        least = (
            2 ** ((weakest - 1) / 2 + _MIN_LOG2_STRENGTH) if weakest else 0.0
        )
        column = TOTAL + 1 + (body[1] != NO_HOP) + (body[2] != NO_HOP)
        found, _ = follow(paths, source, body, weights, nodes)
        last = rate = 0.0
        for place in range(found):
            target = np.uint32(nodes[0, place])
            strength, weights[0, target] = weights[0, target], 0.0
            if strength <= least or target >= size:
                continue
            if strength != last:  # A hub's tails often share a strength.
                level, last = level_of(strength), strength
                low = int(level)
                rate = rates[low] + (level - low) * (
                    rates[low + 1] - rates[low]
                )
            if rate < floor:
                continue
            count = _add_target(target, count, out)
            at, value = np.uint32(place_of[target] - 1), np.float32(rate)
            features[at, TOTAL] += value
            features[at, column] = max(features[at, column], value)
            # This inserts the value into the sorted three highest.
            for rank in range(TOTAL):
                held = features[at, rank]
                features[at, rank], value = max(held, value), min(held, value)
    return count


@compiled(inline='always')
def _add_target(target: int, count: int, out: tuple[np.ndarray, ...]) -> int:
    r"""Gives a new target the next place. Returns the number of places."""
    targets, features, stated, place_of = out
    if place_of[target] > 0:
        return count
    place_of[target], targets[count], stated[count] = count + 1, target, False
    for column in range(NUM_RULE_FEATURES):
        features[count, column] = 0.0
    return count + 1
