r"""Turns log-odds into the probabilities that users see."""

from functools import cache, cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from ..graph import KnowledgeGraph, inverse_facts
from ..query import COMPLETE, SINGLE_VALUED, SYMMETRIC
from ._held_out import num_facts
from ._missing import (
    Kinds,
    MissingShares,
    estimate_missing,
    exact_rules,
    single_direction,
)
from ._odds import FactOdds
from ._paths import chunks
from ._predictor import Predictor, check_missing
from ._ranks import as_tensors, by_slot
from ._reasons import Reasons
from ._rules import BEST
from ._shared_values import SharedValues
from ._single_values import MAX_PROBABILITY, SlotTotals, slot_totals
from ._slot_tables import missing_counts, stated_counts

# With n held-out facts, a relation's probabilities stay under the ceiling
# n / (n + _PSEUDO_COUNT), since few facts cannot show that it is ever certain.
_PSEUDO_COUNT = 4
# The ceiling lies between this and MAX_PROBABILITY.
_LOWEST_CEILING = 2 / 3
# Held-out facts cannot show higher odds than the first. The second holds for a
# relation whose best pattern has no exceptions beside the missing facts.
_MAX_ODDS, _MAX_ODDS_IF_EXACT = 30, 300
# Less than all of the way to the ceiling, so that the facts keep their order.
_MAX_SURE = 0.95
_NEGLIGIBLE_FACTOR, _MAX_CACHED_SLOTS = 1e-15, 2**25


class Probabilities:
    r"""A predictor's probabilities for what a graph does not state by the
    end of ``split``, if the whole graph lacks the share ``missing``. By
    default, the whole graph's ``estimate`` says what it lacks.

    ``functional_direction[r // 2]`` is whichever of the relation ``r`` and
    its inverse has fewer targets for each source.
    """

    def __init__(
        self,
        predictor: Predictor,
        graph: KnowledgeGraph,
        split: str = 'test',
        missing: float | None = None,
    ) -> None:
        check_missing(missing)
        model = predictor.model
        sizes = graph.num_nodes, graph.num_relations
        if (model.num_nodes, model.num_relations) != sizes:
            raise ValueError(f'{predictor} is not a predictor of {graph}')
        self.predictor, self.graph = predictor, graph
        self.index = graph.adjacency(split)
        values = SharedValues(graph, predictor._attributes)
        paths = values.paths(self.index, graph.facts_up_to(split))
        self.odds = FactOdds(predictor, self.index, paths)
        self.functional_direction = directions = predictor.functional_direction
        self.reason = Reasons(
            graph,
            paths,
            predictor._rules,
            directions,
            values,
            predictor.text is not None,
        )

        self.is_estimated = (
            missing is None and predictor._is_estimated and split == 'test'
        )
        if self.is_estimated:
            self.estimate = estimate_missing(
                graph, self._kinds, paths, predictor._rules, directions
            )
        else:  # The predictor's own figure has seen no test fact.
            self.estimate = MissingShares.given(
                graph, missing or predictor.missing
            )
        self.missing, shares = self.estimate.overall, self.estimate.shares
        # Both counts of facts are relative to the size of the whole graph.
        stated = len(self.index.tail) / 2 / num_facts(graph)
        unstated = 1 / (1 - shares) - stated
        self.unstated_share = unstated * (1 - shares)
        # These are k and 1 / (1 - s) in the predictor's formula.
        factor = unstated * (1 - predictor.missing) / predictor._fitted_gap
        self.odds_factor = factor.clip(min=_NEGLIGIBLE_FACTOR).astype(
            np.float32
        )
        self.max_odds = np.where(
            self.estimate.is_exact, _MAX_ODDS_IF_EXACT, _MAX_ODDS
        )
        self.is_symmetric = np.array(
            [graph.has_trait(r, SYMMETRIC) for r in directions]
        )
        self._single_direction = cache(
            lambda i: single_direction(graph, self.index, int(directions[i]))
        )
        self.totals = lru_cache(max(2, _MAX_CACHED_SLOTS // graph.num_nodes))(
            self._totals
        )
        self._exact_rules, self._sure = exact_rules(self.estimate)

    def __call__(
        self,
        source: Tensor,
        relation: Tensor,
        source_weight: Tensor | None = None,
    ) -> Tensor:
        r"""Returns the probabilities of the facts from each source to every
        entity, and next to zero for stated ones. ``source_weight`` is as in
        :class:`FactOdds`.
        """
        p = self._independent(source, relation, source_weight)
        for each in relation.unique().tolist():
            rows = relation == each
            direction = self._single_direction(each // 2)
            if self.is_symmetric[each // 2]:
                weight = None if source_weight is None else source_weight[rows]
                back = self._independent(
                    source[rows], relation[rows] ^ 1, weight
                )
                part = (p[rows] + back) / 2
                if self.graph.has_trait(each, SINGLE_VALUED):
                    is_free = part.new_tensor(self.index.counts(each) == 0)
                    part *= is_free * is_free[source[rows], None]
                p[rows] = part
            elif direction is not None and (totals := self.totals(direction)):
                factor, is_open = (
                    p.new_tensor(x) for x in (totals.factor, totals.is_open)
                )
                if each == direction:
                    factor, is_open = (
                        x[source[rows], None] for x in (factor, is_open)
                    )
                part = p[rows]
                part = part.div_(1 - is_open * part).mul_(factor)
                if each == direction:
                    # A large graph has slots that were not summed before.
                    part /= part.sum(dim=1, keepdim=True).clamp(min=1)
                p[rows] = part.clamp_(max=MAX_PROBABILITY)
        return p

    def _independent(
        self,
        source: Tensor,
        relation: Tensor,
        source_weight: Tensor | None = None,
    ) -> Tensor:
        r"""Each fact's own probability. The letters are those of
        :class:`Predictor`."""
        q, changes = self.odds.with_verdicts(source, relation, source_weight)
        q.sigmoid_()
        distinct, place = relation.unique(return_inverse=True)
        keys = ['vacancy'] * len(distinct)
        of_source, of_target = (
            self.odds.slots.derived(ends.tolist(), self._vacancy, keys)
            for ends in (distinct, distinct ^ 1)
        )
        # In an empty slot, k changes the odds that the slot lacks a fact at
        # all, and the candidates keep their shares of that.
        g = of_target.index_select(0, place)
        g.add_(of_source[place, source].unsqueeze(1))
        torch.maximum(g, q, out=g)
        count = self.predictor._num_held_out[relation // 2].unsqueeze(1)
        epsilon = (_PSEUDO_COUNT / count).clamp(
            1 / MAX_PROBABILITY - 1, 1 / _LOWEST_CEILING - 1
        )
        k, s = (
            q.new_tensor(x)[relation // 2, None]
            for x in (self.odds_factor, 1 - 1 / self.max_odds)
        )
        s = s.masked_fill(k > 1, 1)
        p = q.div_(g.mul_(s - s / k).add_(1 / k).addcmul_(q, epsilon))
        self._raise_exceptions(p, source, relation)
        for cells, change in changes:
            odds = (p.view(-1)[cells] / MAX_PROBABILITY).clamp(
                max=1 - 1e-6
            ).logit() + change
            p.view(-1)[cells] = odds.sigmoid() * MAX_PROBABILITY
        is_complete = k.squeeze(1) < 2 * _NEGLIGIBLE_FACTOR
        p[is_complete] = 0
        p.view(-1)[self.graph.rejected_cells(source, relation)] = 0
        return p

    def _raise_exceptions(
        self, p: Tensor, source: Tensor, relation: Tensor
    ) -> None:
        r"""All the cases of an exact rule say more about its exceptions than
        the few held-out facts do."""
        sources, relations = source.cpu().numpy(), relation.cpu().numpy()
        if not (sure := self._sure[relations // 2]).any():
            return
        size = self.index.num_nodes
        cells, features, is_stated = self._exact_rules.fire(
            self.odds.paths, sources, relations, num_entities=size
        )
        cells = cells[(features[:, BEST] > 0) & ~is_stated]
        at, share = (
            torch.from_numpy(cells).to(p.device),
            p.new_tensor(sure[cells // size]),
        )
        p.view(-1)[at] += (
            share * _MAX_SURE * (MAX_PROBABILITY - p.view(-1)[at])
        )

    def _vacancy(self, relation: int, table: Tensor) -> Tensor:
        r"""The probability that an empty slot of a functional direction lacks
        its facts, as an airport without a country does. Other slots get 0."""
        count = stated_counts(table)
        if self.functional_direction[relation // 2] != relation:
            return torch.zeros_like(count)
        usual = count.sum() / count.count_nonzero().clamp(min=1)
        vacancy = missing_counts(table) / usual.clamp(min=1)
        return vacancy.clamp(max=1) * (count == 0)

    @cached_property
    def _kinds(self) -> Kinds:
        return Kinds(self.index, self.graph.num_relations)

    def _totals(self, relation: int) -> SlotTotals | None:
        r"""Only a direction whose slots take one value has any."""
        graph, number = self.graph, relation // 2
        if (
            self.is_symmetric[number]
            or self._single_direction(number) != relation
        ):
            return None

        def rows(sources: np.ndarray) -> Tensor:
            slots = np.column_stack([sources, np.full(len(sources), relation)])
            return self._independent(*as_tensors(slots, self.odds.device))

        is_complete = graph.has_trait(relation, COMPLETE)
        return slot_totals(
            self.index,
            relation,
            rows,
            self.odds.slots.expected_missing(relation)
            * self.odds_factor[number],
            None if is_complete else self._kinds.fullest(relation),
            self.unstated_share[number],
            relation % 2 == 0 and graph.has_trait(relation, SINGLE_VALUED),
        )

    def in_functional_direction(self, facts: np.ndarray) -> np.ndarray:
        relation = facts[:, 1:2]
        is_functional = self.functional_direction[relation // 2] == relation
        return np.where(is_functional, facts, inverse_facts(facts))

    def of(self, facts: np.ndarray) -> np.ndarray:
        r"""The probabilities of facts, which are 1 for stated ones."""
        facts = self.in_functional_direction(facts)
        slots, members = by_slot(facts)
        chances = np.empty(len(facts))
        for rows in chunks(len(slots), self.index.num_nodes):
            chunk = members.take(rows)
            row = np.repeat(np.arange(len(rows)), chunk.counts)
            table = self.rows(slots[rows]).cpu().numpy()
            chances[chunk.values] = table[row, facts[chunk.values, 2]]
        return np.where(self.index.are_stated(facts), 1.0, chances)

    def rows(self, slots: np.ndarray) -> Tensor:
        r"""Like a call, for an array of (source, relation) pairs."""
        return self(*as_tensors(slots, self.odds.device))
