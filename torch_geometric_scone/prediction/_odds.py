r"""Computes a predictor's log-odds for the targets of some slots."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._progress import tracked
from ..functional import complex_product
from ..graph import Adjacency
from ._candidates import Candidates, needs_candidates
from ._paths import WeightedFacts, chunks
from ._predictor import (
    LOG_NORM,
    LOG_SOFTMAX,
    NUM_PAIR_FEATURES,
    REFINE_THRESHOLD,
    Predictor,
    fading,
    pair_features,
)
from ._rules import LINKED, MIN_CONFIDENCE, Firings
from ._slot_tables import IS_OUTSIDE, SlotTables
from ._targets import Targets, places_of, scores_of
from ._type_constraints import TypeConstraints

# The network's inputs for this many facts fit in the cache of a CPU.
_REFINED_AT_ONCE = 2**13
# This keeps a product of a few probabilities above the slow denormal numbers.
_MIN_LOG_ODDS = -28.0
# Each violated type constraint adds this to a fact's log-odds.
_TYPE_PENALTY = -8.0
# A row of candidates takes about as much memory as a row of so many entities,
# most of it for all that its rules reach.
_CANDIDATE_ROW = 2**14


class LinearOdds(NamedTuple):
    r"""The linear model's log-odds for :math:`S` slots with :math:`K` targets
    each, and their inputs."""

    source: Tensor
    relation: Tensor
    targets: Targets
    # A target's embedding times `queries[i, 0]` is the ComplEx's score, and
    # times `queries[i, 1]` it is the score from the target's end.
    queries: Tensor
    # The weighted sums of those two scores, of shape (S, K).
    scores: Tensor
    # The text model's scores, of shape (S, K, 1), or (S, K, 0) without one.
    text: Tensor
    # The table of the slots themselves. That of the targets' slots in row i is
    # `target_tables[table_index[i]]`.
    source_table: Tensor
    target_tables: Tensor
    table_index: Tensor
    # The log-odds, of shape (S, K), which are -inf for stated facts.
    linear: Tensor
    # What joins the sources with any entities, among the targets or not.
    firings: Firings
    # The cells whose two entities are the same, or joined by a rule or a fact.
    joined: Tensor
    # Pair features: a row of zeros, and then one for each joined cell.
    pairs: Tensor


class FactOdds:
    r"""The log-odds of facts, which are the same from either end.

    The linear model costs one matrix product for all targets. On a large
    graph, it is only asked about :class:`Candidates`. The network then refines
    the few facts that pass a threshold. Rules follow ``paths``, which may add
    shared values to the facts of ``index``.
    """

    def __init__(
        self,
        predictor: Predictor,
        index: Adjacency,
        paths: WeightedFacts,
    ) -> None:
        self.predictor, self.index, self.paths = predictor, index, paths
        self.slots = SlotTables(predictor, index)
        kinds, model = self.slots.kinds, predictor.model
        self._types = TypeConstraints(
            index, kinds, predictor.functional_direction
        )
        self.candidates = None
        if needs_candidates(index.num_nodes, model.num_relations):
            self.candidates = Candidates(
                predictor, index, self.slots.commonest
            )
        loops, sources = (
            counts[: model.num_relations].reshape(-1, 2).sum(axis=1)
            for counts in (index.num_loops(model.num_relations), kinds.size)
        )
        rate = (loops + 1e-3) / (sources + 4)
        self._log_loop_rate = torch.from_numpy(np.log(rate)).float()

    @property
    def device(self) -> torch.device:
        return self.slots.device

    @property
    def row_size(self) -> int:
        r"""What a row costs, in scores."""
        return _CANDIDATE_ROW if self.candidates else self.index.num_nodes

    @torch.no_grad()
    def refined(
        self, rows: LinearOdds, source_weight: Tensor | None = None
    ) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
        r"""Overwrites the rows' linear log-odds with the final ones, which are
        the lowest possible for stated facts. Returns those, and batches of
        cells with what people's verdicts add to their probabilities' log-odds.
        """
        predictor, changes = self.predictor, []
        source, relation = rows.source, rows.relation
        odds, size = rows.linear, rows.linear.size(1)
        is_refined = predictor._is_refined[relation // 2]
        floor = torch.where(
            is_refined | bool(predictor.verdicts), REFINE_THRESHOLD, math.inf
        )
        if source_weight is not None:
            floor = floor - 1.5 * source_weight.log()
        is_wanted = (odds > floor.unsqueeze(1)).view(-1)
        # Joined cells have their own row of pair features, and others row 0.
        joined = is_wanted[rows.joined].nonzero().squeeze(1)
        is_wanted[rows.joined] = False
        others = _nonzero(is_wanted)
        cells = torch.cat([rows.joined[joined], others])
        pair = torch.cat([joined + 1, torch.zeros_like(others)])

        step = _REFINED_AT_ONCE if odds.is_cpu else 2**20
        for batch, pair_rows in zip(
            cells.split(step), pair.split(step), strict=True
        ):
            x = self._inputs(rows, batch, pair_rows)
            row = batch // size
            refined = predictor._refined(x, relation[row])
            odds.view(-1)[batch] = refined.where(is_refined[row], x[:, 0])
            if predictor.verdicts is not None:
                target = source[row].where(
                    predictor._side(relation[row]).bool(),
                    self._tensor(rows.targets.at(batch.cpu().numpy())),
                )
                change = predictor.verdicts(x, relation[row] // 2, target)
                changes.append((batch, change * fading(x[:, 0])))
        return odds.clamp_(min=_MIN_LOG_ODDS), changes

    @torch.no_grad()
    def linear_odds(
        self,
        slots: np.ndarray,
        source_weight: Tensor | None = None,
        targets: Targets | None = None,
        also: np.ndarray | None = None,
    ) -> LinearOdds:
        r"""By default, the ``targets`` are all entities, or on a large graph
        each slot's candidates and its entry of ``also``.

        ``source_weight`` is each row's share in a sum of rows that the caller
        forms. To save time, a row of low weight skips its weakest rules, and
        fewer of its facts are refined.
        """
        predictor, size = self.predictor, self.index.num_nodes
        slots = np.ascontiguousarray(slots, np.int64)
        source, relation = self._tensor(slots.T.copy())
        entities = predictor.model.node_emb.weight
        relations = predictor.model.rel_emb.weight
        x = entities[source]
        forward = complex_product(x, relations[relation])
        backward = complex_product(relations[relation ^ 1], x, conjugate=True)
        queries = torch.stack([forward, backward], dim=1)
        factors = [self._weights(relation ^ end)[0] for end in (0, 1)]
        query = forward * factors[0] + backward * factors[1]

        firings = self._firings(slots, source_weight)
        if targets is None and self.candidates is not None:
            chosen = self.candidates(slots, query, firings, also)
            targets = Targets(chosen, size)
        targets = targets or Targets.everything(size)
        source_table = self.slots(slots)
        tables, table_index, of_table = self._target_tables(slots, targets)
        offsets = torch.bmm(tables, self._weights(of_table)[1].unsqueeze(2))
        of_source = (source_table * self._weights(relation)[1]).sum(dim=1)
        of_source += predictor._bias[relation // 2]
        scores = scores_of(query, entities, targets)
        linear = offsets.squeeze(2).index_select(0, table_index)
        linear.add_(of_source.unsqueeze(1)).add_(scores)
        text = self._text(source, relation, targets)
        if predictor.text is not None:
            linear.addcmul_(
                text[:, :, 0], predictor._text_weights[relation // 2]
            )

        fired, cells = targets.locate(firings.cell)
        joined, pairs = self._tensor(cells), self._pairs(slots, firings, fired)
        weights = predictor._pair_weights.index_select(
            0, relation[joined // targets.width] // 2
        )
        change = (pairs[:, :NUM_PAIR_FEATURES] * weights).sum(dim=1)
        linear.view(-1).index_add_(0, joined, change)
        violations = self._types.violations(slots, targets.ids)
        linear.view(-1)[self._tensor(violations)] += _TYPE_PENALTY
        linear.view(-1)[self._tensor(cells[firings.stated[fired]])] = -math.inf
        return LinearOdds(
            source=source,
            relation=relation,
            targets=targets,
            queries=queries,
            scores=scores,
            text=text,
            source_table=source_table,
            target_tables=tables,
            table_index=table_index,
            linear=linear,
            firings=firings,
            joined=joined,
            pairs=torch.nn.functional.pad(pairs, (0, 0, 1, 0)),
        )

    @torch.no_grad()
    def inputs(self, facts: np.ndarray) -> Tensor:
        r"""What the predictor's networks read of some unstated facts."""
        parts = []
        for chunk in tracked(chunks(len(facts), self.row_size), 'Describing'):
            targets = Targets(facts[chunk, 2:].copy(), self.index.num_nodes)
            rows = self.linear_odds(facts[chunk, :2], targets=targets)
            cells = torch.arange(len(chunk), device=self.device)
            pair_rows = torch.zeros_like(cells)
            pair_rows[rows.joined] = 1 + cells[: len(rows.joined)]
            parts.append(self._inputs(rows, cells, pair_rows))
        return torch.cat(parts)

    @torch.no_grad()
    def features(self, rows: LinearOdds, cells: np.ndarray) -> Tensor:
        r"""The features of both ends, functional direction first, and those
        of the text and the pair. The cells are sorted and distinct, and count
        all entities in a row, whatever its targets."""
        size, model = self.index.num_nodes, self.predictor.model
        slots = torch.stack([rows.source, rows.relation], dim=1).cpu().numpy()
        row, target = np.divmod(cells, size)
        fired, places = places_of(rows.firings.cell, cells)
        pairs = rows.pairs.new_zeros(len(cells), rows.pairs.size(1))
        pairs[self._tensor(places)] = self._pairs(slots, rows.firings, fired)
        table = self.slots(np.column_stack([target, slots[row, 1] ^ 1]))

        at, targets = self._tensor(row), Targets(target[:, None], size)
        scores = torch.bmm(
            rows.queries.index_select(0, at),
            model.node_emb.weight[self._tensor(target)].unsqueeze(2),
        )
        ends = torch.stack([rows.source_table[at], table], dim=1)
        ends = torch.cat([scores - ends[:, :, :1], ends[:, :, :IS_OUTSIDE]], 2)
        swap = self.predictor._side(rows.relation).bool()[at, None, None]
        text = self._text(rows.source[at], rows.relation[at], targets)
        return torch.cat(
            [ends.flip(1).where(swap, ends).flatten(1), text[:, 0], pairs], 1
        )

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _weights(self, relation: Tensor) -> tuple[Tensor, Tensor]:
        r"""The weights of one end: of the ComplEx's score from it, and of the
        columns of its table."""
        side = self.predictor._side(relation)
        weights = self.predictor._end_weights[relation // 2, side]
        of_score = weights[:, LOG_SOFTMAX, None]
        of_table = torch.nn.functional.pad(
            weights[:, LOG_NORM:], (0, 1), value=_TYPE_PENALTY
        )
        # A log-softmax is a score minus the slot's first feature, LOG_NORM.
        of_table[:, :1] -= of_score
        return of_score, of_table

    def _target_tables(
        self, slots: np.ndarray, targets: Targets
    ) -> tuple[Tensor, Tensor, Tensor]:
        r"""Returns tables, the one of each row, and the relation of each."""
        size, inverse = self.index.num_nodes, slots[:, 1] ^ 1
        if targets.is_everything:
            inverse, place = np.unique(inverse, return_inverse=True)
            tables = self.slots.of_relations(inverse.tolist())
        else:
            keys = inverse[:, None] * size + targets.ids
            keys, at = np.unique(keys, return_inverse=True)
            distinct = self.slots(np.column_stack([keys % size, keys // size]))
            tables, place = distinct[self._tensor(at)], np.arange(len(slots))
        return tables, self._tensor(place), self._tensor(inverse)

    def _text(
        self, source: Tensor, relation: Tensor, targets: Targets
    ) -> Tensor:
        if self.predictor.text is None:
            shape = len(source), targets.width, 0
            return torch.empty(shape, device=self.device)
        return self.predictor.text(source, relation, targets).unsqueeze(2)

    def _firings(
        self, slots: np.ndarray, source_weight: Tensor | None
    ) -> Firings:
        floor = MIN_CONFIDENCE / (
            1 if source_weight is None else source_weight.cpu().numpy()
        )
        firings = self.predictor._rules.fire(
            self.paths, slots, floor, self.index.num_nodes
        )
        if not self.predictor._use_links:
            firings.features[:, LINKED] = 0
        return firings

    def _pairs(
        self, slots: np.ndarray, firings: Firings, fired: np.ndarray | slice
    ) -> Tensor:
        row, target = np.divmod(firings.cell[fired], self.index.num_nodes)
        rate = self._log_loop_rate[slots[:, 1] // 2].to(self.device)
        return pair_features(
            self._tensor(firings.features[fired]),
            self._tensor(target == slots[row, 0]).float(),
            rate[self._tensor(row)],
        )

    def _inputs(
        self, rows: LinearOdds, cells: Tensor, pair_rows: Tensor
    ) -> Tensor:
        size = rows.targets.width
        row = cells // size
        source = rows.source_table[:, :IS_OUTSIDE].index_select(0, row)
        target = rows.target_tables.flatten(0, 1).index_select(
            0, size * (rows.table_index[row] - row) + cells
        )[:, :IS_OUTSIDE]
        swap = self.predictor._side(rows.relation).bool()[row, None]
        columns = [
            rows.linear.view(-1)[cells, None],
            rows.scores.view(-1)[cells, None],
            target.where(swap, source),
            source.where(swap, target),
            rows.text.flatten(0, 1)[cells],
            rows.pairs.index_select(0, pair_rows),
        ]
        return torch.cat(columns, dim=1)


def _nonzero(mask: Tensor) -> Tensor:
    if mask.is_cpu:  # NumPy skips runs of zeros many times as fast.
        return torch.from_numpy(np.flatnonzero(mask.numpy()))
    return mask.nonzero().squeeze(1)
