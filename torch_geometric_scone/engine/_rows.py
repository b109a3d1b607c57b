r"""Finds the likeliest ways to fill in a tree with at least one missing fact.

A way's probability is the product of its facts'. First, beliefs pass along the
tree and pick the missing facts worth having. Then the best ways are listed
exactly, over those facts and the stated ones.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from ._facts import Facts
from ._limits import Limits
from ._pattern import Edge, Pattern

# The number of entities that facts are predicted from, at each edge.
BEAM = 32
_NEGLIGIBLE = 1e-6


class Links(NamedTuple):
    source: np.ndarray
    target: np.ndarray
    chance: np.ndarray


class Ways(NamedTuple):
    r"""Each node's entity and each edge's probability, best first."""

    entities: np.ndarray
    chances: np.ndarray


def turned(edge: Edge) -> Edge:
    return Edge(edge.target, edge.relation ^ 1, edge.source)


class Beliefs:
    r"""An edge's message is a number for each entity at its target, from all
    of the tree that lies behind its source."""

    def __init__(
        self,
        pattern: Pattern,
        weights: Sequence[np.ndarray],
        send: Callable[[Edge, np.ndarray], np.ndarray],
    ) -> None:
        self.pattern, self.weights, self.send = pattern, weights, send
        self._messages: dict[Edge, np.ndarray] = {}

    def at(self, node: int, without: int | None = None) -> np.ndarray:
        belief = self.weights[node]
        for edge in self.pattern.neighbours(node):
            if edge.target != without:
                belief = belief * self.message(turned(edge))
        return belief

    def message(self, edge: Edge) -> np.ndarray:
        if edge not in self._messages:
            self._messages[edge] = self.send(
                edge, self.at(edge.source, edge.target)
            )
        return self._messages[edge]


def choose_sources(
    facts: Facts, belief: np.ndarray, relation: int, count: int
) -> np.ndarray:
    r"""Among many equal entities, those that lack most come first."""
    sources = np.flatnonzero(belief > _NEGLIGIBLE * belief.max())
    if len(sources) <= count:
        return sources
    lack = facts.lack(relation)
    promise = lack / (1 + lack)
    if np.count_nonzero(belief >= 0.5 * belief.max()) > 16 * count:
        promise = facts.promise(relation)
    priority = belief[sources] * np.sqrt(promise[sources])
    return sources[np.argpartition(-priority, count)[:count]]


def _best(values: np.ndarray, count: int) -> np.ndarray:
    r"""The places of the highest positive values, highest first."""
    places = np.flatnonzero(values > _NEGLIGIBLE * values.max(initial=0))
    if len(places) > count:
        places = places[np.argpartition(-values[places], count)[:count]]
    return places[np.argsort(-values[places], kind='stable')]


class WaySearch:
    def __init__(
        self,
        facts: Facts,
        pattern: Pattern,
        weights: Sequence[np.ndarray],
        limits: Limits,
        beam: int = BEAM,
    ) -> None:
        self.facts, self.pattern, self.limits = facts, pattern, limits
        self.weights, self.beam = weights, beam
        self._blocks: dict[Edge, tuple[np.ndarray, np.ndarray]] = {}
        self._rough = Beliefs(pattern, weights, self._send_roughly)

    def ways(self, width: int, needed: Collection[int]) -> Ways:
        r"""Ways that differ only in nodes that are not ``needed``, and beyond
        their missing fact, are listed once."""
        edges, links = self.pattern.edges, {}
        missing = {edge: self._missing(edge, width) for edge in edges}
        for edge, own in missing.items():
            ends = self.facts.stated(edge.relation)
            stated = Links(*ends, np.ones(len(ends[0]), np.float32))
            both = Links(*map(np.concatenate, zip(stated, own, strict=True)))
            links[edge] = both
            links[turned(edge)] = Links(both.target, both.source, both.chance)

        def send(edge: Edge, belief: np.ndarray) -> np.ndarray:
            source, target, chance = links[edge]
            return self._highest(target, belief[source] * chance)

        exact = Beliefs(self.pattern, self.weights, send)
        parts = [
            self._around(edge, missing[edge], links, exact, width, needed)
            for edge in edges
        ]
        entities, chances = map(np.concatenate, zip(*parts, strict=True))
        _, first = np.unique(entities, axis=0, return_index=True)
        order = first[np.argsort(-chances[first].prod(axis=1), kind='stable')]
        return Ways(entities[order[:width]], chances[order[:width]])

    def _highest(self, places: np.ndarray, values: np.ndarray) -> np.ndarray:
        highest = np.zeros(self.facts.size, np.float32)
        np.maximum.at(highest, places, values)
        return highest

    def _behind(self, edge: Edge) -> list[int]:
        r"""The nodes on the side of an edge's source."""
        inner = (
            e
            for e in self.pattern.neighbours(edge.source)
            if e.target != edge.target
        )
        return [
            edge.source,
            *(n for e in inner for n in self._behind(turned(e))),
        ]

    def _predicts(self, edge: Edge) -> bool:
        r"""Facts are predicted away from what the query pins down most."""
        nodes = self.pattern.nodes
        own, other = (
            min(np.count_nonzero(self.weights[n]) for n in self._behind(e))
            for e in (edge, turned(edge))
        )
        if isinstance(nodes[edge.target], int):
            return (
                isinstance(nodes[edge.source], int) and edge.relation % 2 == 0
            )
        narrow = self.facts.probabilities.reason.narrow[edge.relation // 2]
        is_narrow = own == other and narrow == edge.relation
        return bool(own < other or own <= self.beam or is_narrow)

    def _send_roughly(self, edge: Edge, belief: np.ndarray) -> np.ndarray:
        self.limits.left()
        sources, targets = self.facts.stated(edge.relation)
        message = self._highest(targets, belief[sources])
        if not self._predicts(edge):
            lack = self.facts.lack(edge.relation ^ 1)
            return np.maximum(
                message, (lack / (1 + lack)).clip(min=1e-3) * belief.max()
            )
        chosen = choose_sources(self.facts, belief, edge.relation, self.beam)
        block = self.facts.predicted(chosen, edge.relation)
        self._blocks[edge] = chosen, block
        return np.maximum(
            message, (belief[chosen, None] * block).max(axis=0, initial=0)
        )

    def _missing(self, edge: Edge, count: int) -> Links:
        parts = []
        for own in filter(self._predicts, (edge, turned(edge))):
            self._rough.message(own)
            sources, block = self._blocks[own]
            worth = (
                block * self._rough.at(own.source, own.target)[sources, None]
            )
            worth *= self._rough.at(own.target, own.source)
            row, target = np.divmod(
                _best(worth.ravel(), count), self.facts.size
            )
            ends = (
                (sources[row], target)
                if own == edge
                else (target, sources[row])
            )
            parts.append((*ends, block[row, target]))
        source, target, chance = map(np.concatenate, zip(*parts, strict=True))
        _, first = np.unique(
            source * self.facts.size + target, return_index=True
        )
        return Links(source[first], target[first], chance[first])

    def _around(
        self,
        first: Edge,
        seeds: Links,
        links: dict[Edge, Links],
        exact: Beliefs,
        width: int,
        needed: Collection[int],
    ) -> Ways:
        r"""The best ways with a missing fact at one edge. ``score`` is always
        the probability of the best way to finish a row."""
        pattern, (u, _, v) = self.pattern, first
        score = exact.at(u, v)[seeds.source] * exact.at(v, u)[seeds.target]
        score *= seeds.chance
        kept = _best(score, width)
        entities = np.zeros((len(kept), len(pattern.nodes)), np.int64)
        chances = np.ones((len(kept), len(pattern.edges)))
        entities[:, u], entities[:, v] = seeds.source[kept], seeds.target[kept]
        chances[:, pattern.edges.index(first)], score = (
            seeds.chance[kept],
            score[kept],
        )

        open_ = [
            e
            for a, b in ((u, v), (v, u))
            for e in pattern.neighbours(a)
            if e.target != b
        ]
        while open_ and len(score) > 0:
            self.limits.left()
            edge = open_.pop()
            open_ += [
                e
                for e in pattern.neighbours(edge.target)
                if e.target != edge.source
            ]
            own = entities[:, edge.source]
            is_own = np.zeros(self.facts.size, bool)
            is_own[own] = True
            source, target, chance = (
                x[is_own[links[edge].source]] for x in links[edge]
            )
            worth = chance * exact.at(edge.target, edge.source)[target]
            order = np.lexsort((-worth, source))
            start, end = (
                np.searchsorted(source[order], own, s)
                for s in ('left', 'right')
            )

            # The i-th best row can have at most width / i of the best ways.
            most = width // np.arange(1, len(own) + 1)
            if not set(needed).intersection(self._behind(turned(edge))):
                most = np.ones_like(most)
            counts = np.minimum(end - start, most)
            row = np.repeat(np.arange(len(own)), counts)
            link = order[
                np.arange(len(row)) + (start + counts - counts.cumsum())[row]
            ]
            score = score[row] * (worth[link] / worth[order[start[row]]])
            kept = _best(score, width)
            row, link, score = row[kept], link[kept], score[kept]
            entities, chances = entities[row], chances[row]
            entities[:, edge.target] = target[link]
            at = pattern.edges.index(
                edge if edge in pattern.edges else turned(edge)
            )
            chances[:, at] = chance[link]
        return Ways(entities, chances)
