r"""Finds the likeliest bindings of a join tree that need a missing fact.

A binding gives each node an entity, and its probability is the product of its
facts'. First, max-product messages pass along the tree and pick the missing
facts worth having. Then the best bindings are listed exactly, over those facts
and the stated ones.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from .._jobs import Limits
from ._facts import RelationFacts
from ._join_tree import Edge, JoinTree

# The number of entities that facts are predicted from, at each edge.
BEAM = 32
_NEGLIGIBLE = 1e-6


class WeightedPairs(NamedTuple):
    r"""Facts of one relation, each with its probability."""

    source: np.ndarray
    target: np.ndarray
    chance: np.ndarray


class Bindings(NamedTuple):
    r"""Each node's entity and each edge's probability, best first."""

    entities: np.ndarray
    chances: np.ndarray


class Beliefs:
    r"""An edge's message is a number for each entity at its target, from all
    of the tree that lies behind its source."""

    def __init__(
        self,
        tree: JoinTree,
        weights: Sequence[np.ndarray],
        send: Callable[[Edge, np.ndarray], np.ndarray],
    ) -> None:
        self.tree, self.weights, self.send = tree, weights, send
        self._messages: dict[Edge, np.ndarray] = {}

    def at(self, node: int, without: int | None = None) -> np.ndarray:
        belief = self.weights[node]
        for edge in self.tree.neighbours(node):
            if edge.target != without:
                belief = belief * self.message(edge.inverse)
        return belief

    def message(self, edge: Edge) -> np.ndarray:
        if edge not in self._messages:
            self._messages[edge] = self.send(
                edge, self.at(edge.source, edge.target)
            )
        return self._messages[edge]


def choose_sources(
    facts: RelationFacts, belief: np.ndarray, relation: int, count: int
) -> np.ndarray:
    r"""Among many equal entities, those that lack most come first."""
    sources = np.flatnonzero(belief > _NEGLIGIBLE * belief.max())
    if len(sources) <= count:
        return sources
    missing = facts.expected_missing(relation)
    promise = missing / (1 + missing)
    if np.count_nonzero(belief >= 0.5 * belief.max()) > 16 * count:
        promise = facts.priority(relation)
    priority = belief[sources] * np.sqrt(promise[sources])
    return sources[np.argpartition(-priority, count)[:count]]


def _best(values: np.ndarray, count: int) -> np.ndarray:
    r"""The places of the highest positive values, highest first."""
    places = np.flatnonzero(values > _NEGLIGIBLE * values.max(initial=0))
    if len(places) > count:
        places = places[np.argpartition(-values[places], count)[:count]]
    return places[np.argsort(-values[places], kind='stable')]


class BindingSearch:
    def __init__(
        self,
        facts: RelationFacts,
        tree: JoinTree,
        weights: Sequence[np.ndarray],
        limits: Limits,
        beam: int = BEAM,
    ) -> None:
        self.facts, self.tree, self.limits = facts, tree, limits
        self.weights, self.beam = weights, beam
        self._blocks: dict[Edge, tuple[np.ndarray, np.ndarray]] = {}
        self._rough = Beliefs(tree, weights, self._send_roughly)

    def best(self, width: int, needed: Collection[int]) -> Bindings:
        r"""Those that differ only in nodes that are not ``needed``, and beyond
        their missing fact, are listed once."""
        edges, links = self.tree.edges, {}
        missing = {edge: self._missing(edge, width) for edge in edges}
        for edge, predicted in missing.items():
            ends = self.facts.stated(edge.relation)
            stated = WeightedPairs(*ends, np.ones(len(ends[0]), np.float32))
            both = WeightedPairs(
                *map(np.concatenate, zip(stated, predicted, strict=True))
            )
            links[edge] = both
            links[edge.inverse] = WeightedPairs(
                both.target, both.source, both.chance
            )

        def send(edge: Edge, belief: np.ndarray) -> np.ndarray:
            source, target, chance = links[edge]
            return self._highest(target, belief[source] * chance)

        exact = Beliefs(self.tree, self.weights, send)
        parts = [
            self._around(edge, missing[edge], links, exact, width, needed)
            for edge in edges
        ]
        entities, chances = map(np.concatenate, zip(*parts, strict=True))
        _, first = np.unique(entities, axis=0, return_index=True)
        order = first[np.argsort(-chances[first].prod(axis=1), kind='stable')]
        return Bindings(entities[order[:width]], chances[order[:width]])

    def _highest(self, places: np.ndarray, values: np.ndarray) -> np.ndarray:
        highest = np.zeros(self.facts.size, np.float32)
        np.maximum.at(highest, places, values)
        return highest

    def _behind(self, edge: Edge) -> list[int]:
        r"""The nodes on the side of an edge's source."""
        inner = (
            e
            for e in self.tree.neighbours(edge.source)
            if e.target != edge.target
        )
        return [
            edge.source,
            *(n for e in inner for n in self._behind(e.inverse)),
        ]

    def _predicts(self, edge: Edge) -> bool:
        r"""Predictions lead away from what the query pins down most."""
        nodes = self.tree.nodes
        num_sources, num_targets = (
            min(np.count_nonzero(self.weights[n]) for n in self._behind(e))
            for e in (edge, edge.inverse)
        )
        if isinstance(nodes[edge.target], int):
            return (
                isinstance(nodes[edge.source], int) and edge.relation % 2 == 0
            )
        functional = self.facts.probabilities.functional_direction
        if (
            num_sources == num_targets
            and functional[edge.relation // 2] == edge.relation
        ):
            return True
        return bool(num_sources < num_targets or num_sources <= self.beam)

    def _send_roughly(self, edge: Edge, belief: np.ndarray) -> np.ndarray:
        self.limits.left()
        sources, targets = self.facts.stated(edge.relation)
        message = self._highest(targets, belief[sources])
        if edge in self.tree.stated:
            return message
        if not self._predicts(edge):
            missing = self.facts.expected_missing(edge.relation ^ 1)
            return np.maximum(
                message,
                (missing / (1 + missing)).clip(min=1e-3) * belief.max(),
            )
        chosen = choose_sources(self.facts, belief, edge.relation, self.beam)
        block = self.facts.predicted(chosen, edge.relation)
        self._blocks[edge] = chosen, block
        return np.maximum(
            message, (belief[chosen, None] * block).max(axis=0, initial=0)
        )

    def _missing(self, edge: Edge, count: int) -> WeightedPairs:
        if edge in self.tree.stated:
            none = np.zeros(0, int)
            return WeightedPairs(none, none, np.zeros(0, np.float32))
        parts = []
        for directed in filter(self._predicts, (edge, edge.inverse)):
            self._rough.message(directed)
            sources, block = self._blocks[directed]
            worth = (
                block
                * self._rough.at(directed.source, directed.target)[
                    sources, None
                ]
            )
            worth *= self._rough.at(directed.target, directed.source)
            row, target = np.divmod(
                _best(worth.ravel(), count), self.facts.size
            )
            ends = (
                (sources[row], target)
                if directed == edge
                else (target, sources[row])
            )
            parts.append((*ends, block[row, target]))
        source, target, chance = map(np.concatenate, zip(*parts, strict=True))
        _, first = np.unique(
            source * self.facts.size + target, return_index=True
        )
        return WeightedPairs(source[first], target[first], chance[first])

    def _around(
        self,
        first: Edge,
        seeds: WeightedPairs,
        links: dict[Edge, WeightedPairs],
        exact: Beliefs,
        width: int,
        needed: Collection[int],
    ) -> Bindings:
        r"""The best bindings with a missing fact at one edge. ``score`` is
        always the probability of the best way to complete a binding."""
        tree, (u, _, v) = self.tree, first
        score = exact.at(u, v)[seeds.source] * exact.at(v, u)[seeds.target]
        score *= seeds.chance
        kept = _best(score, width)
        entities = np.zeros((len(kept), len(tree.nodes)), np.int64)
        chances = np.ones((len(kept), len(tree.edges)))
        entities[:, u], entities[:, v] = seeds.source[kept], seeds.target[kept]
        chances[:, tree.edges.index(first)], score = (
            seeds.chance[kept],
            score[kept],
        )

        pending = [
            e
            for a, b in ((u, v), (v, u))
            for e in tree.neighbours(a)
            if e.target != b
        ]
        while pending and len(score) > 0:
            self.limits.left()
            edge = pending.pop()
            pending += [
                e
                for e in tree.neighbours(edge.target)
                if e.target != edge.source
            ]
            starts = entities[:, edge.source]
            is_start = np.zeros(self.facts.size, bool)
            is_start[starts] = True
            source, target, chance = (
                x[is_start[links[edge].source]] for x in links[edge]
            )
            worth = chance * exact.at(edge.target, edge.source)[target]
            order = np.lexsort((-worth, source))
            start, end = (
                np.searchsorted(source[order], starts, s)
                for s in ('left', 'right')
            )

            # At most width / i of the best bindings extend the i-th best row.
            most = width // np.arange(1, len(starts) + 1)
            if not set(needed).intersection(self._behind(edge.inverse)):
                most = np.ones_like(most)
            counts = np.minimum(end - start, most)
            row = np.repeat(np.arange(len(starts)), counts)
            link = order[
                np.arange(len(row)) + (start + counts - counts.cumsum())[row]
            ]
            score = score[row] * (worth[link] / worth[order[start[row]]])
            kept = _best(score, width)
            row, link, score = row[kept], link[kept], score[kept]
            entities, chances = entities[row], chances[row]
            entities[:, edge.target] = target[link]
            at = tree.edges.index(edge if edge in tree.edges else edge.inverse)
            chances[:, at] = chance[link]
        return Bindings(entities, chances)
