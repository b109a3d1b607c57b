r"""Makes the candidates for a slot that takes one value sum to at most 1."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ..graph import Adjacency
from ._missing import Pattern
from ._paths import chunks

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


class SlotTotals(NamedTuple):
    r"""For each source, the ``factor`` of its probabilities, and their
    ``total`` after that. A slot that ``is_open`` should have a value, and
    exactly one candidate is right, so the factor applies to their odds."""

    factor: np.ndarray
    total: np.ndarray
    is_open: np.ndarray


def slot_totals(
    index: Adjacency,
    relation: int,
    rows: Callable[[np.ndarray], Tensor],
    expected: np.ndarray,
    pattern: Pattern | None,
    unstated: float,
    is_declared: bool,
) -> SlotTotals:
    r"""``rows`` gives some sources' probabilities, and ``expected`` roughly
    their sums. The graph lacks the share ``unstated`` of such facts."""
    counts = index.counts(relation)
    is_filled, factor = counts > 0, np.ones(len(counts), np.float32)
    # A slot with one value may have lost either of two.
    seconds = 0 if is_declared else 2 * unstated * ((counts > 1).sum() + 0.5)
    factor[is_filled] = min(1, seconds / max(1e-9, expected[is_filled].sum()))
    total = expected * factor

    vacancy = np.zeros(len(counts), np.float32)
    if pattern is not None and pattern.share <= unstated + _NEARLY_ALL:
        # Many exceptions may be a standard error above their share by chance.
        chance = pattern.exceptions**0.5 * (pattern.exceptions >= _MANY)
        explained = min(
            1, unstated * pattern.cases / max(1, pattern.exceptions - chance)
        )
        vacancy[pattern.kind] = explained + (1 - explained) * _UNEXPLAINED
    priority = (vacancy + expected.clip(max=1)) * ~is_filled
    sources = np.flatnonzero(priority > _MIN_EXPECTED)
    sources = sources[np.argsort(-priority[sources], kind='stable')]
    sources = sources[: _SCORES_TO_SUM // len(counts)]
    is_open = np.zeros(len(counts), bool)
    is_open[sources] = vacancy[sources] > 0
    for chunk in chunks(len(sources), len(counts)):
        ids = sources[chunk]
        p = rows(ids)
        p /= 1 - p.new_tensor(is_open[ids, None]) * p
        sums = p.sum(dim=1).cpu().numpy().clip(min=1e-9)
        total[ids] = np.where(vacancy[ids] > 0, vacancy[ids], sums.clip(max=1))
        total[ids] = total[ids].clip(max=MAX_PROBABILITY)
        factor[ids] = total[ids] / sums
    return SlotTotals(factor, total.clip(max=1), is_open)
