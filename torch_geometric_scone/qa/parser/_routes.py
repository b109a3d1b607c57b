r"""Finds the steps that a question leaves unsaid, as in "cities in Asia"."""

import itertools
import math
from functools import cache

import numpy as np

from ._entries import NAME
from ._labels import CLEAR
from ._lookup import Lookup
from ._weights import PER_GRAPH, Scored

_MAX_HOPS, _PER_LENGTH, _MAX_TAILS = 3, (10, 5, 3), 12
# At most this many relations may go unsaid. Those that match the question's
# words or belong to its entities are preferred.
_MAX_RELATIONS = 48
_MIN_SUPPORT = 0.4
_RARE = 0.3

Route = tuple[Scored, tuple[int, ...]]


class Routes:
    def __init__(self, lookup: Lookup) -> None:
        self.lookup, self.schema = lookup, lookup.schema
        self.scorer = lookup.scorer
        self.between = cache(self._between)
        self.turn, self._towards = cache(self._turn), cache(self._routes_to)
        self.said = cache(self._said)
        self._unsaid = cache(self._unsaid_step)
        self._steps = cache(self._steps_from)
        schema, count = self.schema, len(self.schema.graph.relations)
        merit = (
            lookup.support[:count]
            + np.log1p(schema.size[: 2 * count : 2]) / 100
        )
        entries = itertools.chain.from_iterable(lookup.entries)
        for entry in (e for e in entries if e.type == NAME):
            relations = [
                s // 2
                for s in schema.steps_of(entry.content[0])
                if s < 2 * count
            ]
            merit[relations] = np.maximum(
                merit[relations], merit[relations].clip(max=0.2) + _MIN_SUPPORT
            )
        self._allowed = set(np.argsort(-merit)[:_MAX_RELATIONS].tolist())

    def _steps_from(self, kinds: int) -> list[int]:
        schema = self.schema
        return [
            s
            for s in schema.steps_from(kinds)
            if schema.is_attribute(s) or s // 2 in self._allowed
        ]

    def _between(
        self, start: int, end: int, max_hops: int = _MAX_HOPS
    ) -> list[Route]:
        r"""Returns the likeliest paths from one set of kinds to another."""
        schema, found = self.schema, list[Route]()
        for hops in range(1, max_hops + 1):
            fitting = (
                route
                for route in self._towards(end, hops)
                if schema.reached(start, route[1]) & end
                and not (
                    self._is_asked(first := route[1][0])
                    and start & schema.entities
                    and self.lookup.support[first // 2] < _MIN_SUPPORT
                )
            )
            found += itertools.islice(fitting, _PER_LENGTH[hops - 1])
        return found

    def _routes_to(self, end: int, hops: int) -> list[Route]:
        r"""Returns the paths from any kind to the kinds ``end``, best first. A
        path never passes through a value."""
        schema, found = self.schema, []
        shorter = (
            self._towards(end, hops - 1)[:_MAX_TAILS]
            if hops > 1
            else [(Scored(), ())]
        )
        for scored, path in shorter:
            if path and self._is_asked(path[0]):
                continue
            for back in self._steps(schema.starts[path[0]] if path else end):
                step = back if back in schema.mutual else back ^ 1
                if (
                    self._is_asked(step)
                    and hops > 1
                    and self.lookup.support[step // 2] < _MIN_SUPPORT
                ):
                    continue
                if path and schema.undoes(step, path[0]):
                    continue
                longer = scored.plus(self._unsaid(step))
                if path:
                    longer = longer.plus(self.turn(step, path[0]))
                found.append((longer, (step, *path)))
        return sorted(found, key=lambda route: -route[0].score)

    def _is_asked(self, step: int) -> bool:
        return step % 2 == 1 and self.schema.is_attribute(step)

    def _turn(self, first: int, second: int) -> Scored:
        r"""Scores two consecutive steps, of which at least one is unsaid."""
        schema = self.schema
        if first == second ^ 1 or (first == second and first in schema.mutual):
            return self.scorer.of(f'turn back sharing {self.lookup.shares}')
        if schema.is_attribute(first) or schema.is_attribute(second):
            return Scored()
        if schema.edge_end(first) and schema.edge_end(second):
            return self.scorer.of(f'turn at edge {first % 2} {second % 2}')
        ways = (
            'up' if schema.is_to_one(s) else 'down' for s in (first, second)
        )
        return self.scorer.of(f'turn {" ".join(ways)}')

    def _said(self, step: int) -> Scored:
        r"""Scores a step by its learned associations with the question."""
        key = self.lookup.labels.keys[step // 2]
        if step % 2:
            key += ' reversed'
        pairs = (f'{PER_GRAPH}with\t{cue}\t{key}' for cue in self.lookup.cues)
        return self.scorer.of(f'{PER_GRAPH}step {key}', *pairs)

    def _unsaid_step(self, step: int) -> Scored:
        schema, support = self.schema, float(self.lookup.support[step // 2])
        if schema.is_attribute(step):
            name = 'unsaid asked attribute' if step % 2 else 'unsaid attribute'
            return self.scorer.of(name, (f'{name} support', support)).plus(
                self.said(step)
            )
        if schema.edge_end(step):
            return self.scorer.of('unsaid edge end').plus(self.said(step))
        ends = step, step ^ 1
        rarity = -sum(math.log(max(schema.coverage[s], 0.05)) for s in ends)
        return self.scorer.of(
            'unsaid mutual' if step in schema.mutual else 'unsaid relation',
            ('unsaid support', support),
            ('unsaid rarity', rarity),
            support < CLEAR
            and min(schema.coverage[s] for s in ends) < _RARE
            and 'unsaid and rare',
            f'unsaid to one {not schema.is_many_to_many(step)}',
        ).plus(self.said(step))
