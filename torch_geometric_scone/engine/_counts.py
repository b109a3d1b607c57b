r"""The expected number of a tree's solutions, or of one node's values."""

from collections.abc import Sequence

import numpy as np

from .._jobs import Limits
from ._facts import RelationFacts
from ._join_tree import Edge, JoinTree
from ._row_search import BEAM, Beliefs


def expected_count(
    facts: RelationFacts,
    tree: JoinTree,
    weights: Sequence[np.ndarray],
    distinct: int | None,
    limits: Limits,
) -> float:
    r"""Facts are taken to be independent. With a ``distinct`` node, a message
    is the probability of some solution, and else their expected number."""

    def amount(chance: np.ndarray) -> np.ndarray:
        r"""What adds up over the ways to reach an entity."""
        if distinct is None:
            return chance
        return -np.log1p(-chance.astype(np.float64).clip(max=1 - 1e-12))

    def send(edge: Edge, belief: np.ndarray) -> np.ndarray:
        limits.left()
        sources, targets = facts.stated(edge.relation)
        total = np.bincount(
            targets, amount(belief[sources]), facts.size
        ).astype(float)
        chosen, factor = _sample(
            belief * facts.expected_missing(edge.relation)
        )
        block = facts.predicted(chosen, edge.relation) * belief[chosen, None]
        if (belief == 1).all():
            # A sample gives the sum, but misses most of the single targets.
            each = facts.expected_missing(edge.relation ^ 1)
            total += each * (factor @ block).sum() / max(1e-12, each.sum())
        else:
            total += factor @ amount(block)
        return total if distinct is None else -np.expm1(-total)

    if distinct is not None:
        weights = [weight.clip(max=1) for weight in weights]
    sizes = [np.count_nonzero(weight) for weight in weights]
    root = int(np.argmax(sizes)) if distinct is None else distinct
    return float(Beliefs(tree, weights, send).at(root).sum())


def _sample(mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    r"""Picks sources in proportion to their mass, at even steps, and returns
    how many each stands for."""
    sources = np.flatnonzero(mass > 0)
    if len(sources) <= BEAM:
        return sources, np.ones(len(sources))
    sources = sources[np.argsort(-mass[sources], kind='stable')]
    masses = mass[sources].astype(np.float64)
    # A source with a step's mass or more stands for itself.
    left = masses[::-1].cumsum()[::-1][:BEAM]
    steps = left / np.arange(BEAM, 0, -1)
    num_certain = (
        int(np.argmax(masses[:BEAM] < steps))
        if (masses[:BEAM] < steps).any()
        else BEAM - 1
    )
    points = steps[num_certain] * (np.arange(BEAM - num_certain) + 0.5)
    drawn = num_certain + np.searchsorted(
        masses[num_certain:].cumsum(), points
    )
    chosen = np.concatenate([np.arange(num_certain), drawn])
    factor = np.concatenate(
        [np.ones(num_certain), steps[num_certain] / masses[drawn]]
    )
    return sources[chosen], factor
