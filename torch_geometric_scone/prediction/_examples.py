r"""Weighted samples that stand for all slots and all unstated facts."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from .._budgets import until
from .._progress import tracked
from .._threads import on_threads
from ..graph import inverse_facts
from ._held_out import HeldOutFacts
from ._odds import FactOdds
from ._paths import chunks
from ._slots import LOG_PRIOR_MISSING, slot_features
from ._targets import places_of

# A pool has about this many slots of each of its three strata.
_STRATUM_SIZE = 250_000
# About this many slots teach how many facts a slot lacks.
_SLOTS = 150_000
# Of a row's 200 likeliest targets, the one at rank k is drawn with the
# probability 6 / k. Another 12 targets are drawn uniformly.
_SURE_RANKS, _RANKED, _UNIFORM = 6, 200, 12
# The time is checked after so many rows, which are sorted by relation.
_ROWS_A_ROUND = 500


class Examples(NamedTuple):
    r"""Slots or facts with their features ``x``. ``label`` is the weighted
    number of held-out facts in each, and ``weight`` is one over its chance of
    being drawn. The examples of one ``group`` are not independent."""

    x: Tensor
    relation: Tensor
    label: Tensor
    weight: Tensor
    group: Tensor

    @classmethod
    def concat(cls, parts: list[Self]) -> Self:
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def take(self, rows: Tensor) -> 'Examples':
        return Examples(*(part[rows] for part in self))

    def to(self, device: torch.device) -> 'Examples':
        return Examples(*(part.to(device) for part in self))


def relation_shares(num_facts: np.ndarray) -> np.ndarray:
    r"""Divides examples among the relations, by their numbers of facts. A rare
    relation gets more than its share of those."""
    shares = num_facts.clip(min=1) ** 0.7
    return shares / shares.sum()


class SlotPool:
    r"""A sample of ``slots``, by relation, in which each stands for ``weight``
    others and has ``label`` held-out facts. Its strata are the slots with such
    a fact, the likely slots of some entities, and their other slots."""

    def __init__(
        self, odds: FactOdds, held_out: HeldOutFacts, rng: np.random.Generator
    ) -> None:
        self.odds, self.rng = odds, rng
        index, kinds = odds.index, odds.slots.kinds
        size, count = index.num_nodes, kinds.num_relations
        facts = np.concatenate([held_out.facts, inverse_facts(held_out.facts)])
        # A slot's key is its relation and then its entity, as two digits.
        self._fact_keys = facts[:, 1] * size + facts[:, 0]
        self._targets = facts[:, 2]
        self._fact_weight = np.tile(held_out.weight, 2)
        positive, slot = np.unique(self._fact_keys, return_inverse=True)
        label = np.bincount(slot, self._fact_weight)
        rate = min(1, _STRATUM_SIZE / len(positive))
        is_drawn = rng.random(len(positive)) < rate

        # An entity has about as many likely slots again as it has filled ones.
        chance = np.sqrt(1 + index.degree)
        chance *= _STRATUM_SIZE / (2 * chance @ np.diff(index.node_ptr))
        entities = np.flatnonzero(rng.random(size) < chance)
        likely = kinds.likely_slots(index, entities, np.arange(count))
        likely = likely @ [1, size]
        total = len(entities) * count
        drawn = rng.choice(total, min(total, _STRATUM_SIZE), replace=False)
        others = drawn % count * size + entities[drawn // count]
        others = others[~np.isin(others, likely)]
        keys = np.concatenate([likely, others])
        weight = 1 / chance.clip(max=1)[keys % size]
        weight[len(likely) :] *= total / len(drawn)
        is_other = ~np.isin(keys, positive)

        keys = np.append(positive[is_drawn], keys[is_other])
        weight = np.append(np.full(is_drawn.sum(), 1 / rate), weight[is_other])
        label = np.append(label[is_drawn], np.zeros(is_other.sum()))
        order = np.argsort(keys)
        self.slots = np.column_stack(np.divmod(keys[order], size)[::-1])
        self.weight, self.label = weight[order], label[order]

    def slot_examples(self) -> Examples:
        index, kinds = self.odds.index, self.odds.slots.kinds
        parts = on_threads(
            lambda slots: slot_features(index, kinds, slots)[0],
            np.array_split(self.slots, torch.get_num_threads()),
        )
        x = np.concatenate(parts)
        chance = _SLOTS * self._importance(np.exp(x[:, LOG_PRIOR_MISSING]))
        drawn = np.flatnonzero(self.rng.random(len(x)) < chance)
        weight = self.weight[drawn] / chance[drawn].clip(max=1)
        entity, relation = self.slots[drawn].T.copy()
        floats = (a.astype(np.float32) for a in (self.label[drawn], weight))
        arrays = x[drawn], relation, *floats, entity
        return Examples(*map(torch.from_numpy, arrays))

    def fact_examples(self, num_rows: int, deadline: float) -> Examples:
        r"""Draws facts from up to ``num_rows`` slots. This is priority
        sampling (Duffield, Lund and Thorup, 2007), in which the slots up to
        any point are a sample, so that it can stop at the deadline."""
        expected = self.odds.slots.expected_missing(self.slots)
        importance = self._importance(expected)
        lots = self.rng.random(len(importance)) / importance
        order, parts, owners, end = np.argsort(lots), [], [], 0
        num_rows = min(num_rows, len(order))
        starts = range(0, num_rows, _ROWS_A_ROUND)
        for start in until(deadline, tracked(starts, 'Drawing examples')):
            end = min(start + _ROWS_A_ROUND, num_rows)
            rows = np.sort(order[start:end])
            for chunk in chunks(len(rows), self.odds.row_size):
                part, row = self._draw_facts(self.slots[rows[chunk]])
                parts.append(part)
                owners.append(rows[chunk][row])
        threshold = lots[order[end]] if end < len(order) else np.inf
        weight = self.weight / (importance * threshold).clip(max=1)
        examples = Examples.concat(parts)
        examples.weight.mul_(torch.from_numpy(weight[np.concatenate(owners)]))
        return examples

    def _importance(self, expected_missing: np.ndarray) -> np.ndarray:
        r"""Each slot's share of a sample. A third goes to the
        slots with a held-out fact, and the rest favours those likely to."""
        relation, is_positive = self.slots[:, 1], self.label > 0

        def shares(values: np.ndarray) -> np.ndarray:
            values = values * self.weight + 1e-30
            return values / np.bincount(relation, values)[relation] / 3

        unlabelled = shares(expected_missing) + shares(expected_missing**0.5)
        of_relation = relation_shares(self.odds.slots.kinds.num_facts)
        unlabelled *= of_relation[relation]
        # Few relations may have held-out facts, and those share the third.
        positive = shares(is_positive) * of_relation[relation] * is_positive
        return np.where(is_positive, positive / positive.sum() / 3, unlabelled)

    def _draw_facts(self, slots: np.ndarray) -> tuple[Examples, np.ndarray]:
        r"""Takes all held-out facts of some slots as positive examples, and
        draws unlabelled ones, most of them among the likely targets. Also
        returns the slot of each."""
        odds, rng, size = self.odds, self.rng, self.odds.index.num_nodes
        rows, number = odds.linear_odds(slots), np.arange(len(slots))[:, None]
        best = rows.linear.topk(min(_RANKED, size)).indices.cpu().numpy()
        best = number * size + rows.targets.at(
            number * rows.targets.width + best
        )
        chance = (_SURE_RANKS / np.arange(1, best.shape[1] + 1)).clip(max=1)
        is_drawn = rng.random(best.shape) < chance
        anywhere = number * size + rng.integers(
            size, size=(len(slots), _UNIFORM)
        )
        anywhere = anywhere[
            ~(anywhere[..., None] == best[:, None]).any(axis=2)
        ]
        facts, row = places_of(self._fact_keys, slots @ [1, size])
        positives = row * size + self._targets[facts]

        unlabelled = np.append(best[is_drawn], anywhere)
        chance = np.append(
            np.broadcast_to(chance, best.shape)[is_drawn],
            np.full(len(anywhere), _UNIFORM / size),
        )
        row, target = np.divmod(unlabelled, size)
        is_false = ~odds.index.are_stated(
            np.column_stack([slots[row], target])
        )
        is_false &= ~np.isin(unlabelled, positives)
        cells = np.append(positives, unlabelled[is_false])
        # Each fact can be drawn from both of its ends.
        weight = np.append(np.ones(len(facts)), 1 / chance[is_false]) / 2
        label = np.append(self._fact_weight[facts], np.zeros(is_false.sum()))
        distinct, place = np.unique(cells, return_inverse=True)
        x = odds.features(rows, distinct).cpu()[place]
        row, target = np.divmod(cells, size)
        source, relation = slots[row].T.copy()
        # A fact's group is its source in the functional direction.
        functional = odds.predictor.functional_direction[relation // 2]
        group = np.where(functional == relation, source, target)
        floats = (a.astype(np.float32) for a in (label, weight))
        arrays = relation, *floats, group
        return Examples(x, *map(torch.from_numpy, arrays)), row
