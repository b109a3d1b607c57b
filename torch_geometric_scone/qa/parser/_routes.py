r"""The steps that a question leaves unsaid, as in "cities in Asia"."""

import itertools
import math
from functools import cache

import numpy as np

from ._labels import CLEAR
from ._lookup import Lookup
from ._senses import NAME
from ._weights import OWN, Scored

_MAX_HOPS, _PER_LENGTH, _MAX_TAILS = 3, (10, 5, 3), 12
# In a larger schema, only so many relations go unsaid, and those of the names.
_MAX_RELATIONS = 48
_MIN_SUPPORT = 0.4
_RARE = 0.3

Route = tuple[Scored, tuple[int, ...]]


class Routes:
    def __init__(self, lookup: Lookup) -> None:
        self.lookup, self.schema, self.weights = (
            lookup,
            lookup.schema,
            lookup.weights,
        )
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
        for sense in (
            s for own in lookup.senses for s in own if s.type == NAME
        ):
            own = [
                s // 2
                for s in schema.steps_of(sense.content[0])
                if s < 2 * count
            ]
            merit[own] = np.maximum(
                merit[own], merit[own].clip(max=0.2) + _MIN_SUPPORT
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
        r"""The likeliest paths from some kinds to others."""
        schema, found = self.schema, list[Route]()
        for hops in range(1, max_hops + 1):
            fitting = (
                route
                for route in self._towards(end, hops)
                if schema.starts[first := route[1][0]] & start
                and not (
                    self._is_asked(first)
                    and start & schema.entities
                    and self.lookup.support[first // 2] < _MIN_SUPPORT
                )
            )
            found += itertools.islice(fitting, _PER_LENGTH[hops - 1])
        return found

    def _routes_to(self, end: int, hops: int) -> list[Route]:
        r"""From any kind, best first. Values lie only at a path's ends."""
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
                own = scored.plus(self._unsaid(step))
                found.append(
                    (
                        own.plus(self.turn(step, path[0])) if path else own,
                        (step, *path),
                    )
                )
        return sorted(found, key=lambda route: -route[0].score)

    def _is_asked(self, step: int) -> bool:
        return step % 2 == 1 and self.schema.is_attribute(step)

    def _turn(self, first: int, second: int) -> Scored:
        r"""For two steps in a row, of which at least one is unsaid."""
        schema = self.schema
        if first == second ^ 1 or (first == second and first in schema.mutual):
            return self.weights.of(f'turn back sharing {self.lookup.shares}')
        if schema.is_attribute(first) or schema.is_attribute(second):
            return Scored()
        ways = (
            'up' if schema.is_to_one(s) else 'down' for s in (first, second)
        )
        return self.weights.of(f'turn {" ".join(ways)}')

    def _said(self, step: int) -> Scored:
        r"""What examples have taught about a step and the question's words."""
        key = self.lookup.labels.keys[step // 2] + ' reversed' * (step % 2)
        pairs = (f'{OWN}with\t{cue}\t{key}' for cue in self.lookup.cues)
        return self.weights.of(f'{OWN}step {key}', *pairs)

    def _unsaid_step(self, step: int) -> Scored:
        schema, support = self.schema, float(self.lookup.support[step // 2])
        if schema.is_attribute(step):
            name = f'unsaid {"asked " * (step % 2)}attribute'
            return self.weights.of(name, (f'{name} support', support)).plus(
                self.said(step)
            )
        ends = step, step ^ 1
        rarity = -sum(math.log(max(schema.coverage[s], 0.05)) for s in ends)
        return self.weights.of(
            'unsaid mutual' if step in schema.mutual else 'unsaid relation',
            ('unsaid support', support),
            ('unsaid rarity', rarity),
            support < CLEAR
            and min(schema.coverage[s] for s in ends) < _RARE
            and 'unsaid and rare',
            f'unsaid to one {not schema.is_many_to_many(step)}',
        ).plus(self.said(step))
