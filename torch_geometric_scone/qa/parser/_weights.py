r"""A reading's score is a weighted sum of its features."""

import json
from functools import cache, cached_property
from importlib.resources import files
from typing import Literal, NamedTuple

# A feature that names a word of the question and a part of one graph starts
# with this. Only a user's examples give it a weight.
OWN = '@'
_MIN_TIE, _MAX_TIES = 0.2, 3

Feature = str | tuple[str, float]
Features = tuple[tuple[str, float], ...]


class Scored(NamedTuple):
    score: float = 0.0
    features: Features = ()

    def plus(self, other: 'Scored') -> 'Scored':
        return Scored(self.score + other.score, self.features + other.features)


class Weights(dict[str, float]):
    def meanings_of(self, lemma: str) -> list[str]:
        r"""The steps and kinds that examples have tied to a word."""
        return self._meanings.get(lemma, [])

    @cached_property
    def _meanings(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in sorted(self, key=lambda name: -self[name]):
            if self[name] > _MIN_TIE and name.startswith(
                (f'{OWN}means\t', f'{OWN}with\t')
            ):
                _, lemma, key = name.split('\t', 2)
                found.setdefault(lemma, []).append(
                    key.removesuffix(' reversed')
                )
        return {
            lemma: list(dict.fromkeys(keys))[:_MAX_TIES]
            for lemma, keys in found.items()
        }

    def of(self, *features: Feature | Literal[False]) -> Scored:
        r"""A bare name has the value 1, and ``False`` is left out."""
        pairs = tuple(
            (f, 1.0) if isinstance(f, str) else f for f in features if f
        )
        return Scored(
            sum([self.get(name, 0.0) * x for name, x in pairs]), pairs
        )


def feature(*parts: object) -> str:
    return ' '.join(map(str, parts))


@cache
def general_weights() -> dict[str, float]:
    r"""Those for any graph. ``benchmarks/fit_parser.py`` refits them."""
    return json.loads(files(__package__).joinpath('weights.json').read_bytes())
