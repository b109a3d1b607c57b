r"""Makes the candidates for a slot that takes one value sum to at most 1."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ._missing import Pattern
from ._odds import FactOdds
from ._paths import chunks
from ._slot_tables import slots_of
from ._targets import places_of

# No prediction may pass for a stated fact.
MAX_PROBABILITY = 100 / 101
# The empty slots of one relation are summed within this many scores.
_SCORES_TO_SUM = 2**25
# An empty slot that is expected to lack less than this cannot sum to 1.
_MIN_EXPECTED = 0.2
# Where more entities of a kind lack a value than the rest of the graph
# explains, this share of them is taken to have one. The others are true
# exceptions, such as the one employee without a manager.
_UNEXPLAINED, _MANY = 0.5, 5
# With a higher share of unexplained exceptions, the value is optional.
_NEARLY_ALL = 0.1
# An even sample of about this many filled slots stands for all.
_FILLED_TO_SUM = 2**14


class SlotTotals(NamedTuple):
    r"""The probabilities of a slot that has a value are multiplied by
    ``filled_factor``. Those of the sorted, empty ``sources`` each have a
    ``factor``, and a ``total`` after that. One that ``is_open`` should have a
    value, and exactly one candidate is right, so its factor applies to odds.
    """

    filled_factor: float
    sources: np.ndarray
    factor: np.ndarray
    total: np.ndarray
    is_open: np.ndarray

    def factors(
        self, entities: np.ndarray, is_empty: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        r"""Returns the factor of any slots, and whether each is open."""
        factor = np.where(is_empty, 1, np.float32(self.filled_factor))
        is_open = np.zeros_like(factor)
        found, places = places_of(entities.ravel(), self.sources)
        factor.flat[found] = self.factor[places]
        is_open.flat[found] = self.is_open[places]
        return factor, is_open

    def totals(
        self, entities: np.ndarray, is_empty: np.ndarray, expected: np.ndarray
    ) -> np.ndarray:
        r"""Returns the sums of any slots, given their rough ones."""
        total = np.where(is_empty, expected, expected * self.filled_factor)
        found, places = places_of(entities, self.sources)
        total[found] = self.total[places]
        return total.clip(max=1)


def slot_totals(
    odds: FactOdds,
    relation: int,
    rows: Callable[[np.ndarray], Tensor],
    odds_factor: float,
    pattern: Pattern | None,
    unstated: float,
    is_declared: bool,
) -> SlotTotals:
    r"""``rows`` gives some slots' probabilities, and ``odds_factor`` scales
    the number of facts that they lack. The graph lacks the share ``unstated``
    of such facts."""
    index, kinds = odds.index, odds.slots.kinds

    def expected(entities: np.ndarray) -> np.ndarray:
        slots = slots_of(entities, np.array([relation]))
        return odds.slots.expected_missing(slots) * odds_factor

    is_filled = index.counts(relation) > 0
    filled = np.flatnonzero(is_filled)
    stride = 1 + len(filled) // _FILLED_TO_SUM
    # A slot with one value may have lost either of two.
    seconds = 2 * unstated * (kinds.at_least[relation, 2] + 0.5)
    lacking = max(1e-9, stride * expected(filled[::stride]).sum())
    filled_factor = 0.0 if is_declared else float(min(1, seconds / lacking))

    # On a large graph, too few of the empty slots could be summed to matter.
    empty = filled[:0] if odds.candidates else np.flatnonzero(~is_filled)
    vacancy = np.zeros(len(empty), np.float32)
    if len(empty) and pattern and pattern.share <= unstated + _NEARLY_ALL:
        # Many exceptions may be a standard error above their share by chance.
        chance = pattern.exceptions**0.5 * (pattern.exceptions >= _MANY)
        explained = min(
            1, unstated * pattern.cases / max(1, pattern.exceptions - chance)
        )
        assert pattern.kinds is not None
        is_member = kinds.members(index, pattern.kinds)[empty]
        vacancy[is_member] = explained + (1 - explained) * _UNEXPLAINED
    priority = vacancy + expected(empty).clip(max=1)
    chosen = np.flatnonzero(priority > _MIN_EXPECTED)
    chosen = chosen[np.argsort(-priority[chosen], kind='stable')]
    chosen = np.sort(chosen[: _SCORES_TO_SUM // index.num_nodes])
    sources, vacancy = empty[chosen], vacancy[chosen]
    is_open, sums = vacancy > 0, np.empty_like(vacancy)
    for chunk in chunks(len(sources), index.num_nodes):
        p = rows(slots_of(sources[chunk], np.array([relation])))
        p /= 1 - p.new_tensor(is_open[chunk, None]) * p
        sums[chunk] = p.sum(dim=1).cpu().numpy().clip(min=1e-9)
    total = np.where(is_open, vacancy, sums).clip(max=MAX_PROBABILITY)
    return SlotTotals(filled_factor, sources, total / sums, total, is_open)
