r"""Turns log-odds into the probabilities that users see."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..graph import KnowledgeGraph, inverse_facts
from ..query import COMPLETE, SINGLE_VALUED, SYMMETRIC
from ._held_out import num_facts
from ._missing import (
    MissingShares,
    estimate_missing,
    exact_rules,
    fullest_kind,
    single_directions,
)
from ._odds import FactOdds, LinearOdds
from ._paths import chunks
from ._predictor import Predictor, check_missing
from ._ranks import by_slot
from ._reasons import Reasons
from ._rules import BEST
from ._shared_values import SharedValues
from ._single_values import MAX_PROBABILITY, SlotTotals, slot_totals
from ._slot_tables import are_empty, missing_counts
from ._targets import Targets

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
_NEGLIGIBLE_FACTOR = 1e-15


class Rows(NamedTuple):
    r"""The probabilities of the facts from some slots to their targets."""

    targets: Targets
    values: Tensor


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
                graph,
                self.index,
                self.odds.slots.kinds,
                paths,
                predictor._rules,
                directions,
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
        self.single_direction = single_directions(
            graph, self.index, directions
        )
        self.totals = cache(self._totals)
        self._exact_rules, self._sure = exact_rules(self.estimate)

    def __call__(self, source: Tensor, relation: Tensor) -> Tensor:
        r"""Returns the probabilities of the facts from each source to every
        entity. They are next to zero for stated ones, and on a large graph
        zero for all but the candidates."""
        return self.rows(torch.stack([source, relation], dim=1).cpu().numpy())

    def rows(self, slots: np.ndarray) -> Tensor:
        r"""Like a call, for an array of (source, relation) pairs."""
        targets, values = self.scored(slots)
        return targets.spread(values)

    def scored(
        self,
        slots: np.ndarray,
        source_weight: Tensor | None = None,
        also: np.ndarray | None = None,
    ) -> Rows:
        r"""Like :meth:`rows`, but only for the targets that are scored. The
        options are those of :meth:`FactOdds.linear_odds`."""
        rows = self.odds.linear_odds(slots, source_weight, also=also)
        p, number = self._independent(rows, source_weight), slots[:, 1] // 2
        is_bound = self.is_symmetric | (self.single_direction >= 0)
        for each in np.unique(slots[is_bound[number], 1]).tolist():
            at = np.flatnonzero(slots[:, 1] == each)
            if self.is_symmetric[each // 2]:
                weight = None if source_weight is None else source_weight[at]
                back = self.odds.linear_odds(
                    slots[at] ^ [0, 1], weight, rows.targets.take(at)
                )
                part = (p[at] + self._independent(back, weight)) / 2
                if self.graph.has_trait(each, SINGLE_VALUED):
                    part *= are_empty(rows.source_table[at, None])
                    part *= are_empty(back.target_tables)[back.table_index]
                p[at] = part
            else:
                p[at] = self._of_single_values(rows, at, each, p[at])
        return Rows(rows.targets, p)

    def _of_single_values(
        self, rows: LinearOdds, at: np.ndarray, relation: int, p: Tensor
    ) -> Tensor:
        r"""Scales the rows of a relation that takes one value at one end."""
        direction = int(self.single_direction[relation // 2])
        if relation == direction:
            entities = rows.source[at, None].cpu().numpy()
            table = rows.source_table[at, None]
        else:
            entities = rows.targets.take(at).ids
            table = rows.target_tables[rows.table_index[at[: len(entities)]]]
        totals = self.totals(direction)
        assert totals is not None
        factor, is_open = map(
            p.new_tensor,
            totals.factors(entities, are_empty(table).cpu().numpy()),
        )
        p = p.div_(1 - is_open * p).mul_(factor)
        if relation == direction:
            # A large graph has slots that were not summed before.
            p /= p.sum(dim=1, keepdim=True).clamp(min=1)
        return p.clamp_(max=MAX_PROBABILITY)

    def _independent(
        self, rows: LinearOdds, source_weight: Tensor | None = None
    ) -> Tensor:
        r"""Each fact's own probability. The letters are those of
        :class:`Predictor`."""
        source, relation = rows.source, rows.relation
        q, changes = self.odds.refined(rows, source_weight)
        q.sigmoid_()
        # In an empty slot, k changes the odds that the slot lacks a fact at
        # all, and the candidates keep their shares of that.
        of_table = relation.new_zeros(len(rows.target_tables))
        of_table[rows.table_index] = relation ^ 1
        g = self._vacancy(of_table, rows.target_tables)
        g = g.index_select(0, rows.table_index)
        g.add_(self._vacancy(relation, rows.source_table.unsqueeze(1)))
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
        self._raise_exceptions(p, rows)
        for cells, change in changes:
            odds = (p.view(-1)[cells] / MAX_PROBABILITY).clamp(
                max=1 - 1e-6
            ).logit() + change
            p.view(-1)[cells] = odds.sigmoid() * MAX_PROBABILITY
        is_complete = k.squeeze(1) < 2 * _NEGLIGIBLE_FACTOR
        p[is_complete] = 0
        rejected = self.graph.rejected_cells(source, relation).cpu().numpy()
        p.view(-1)[rows.targets.locate(rejected)[1]] = 0
        return p

    def _raise_exceptions(self, p: Tensor, rows: LinearOdds) -> None:
        r"""All the cases of an exact rule say more about its exceptions than
        the few held-out facts do."""
        slots = torch.stack([rows.source, rows.relation], dim=1).cpu().numpy()
        if not (sure := self._sure[slots[:, 1] // 2]).any():
            return
        cells, features, is_stated = self._exact_rules.fire(
            self.odds.paths, slots, num_entities=self.index.num_nodes
        )
        cells = cells[(features[:, BEST] > 0) & ~is_stated]
        _, cells = rows.targets.locate(cells)
        at = torch.from_numpy(cells).to(p.device)
        share = p.new_tensor(sure[cells // rows.targets.width])
        p.view(-1)[at] += (
            share * _MAX_SURE * (MAX_PROBABILITY - p.view(-1)[at])
        )

    def _vacancy(self, relation: Tensor, tables: Tensor) -> Tensor:
        r"""The probability that an empty slot of a functional direction lacks
        its facts, as an airport without a country does. Other slots get 0."""
        kinds, ids = self.odds.slots.kinds, relation.cpu().numpy()
        usual = (kinds.num_facts[ids] / kinds.size[ids].clip(1)).clip(1)
        at = np.flatnonzero(self.functional_direction[ids // 2] == ids)
        vacancy, part = tables.new_zeros(tables.shape[:2]), tables[at]
        share = missing_counts(part) / part.new_tensor(usual[at, None])
        vacancy[at] = share.clamp_(max=1) * are_empty(part)
        return vacancy

    def _totals(self, relation: int) -> SlotTotals | None:
        r"""Only a direction whose slots take one value has any."""
        graph, number = self.graph, relation // 2
        if (
            self.is_symmetric[number]
            or self.single_direction[number] != relation
        ):
            return None
        pattern = None
        if not graph.has_trait(relation, COMPLETE):
            pattern = fullest_kind(self.odds.slots.kinds, relation)
        return slot_totals(
            self.odds,
            relation,
            lambda slots: self._independent(self.odds.linear_odds(slots)),
            self.odds_factor[number],
            pattern,
            self.unstated_share[number],
            relation % 2 == 0 and graph.has_trait(relation, SINGLE_VALUED),
        )

    def in_functional_direction(self, facts: np.ndarray) -> np.ndarray:
        relation = facts[:, 1:2]
        is_functional = self.functional_direction[relation // 2] == relation
        return np.where(is_functional, facts, inverse_facts(facts))

    def of(self, facts: np.ndarray) -> np.ndarray:
        r"""The probabilities of facts, which are 1 for stated ones. On a large
        graph, they are scored whether or not they are candidates."""
        facts = self.in_functional_direction(facts)
        size, (slots, members) = self.index.num_nodes, by_slot(facts)
        if self.odds.candidates:  # A row has room for one target of our own.
            slots = facts[members.values, :2]
            members = members._replace(ptr=np.arange(len(facts) + 1))
        chances = np.empty(len(facts))
        for rows in chunks(len(slots), self.odds.row_size):
            chunk = members.take(rows)
            row = np.repeat(np.arange(len(rows)), chunk.counts)
            asked = facts[chunk.values, 2]
            targets, values = self.scored(slots[rows], also=asked)
            _, cells = targets.locate(size * row + asked)
            chances[chunk.values] = values.view(-1)[cells].cpu().numpy()
        return np.where(self.index.are_stated(facts), 1.0, chances)
