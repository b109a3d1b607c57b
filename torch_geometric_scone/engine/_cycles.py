r"""Finds the likeliest bindings of a pattern that has cycles.

The pattern is a spanning tree and some *closing* edges. For each edge in turn,
the others are joined on the stated facts, and that one is predicted between
the ends that they give. The tree's own search adds bindings that need several
missing facts. A binding's probability is the product over all edges.
"""

from collections.abc import Collection
from functools import cached_property

import numpy as np
import pandas as pd

from ._join_tree import Edge
from ._row_search import Bindings, BindingSearch

# A join keeps at most so many bindings.
_MAX_BINDINGS = 300_000
# An edge is predicted from this many times as many sources as in a tree.
_SOURCES = 2


class CycleSearch(BindingSearch):
    r"""Its bindings have chances for the closing edges too."""

    @cached_property
    def edges(self) -> list[Edge]:
        return [*self.tree.edges, *self.tree.closing]

    @cached_property
    def _rows(self) -> dict[tuple[int, int], np.ndarray]:
        r"""The probabilities from each source and relation so far."""
        return {}

    def best(self, width: int, needed: Collection[int]) -> Bindings:
        everything = range(len(self.tree.nodes))
        found = [
            self._lacking(edge, width)
            for edge in self.edges
            if edge not in self.tree.stated
        ]
        entities, chances = super().best(width, everything)
        for edge in self.tree.closing:
            chance = self._chances(
                edge, entities, chances.prod(axis=1), self.beam
            )
            chances = np.column_stack([chances, chance])
        entities, chances = map(
            np.concatenate, zip(*found, (entities, chances), strict=True)
        )
        score = chances.prod(axis=1)
        order = np.argsort(-score, kind='stable')
        order = order[(score[order] > 0) & (score[order] < 1)]
        first = np.sort(
            np.unique(entities[order], axis=0, return_index=True)[1]
        )
        kept = order[first[:width]]
        return Bindings(entities[kept], chances[kept])

    def _lacking(self, edge: Edge, width: int) -> Bindings:
        r"""The bindings in which only this edge's fact is missing."""
        entities = self._joined(
            [other for other in self.edges if other != edge], edge
        )
        chance = self._chances(
            edge, entities, np.ones(len(entities)), _SOURCES * self.beam
        )
        kept = np.argsort(-(chance * (chance < 1)), kind='stable')[:width]
        chances = np.ones((len(kept), len(self.edges)))
        chances[:, self.edges.index(edge)] = chance[kept]
        return Bindings(entities[kept], chances)

    def _joined(self, edges: list[Edge], lacking: Edge) -> np.ndarray:
        r"""Joins stated facts, starting from the node with the fewest
        candidates. An edge that hangs off the cycles leaves the others in two
        parts, and the tree's search covers that case."""
        allowed = [weight > 0 for weight in self.weights]
        # Drops the candidates that lead nowhere.
        for edge in [*edges, *edges[::-1]]:
            sources, targets = self.facts.stated(edge.relation)
            fits = (
                allowed[edge.source][sources] & allowed[edge.target][targets]
            )
            for node, ends in ((edge.source, sources), (edge.target, targets)):
                allowed[node] = (
                    np.bincount(ends[fits], minlength=self.facts.size) > 0
                )
        start = min(
            (lacking, lacking.inverse), key=lambda e: allowed[e.source].sum()
        )
        ids = np.flatnonzero(allowed[start.source])
        # If the join must be cut, the sources that lack most are kept.
        ids = ids[
            np.argsort(
                -self.facts.expected_missing(start.relation)[ids],
                kind='stable',
            )
        ]
        table, index = (
            pd.DataFrame({start.source: ids}),
            self.facts.probabilities.index,
        )
        left = list(edges)
        while near := [e for e in left if {e.source, e.target} & {*table}]:
            self.limits.left()
            edge = max(
                near, key=lambda e: (e.source in table) + (e.target in table)
            )
            left.remove(edge)
            edge = edge if edge.source in table else edge.inverse
            if edge.target in table:
                table = table[
                    index.are_stated(
                        _facts(edge, table[edge.source], table[edge.target])
                    )
                ]
                continue
            sources = table[edge.source].to_numpy()
            counts = index.counts(edge.relation)[sources]
            count = 1 + np.searchsorted(counts.cumsum(), _MAX_BINDINGS)
            table = table.iloc[
                np.arange(len(table))[:count].repeat(counts[:count])
            ].copy()
            table[edge.target] = targets = index.edges(
                edge.relation, sources[:count]
            )[1]
            table = table[allowed[edge.target][targets]]
        if table.shape[1] < len(allowed):
            return np.zeros((0, len(allowed)), np.int64)
        return table[list(range(len(allowed)))].to_numpy(np.int64)

    def _chances(
        self, edge: Edge, entities: np.ndarray, worth: np.ndarray, count: int
    ) -> np.ndarray:
        r"""The probability of an edge's fact in each binding. It is predicted
        from ``count`` sources at most, and is 0 for the others."""
        ends = entities[:, edge.source], entities[:, edge.target]
        is_stated = self.facts.probabilities.index.are_stated(
            _facts(edge, *ends)
        )
        chance, rows = is_stated.astype(float), np.flatnonzero(~is_stated)
        if edge in self.tree.stated or len(rows) == 0:
            return chance
        edge = min(
            (edge, edge.inverse),
            key=lambda e: len(np.unique(entities[rows, e.source])),
        )
        sources, place = np.unique(
            entities[rows, edge.source], return_inverse=True
        )
        # Sources with many open bindings, and many missing facts, come first.
        priority = np.bincount(place, worth[rows]) ** 0.5
        priority *= self.facts.expected_missing(edge.relation)[sources] ** 0.5
        chosen = np.argsort(-priority, kind='stable')[:count]
        self.limits.left()
        new = [
            s
            for s in sources[chosen].tolist()
            if (s, edge.relation) not in self._rows
        ]
        for source, row in zip(
            new,
            self.facts.predicted(np.array(new), edge.relation),
            strict=True,
        ):
            self._rows[source, edge.relation] = row
        block = np.stack(
            [self._rows[s, edge.relation] for s in sources[chosen].tolist()]
        )
        row_of = np.full(len(sources), -1)
        row_of[chosen] = np.arange(len(chosen))
        rows, place = (
            rows[row_of[place] >= 0],
            row_of[place][row_of[place] >= 0],
        )
        chance[rows] = block[place, entities[rows, edge.target]]
        return chance


def _facts(edge: Edge, sources: object, targets: object) -> np.ndarray:
    sources = np.asarray(sources)
    return np.column_stack(
        [sources, np.full(len(sources), edge.relation), np.asarray(targets)]
    )
