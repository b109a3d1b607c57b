r"""A reading's score is a weighted sum of its features."""

import json
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from importlib.resources import files
from typing import Literal, NamedTuple

# This prefix marks features that name a word or a part of one graph. Only a
# user's examples give them weights.
PER_GRAPH = '@'
# This prefix marks features that pair a question's word with a label's.
PAIR = 'pair '
# This replaces the position of a feature that belongs to no single word.
NOWHERE = -1
# This weight multiplies all that the words' contexts add to a score.
CONTEXT = 'context'
_MIN_ASSOCIATION, _MAX_ASSOCIATIONS = 0.2, 3

Feature = str | tuple[str, float]
# Each feature has a name, a value, and the position of its word.
Features = tuple[tuple[str, float, int], ...]


class Scored(NamedTuple):
    score: float = 0.0
    features: Features = ()

    def plus(self, other: 'Scored') -> 'Scored':
        return Scored(self.score + other.score, self.features + other.features)


class Weights(dict[str, float]):
    def items_of(self, lemma: str) -> list[str]:
        r"""Returns the steps and kinds that training linked to a word."""
        return self._items.get(lemma, [])

    @cached_property
    def _items(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in sorted(self, key=lambda name: (-self[name], name)):
            if self[name] > _MIN_ASSOCIATION and name.startswith(
                (f'{PER_GRAPH}means\t', f'{PER_GRAPH}with\t')
            ):
                _, lemma, key = name.split('\t', 2)
                found.setdefault(lemma, []).append(
                    key.removesuffix(' reversed')
                )
        return {
            lemma: list(dict.fromkeys(keys))[:_MAX_ASSOCIATIONS]
            for lemma, keys in found.items()
        }


class Scorer:
    r"""Scores the features of one question. ``shifts[at][columns[name]]`` is
    what the context of the word ``at`` adds to a feature's weight."""

    def __init__(
        self,
        weights: Weights,
        columns: Mapping[str, int],
        shifts: Sequence[Sequence[float]],
    ) -> None:
        self.weights, self._columns, self._shifts = weights, columns, shifts
        self._factor = weights.get(CONTEXT, 0.0)
        self.of = cache(self._of)

    def _of(
        self, *features: Feature | Literal[False], at: int = NOWHERE
    ) -> Scored:
        r"""Scores features. A name alone has the value 1, and ``False`` stands
        for a feature that does not apply."""
        found = tuple(
            [
                (f, 1.0, at) if isinstance(f, str) else (f[0], f[1], at)
                for f in features
                if f
            ]
        )
        weight = self.weights.get
        score = sum([weight(name, 0.0) * x for name, x, _ in found])
        if at != NOWHERE:
            score += self._factor * self.context(found)
        return Scored(score, found)

    def context(self, features: Features) -> float:
        r"""Returns what the words' contexts add to the features' score."""
        columns, shifts = self._columns, self._shifts
        return sum(
            [
                shifts[at][columns[name]] * x
                for name, x, at in features
                if at != NOWHERE and name in columns
            ]
        )


def feature(*parts: object) -> str:
    return ' '.join(map(str, parts))


@cache
def general_weights() -> dict[str, float]:
    r"""Returns the weights that ship with the package and suit any graph.
    ``benchmarks/fit_parser.py`` makes them."""
    return json.loads(files(__package__).joinpath('weights.json').read_bytes())
