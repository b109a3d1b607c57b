r"""Finds the likeliest missing facts without scoring every pair."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from .._budgets import Budget, until
from .._progress import tracked
from ..graph import inverse_facts
from ._paths import chunks
from ._probabilities import Probabilities
from ._rules import BEST
from ._slot_tables import slots_of

# A search gives up after this many scores, or rows for each fact asked for.
_MAX_SCORES, _ROWS_PER_FACT = 4e8, 3
# A slot is scored if its priority is at least this share of the lowest
# probability that would be listed.
_SLACK = 0.2
# Only rules of at least this confidence raise a slot's priority.
_STRONG_RULE = 0.3
_NEGLIGIBLE = 1e-9
MAX_FACTS = 1_000_000
# Up to this many slots are all surveyed. Of more, only the likely ones are.
_SURVEYED_WHOLE = 2**22
_SLOTS_AT_ONCE, _ROWS_AT_ONCE, _FIRED_AT_ONCE = 2**20, 128, 2**15
# Up to so many slots of one entity are all scored.
_SLOTS_OF_AN_ENTITY = 2**11
# A shorter row costs about as much as this many scores.
_LEAST_ROW = 2**13
# The slots of so many entities are listed at a time.
_ENTITIES_AT_ONCE = 2**17
_UNLIMITED = Budget()


def likeliest(
    probabilities: Probabilities,
    relations: Sequence[int],
    entity: int | None,
    top: int,
    floor: float,
    check_time: Callable[[], object] = lambda: None,
    budget: Budget = _UNLIMITED,
    max_scores: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    r"""Returns up to ``top`` facts of at least the probability ``floor``,
    and their probabilities, likeliest first.

    Slots are scored in the order of their :func:`search_priority`, until the
    remaining ones are unlikely to add a fact to the list, or the time of the
    ``budget`` is over, or ``max_scores`` have been computed.
    """
    size, wanted = probabilities.odds.row_size, np.array(relations, np.int64)
    limit = int(max(_MAX_SCORES / size, _ROWS_PER_FACT * top))
    if max_scores is not None:
        limit = 1 + max_scores // max(size, _LEAST_ROW)
    if entity is None:
        # In functional directions, no fact is found twice.
        wanted = probabilities.functional_direction[wanted // 2]
        entities = np.arange(probabilities.index.num_nodes)
    else:
        wanted, entities = np.append(wanted, wanted ^ 1), np.array([entity])
        limit = max(_ROWS_AT_ONCE, _ROWS_PER_FACT * top)
    if entity is not None and len(wanted) <= _SLOTS_OF_AN_ENTITY:
        slots, priority = (
            slots_of(entities, wanted),
            np.full(len(wanted), np.inf),
        )
    else:
        slots, priority = _slots_by_priority(
            probabilities, entities, wanted, limit, check_time, budget
        )
    facts, chances = np.empty((0, 3), np.int64), np.empty(0, np.float32)
    floor = max(floor, _NEGLIGIBLE)
    parts = chunks(len(slots), size)
    if parts and len(parts[0]) > _ROWS_AT_ONCE:  # A few rows may be enough.
        parts[:1] = np.split(parts[0], [_ROWS_AT_ONCE])
    for rows in until(budget.deadline(), tracked(parts, 'Completing')):
        check_time()
        rows = rows[priority[rows] >= _SLACK * floor]
        if len(rows) == 0:
            break
        targets, values = probabilities.scored(slots[rows])
        table = values.view(-1).cpu().numpy()
        cells = np.flatnonzero(table >= floor)
        target = targets.at(cells)
        found = np.column_stack([slots[rows[cells // targets.width]], target])
        is_inverse = found[:, 1] % 2 == 1
        # An entity's fact with itself is found from both ends.
        is_new = ~(is_inverse & (found[:, 0] == target) & (entity is not None))
        is_new &= ~probabilities.index.are_stated(found)
        found[is_inverse] = inverse_facts(found[is_inverse])
        facts = np.concatenate([facts, found[is_new]])
        chances = np.concatenate([chances, table[cells[is_new]]])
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
    entities: np.ndarray,
    relations: np.ndarray,
    limit: int,
    check_time: Callable[[], object],
    budget: Budget,
) -> tuple[np.ndarray, np.ndarray]:
    r"""Returns up to ``limit`` slots and their priorities, highest first."""
    slots, priority = np.empty((0, 2), np.int64), np.empty(0, np.float32)
    parts = _survey(probabilities, entities, relations)
    for more, values in until(budget.deadline(0.5), parts):
        check_time()
        slots = np.concatenate([slots, more])
        priority = np.concatenate([priority, values])
        if len(priority) > 4 * limit:  # A slot may be listed twice.
            kept = np.argpartition(-priority, 2 * limit)[: 2 * limit]
            slots, priority = slots[kept], priority[kept]
    order = np.argsort(-priority, kind='stable')
    keys = slots[order] @ [probabilities.graph.num_relations, 1]
    order = order[np.sort(np.unique(keys, return_index=True)[1])[:limit]]
    return slots[order], priority[order]


def expected_missing(
    probabilities: Probabilities, relation: int
) -> np.ndarray:
    r"""How many facts of a relation each entity is expected to lack."""
    entities = np.arange(probabilities.index.num_nodes)
    slots = slots_of(entities, np.array([relation]))
    counts = probabilities.odds.slots.expected_missing(slots)
    counts *= probabilities.odds_factor[relation // 2]
    if (totals := probabilities.totals(relation)) is not None:
        is_empty = probabilities.index.counts(relation) == 0
        return totals.totals(entities, is_empty, counts)
    if probabilities.totals(relation ^ 1) is not None:
        total = expected_missing(probabilities, relation ^ 1).sum()
        counts *= total / max(_NEGLIGIBLE, counts.sum())
    return counts


def search_priority(probabilities: Probabilities, relation: int) -> np.ndarray:
    r"""Estimates the probability of each entity's likeliest missing fact.

    That is at most the number of facts that the entity is expected to lack,
    unless a strong rule predicts one.
    """
    entities = np.arange(probabilities.index.num_nodes)
    priority = np.zeros(len(entities), np.float32)
    for slots, values in _survey(
        probabilities, entities, np.array([relation])
    ):
        np.maximum.at(priority, slots[:, 0], values)
    return priority


def _survey(
    probabilities: Probabilities, entities: np.ndarray, relations: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    r"""Yields slots with priorities, by their counts and again by rules."""
    index, paths = probabilities.index, probabilities.odds.paths
    kinds, rules = (
        probabilities.odds.slots.kinds,
        probabilities.predictor._rules,
    )
    num_hops = 2 + max(paths.facts.relation.max(), rules.bodies.max(initial=0))
    first_hops = rules.first_hops(relations, _STRONG_RULE, num_hops)
    is_whole = len(entities) * len(relations) <= _SURVEYED_WHOLE
    blocks = list(_parts(entities, _ENTITIES_AT_ONCE))
    for block in tracked(blocks, 'Surveying'):
        if is_whole:
            surveyed = slots_of(block, relations)
        else:
            surveyed = kinds.likely_slots(index, block, relations)
        for slots in _parts(surveyed, _SLOTS_AT_ONCE):
            yield slots, _by_counts(probabilities, slots)
        has_hop = paths.facts.incidence(num_hops, block)
        column, row = (has_hop @ first_hops).T.tocsr().nonzero()
        surveyed = np.column_stack([block[row], relations[column]])
        for slots in _parts(surveyed, _FIRED_AT_ONCE):
            priority = _by_rules(probabilities, slots)
            yield slots[priority > 0], priority[priority > 0]


def _by_counts(probabilities: Probabilities, slots: np.ndarray) -> np.ndarray:
    r"""The priority of the facts that each slot is expected to lack."""
    # A low factor lowers the surest facts least.
    factor, relation = probabilities.odds_factor, slots[:, 1]
    raised = np.maximum(factor, (factor * probabilities.max_odds).clip(max=1))
    rough = probabilities.odds.slots.expected_missing(slots)
    counts = (rough * raised[relation // 2]).astype(np.float32)
    is_single = probabilities.single_direction[relation // 2] == relation
    for each in np.unique(relation[is_single]).tolist():
        if (totals := probabilities.totals(each)) is None:
            continue
        at = np.flatnonzero(relation == each)
        source = slots[at, 0]
        is_empty = probabilities.index.counts(each, source) == 0
        counts[at] = np.maximum(
            counts[at] * totals.factors(source, is_empty)[0].clip(max=1),
            totals.totals(source, is_empty, rough[at] * factor[each // 2]),
        )
    # Staying under 1 ranks a slot with many likely facts below a sure fact.
    return counts / (1 + counts)


def _by_rules(probabilities: Probabilities, slots: np.ndarray) -> np.ndarray:
    r"""For each slot, the probability that its surest rule alone suggests for
    a fact that is not stated."""
    size, rules = probabilities.index.num_nodes, probabilities.predictor._rules
    cell, features, is_stated = rules.fire(
        probabilities.odds.paths, slots, _STRONG_RULE, size, with_links=False
    )
    is_new = (features[:, BEST] > 0) & ~is_stated
    best = np.zeros(len(slots), np.float32)
    np.maximum.at(best, cell[is_new] // size, features[is_new, BEST])
    missing = probabilities.unstated_share[slots[:, 1] // 2]
    odds = missing / (1 - missing) * best / (1.001 - best)
    return odds.clip(max=1).astype(np.float32)


def _parts(rows: np.ndarray, size: int) -> Iterator[np.ndarray]:
    r"""The parts come in a random order, since time may run out."""
    for start in np.random.default_rng(0).permutation(
        range(0, len(rows), size)
    ):
        yield rows[start : start + size]
