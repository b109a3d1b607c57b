r"""Finds the likeliest missing facts without scoring every pair."""

from collections.abc import Callable, Sequence

import numpy as np

from .._progress import tracked
from ..graph import inverse_facts
from ._paths import chunks
from ._probabilities import Probabilities
from ._rules import BEST

# A search gives up after this many scores, or rows for each fact asked for.
_MAX_SCORES, _ROWS_PER_FACT = 4e8, 3
# A slot is scored if its priority is at least this share of the lowest
# probability that would be listed.
_SLACK = 0.2
# Only rules of at least this confidence raise a slot's priority.
_STRONG_RULE = 0.3
_NEGLIGIBLE = 1e-9
MAX_FACTS = 1_000_000


def likeliest(
    probabilities: Probabilities,
    relations: Sequence[int],
    entity: int | None,
    top: int,
    floor: float,
    check_time: Callable[[], object] = lambda: None,
    max_slots: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    r"""Returns up to ``top`` facts of at least the probability ``floor``,
    and their probabilities, likeliest first.

    Slots are scored in the order of their :func:`search_priority`, until the
    remaining ones are unlikely to add a fact to the list.
    """
    size = probabilities.index.num_nodes
    if entity is None:
        limit = max_slots or int(max(_MAX_SCORES / size, _ROWS_PER_FACT * top))
        slots, priority = _slots_by_priority(
            probabilities, relations, limit, check_time
        )
    else:
        slots = np.array([(entity, r ^ e) for r in relations for e in (0, 1)])
        priority = np.full(len(slots), np.inf)
    facts, chances = np.empty((0, 3), np.int64), np.empty(0, np.float32)
    floor = max(floor, _NEGLIGIBLE)
    parts = chunks(len(slots), size)
    for rows in tracked(parts, 'Completing'):
        check_time()
        if priority[rows[0]] < _SLACK * floor:
            break
        table = probabilities.rows(slots[rows]).view(-1)
        cells = (table >= floor).nonzero().squeeze(1)
        row, target = np.divmod(cells.cpu().numpy(), size)
        found = np.column_stack([slots[rows[row]], target])
        is_inverse = found[:, 1] % 2 == 1
        # An entity's fact with itself is found from both ends.
        is_new = ~(is_inverse & (found[:, 0] == target) & (entity is not None))
        is_new &= ~probabilities.index.are_stated(found)
        found[is_inverse] = inverse_facts(found[is_inverse])
        facts = np.concatenate([facts, found[is_new]])
        chances = np.concatenate([chances, table[cells].cpu().numpy()[is_new]])
        if probabilities.is_symmetric[found[:, 1] // 2].any():
            # A fact and its reverse are listed once.
            is_either = probabilities.is_symmetric[facts[:, 1] // 2]
            facts[is_either, ::2] = np.sort(facts[is_either, ::2], axis=1)
            facts, first = np.unique(facts, axis=0, return_index=True)
            chances = chances[first]
        if len(chances) > top:
            kept = np.argpartition(-chances, top - 1)[:top]
            facts, chances = facts[kept], chances[kept]
            floor = float(chances.min())
    order = np.lexsort((*facts.T[::-1], -chances))
    return facts[order], chances[order].astype(np.float64)


def _slots_by_priority(
    probabilities: Probabilities,
    relations: Sequence[int],
    limit: int,
    check_time: Callable[[], object],
) -> tuple[np.ndarray, np.ndarray]:
    r"""Returns up to ``limit`` slots and their priorities, highest first. All
    are of functional directions, so that no fact is found twice."""
    size = probabilities.index.num_nodes
    slots, priority = np.empty((0, 2), np.int64), np.empty(0, np.float32)
    for relation in tracked(relations, 'Surveying'):
        check_time()
        relation = int(probabilities.functional_direction[relation // 2])
        added = np.column_stack([np.arange(size), np.full(size, relation)])
        slots = np.concatenate([slots, added])
        priority = np.concatenate(
            [priority, search_priority(probabilities, relation)]
        )
        if len(priority) > limit:
            kept = np.argpartition(-priority, limit)[:limit]
            slots, priority = slots[kept], priority[kept]
    order = np.argsort(-priority, kind='stable')
    return slots[order], priority[order]


def expected_missing(
    probabilities: Probabilities, relation: int
) -> np.ndarray:
    r"""How many facts of a relation each entity is expected to lack."""
    if (totals := probabilities.totals(relation)) is not None:
        return totals.total
    counts = probabilities.odds.slots.expected_missing(relation)
    counts = counts * probabilities.odds_factor[relation // 2]
    if (totals := probabilities.totals(relation ^ 1)) is not None:
        counts *= totals.total.sum() / max(_NEGLIGIBLE, counts.sum())
    return counts


def search_priority(probabilities: Probabilities, relation: int) -> np.ndarray:
    r"""Estimates the probability of each entity's likeliest missing fact.

    That is at most the number of facts that the entity is expected to lack,
    unless a strong rule predicts one.
    """
    counts = probabilities.odds.slots.expected_missing(relation).copy()
    # A low factor lowers the surest facts least.
    factor = probabilities.odds_factor[relation // 2]
    counts *= max(
        factor, min(1, factor * probabilities.max_odds[relation // 2])
    )
    if (totals := probabilities.totals(relation)) is not None:
        counts = np.maximum(counts * totals.factor.clip(max=1), totals.total)
    # Staying under 1 ranks a slot with many likely facts below a sure fact.
    by_counts = counts / (1 + counts)
    return np.maximum(by_counts, _by_rules(probabilities, relation))


def _by_rules(probabilities: Probabilities, relation: int) -> np.ndarray:
    r"""For each source, the probability that its surest rule alone suggests
    for a fact that is not stated."""
    index, rules = probabilities.index, probabilities.predictor._rules
    paths = probabilities.odds.paths
    sources = rules.sources(paths.facts, relation, _STRONG_RULE)
    best = np.zeros(index.num_nodes, np.float32)
    for rows in chunks(len(sources), index.num_nodes):
        chunk = sources[rows]
        cell, rule_features, is_stated = rules.fire(
            paths,
            chunk,
            np.full_like(chunk, relation),
            _STRONG_RULE,
            index.num_nodes,
        )
        confidence = rule_features[:, BEST] * ~is_stated
        np.maximum.at(best, chunk[cell // index.num_nodes], confidence)
    missing = probabilities.unstated_share[relation // 2]
    return (missing / (1 - missing) * best / (1.001 - best)).clip(max=1)
